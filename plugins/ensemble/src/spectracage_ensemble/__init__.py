"""Ensemble-spread indicators."""
