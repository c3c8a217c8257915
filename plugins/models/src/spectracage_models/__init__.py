"""Built-in models and adapters for other libraries."""

import spectracage as sc

__getattr__, __dir__, __all__ = sc.lazy_exports(__name__)
