"""Functions from results to matplotlib axes. Each takes an ``ax`` to draw on, and returns it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
