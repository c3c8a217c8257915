"""A cage beside the instrument: an HTTP service with a page, and a watched folder."""

from spectracage import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
