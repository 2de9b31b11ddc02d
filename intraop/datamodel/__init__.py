"""Streams, intervals, clocks, tracks and settings: what every other package passes around."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
