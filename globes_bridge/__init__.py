"""AEDL in and out as plain typed data, and an optional link to an installed libglobes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
