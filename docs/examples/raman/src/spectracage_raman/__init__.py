"""Explains a prediction by shifts of Raman peaks."""

from spectracage_raman._explainer import PeakShift

__all__ = ["PeakShift"]
