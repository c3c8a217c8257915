"""Run spectracage on a Dask cluster."""
