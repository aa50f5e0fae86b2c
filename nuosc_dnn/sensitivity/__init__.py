"""The standard analyses, each one call that returns plain data."""
