"""The errors and the warning of this package."""


class AedlError(ValueError):
    """A definition that cannot be read or written. The message names the file, the line and the cause."""


class AedlWarning(UserWarning):
    """A definition that is valid but may not be what its author meant."""


class GlobesError(AedlError):
    """libglobes is not found, refuses the definition, or dies."""
