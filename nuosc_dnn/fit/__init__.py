"""One likelihood, and two minimisers over it."""
