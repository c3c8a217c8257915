"""Whether to trust a spectral regression model's prediction, and what it rests on.

``__init__.pyi`` lists the public names. Each is imported when it is first used.
"""

from spectracage._base.lazy import lazy_exports

__version__ = "0.1.0+src"
__getattr__, __dir__, __all__ = lazy_exports(__name__)
