"""Activation-pattern indicators."""

from spectracage_apm._indicators import ActivationDistance, ActivationForest, RawActivationDistance

__all__ = ["ActivationDistance", "ActivationForest", "RawActivationDistance"]
