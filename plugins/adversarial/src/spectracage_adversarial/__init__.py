"""Indicators of how far a prediction moves when the inputs move within their errors."""

from spectracage_adversarial._indicators import Drift, Percentile, Sensitivity

__all__ = ["Drift", "Percentile", "Sensitivity"]
