"""Run spectracage on a Dask cluster: pass a ``distributed.Client`` as ``workers``."""

from spectracage_dask._connect import connect

__all__ = ["connect"]
