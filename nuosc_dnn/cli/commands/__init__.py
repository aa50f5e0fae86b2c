"""Each module here holds a typer ``app``, and imports the library only inside its commands."""
