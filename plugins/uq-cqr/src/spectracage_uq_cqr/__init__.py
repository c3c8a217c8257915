"""Conformalised quantile regression indicators."""

from spectracage_uq_cqr._indicators import DirectLoss, IntervalWidth, SignalToNoise

__all__ = ["DirectLoss", "IntervalWidth", "SignalToNoise"]
