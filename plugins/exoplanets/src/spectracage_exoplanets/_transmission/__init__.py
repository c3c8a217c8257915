"""Simulated transmission spectra."""
