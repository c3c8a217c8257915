"""Indicators of how far several versions of a model disagree."""

from spectracage_ensemble._dropout import Dropout
from spectracage_ensemble._members import RelativeSpread, Spread, Variation

__all__ = ["Dropout", "RelativeSpread", "Spread", "Variation"]
