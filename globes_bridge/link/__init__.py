"""The optional link to an installed libglobes."""
