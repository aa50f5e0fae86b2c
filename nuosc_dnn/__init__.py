"""What a better neutrino energy reconstruction is worth, in exposure.

The public names are listed in ``__init__.pyi`` and load on first use, so that the import itself is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
