"""The errors and the warning of this package."""


class AedlError(ValueError):
    """A definition that cannot be read or written. The message names the file, the line and the cause.

    >>> import globes_bridge
    >>> try:
    ...     globes_bridge.read("missing.glb")
    ... except globes_bridge.AedlError as error:
    ...     print(error)
    missing.glb: no such file
    """


class AedlWarning(UserWarning):
    """A definition that is valid but may not be what its author meant.

    Python's ``warnings`` module can hide it, or make it an error:

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=AedlWarning):
    ...     warnings.warn("nobody sees this", AedlWarning)
    """


class GlobesError(AedlError):
    """The GLoBES library was not found, or it refused the definition, or it crashed.

    >>> import globes_bridge
    >>> try:
    ...     globes_bridge.find_library("missing.so")
    ... except globes_bridge.GlobesError as error:
    ...     print(error)
    missing.so (--libglobes) is not libglobes, nor a folder with it
    """
