"""Indicators of which training rows a prediction rests on, and how well those were fitted."""

from spectracage_influence._indicators import Concentration, Distance, JackknifeError

__all__ = ["Concentration", "Distance", "JackknifeError"]
