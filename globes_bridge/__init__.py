"""Reading and writing AEDL, the language of GLoBES's experiment files, and an optional link to an installed GLoBES."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
