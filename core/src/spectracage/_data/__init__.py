"""Spectra, their columns, their groups and their errors."""
