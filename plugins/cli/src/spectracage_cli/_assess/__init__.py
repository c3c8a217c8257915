"""Assessing a stream of spectra into a table, as ``assess`` and ``run`` both do."""
