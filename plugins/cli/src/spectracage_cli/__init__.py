"""The spectracage command line, and the kit from which plugins build their commands."""

import spectracage as sc

__getattr__, __dir__, __all__ = sc.lazy_exports(__name__)
