from .core.errors import InputError as InputError
from .core.errors import NuoscWarning as NuoscWarning
