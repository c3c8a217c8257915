"""Applicability-domain indicators and physical bounds."""

from spectracage_applicability._bounds import Bounds
from spectracage_applicability._forest import ErrorForest
from spectracage_applicability._neighbours import NeighbourDistance, NeighbourError
from spectracage_applicability._subspace import HotellingT2, Leverage, QResidual

__all__ = [
    "Bounds",
    "ErrorForest",
    "HotellingT2",
    "Leverage",
    "NeighbourDistance",
    "NeighbourError",
    "QResidual",
]
