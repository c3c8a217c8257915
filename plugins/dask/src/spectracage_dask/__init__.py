"""Run spectracage on a Dask cluster: pass a ``distributed.Client`` as ``workers``."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_dask._connect import connect as connect
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(__name__, {"_connect": ["connect"]})
