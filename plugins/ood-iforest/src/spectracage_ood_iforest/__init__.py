"""Isolation Forest novelty indicators."""

from spectracage_ood_iforest._indicators import InputForest, PredictionForest, ShapForest

__all__ = ["InputForest", "PredictionForest", "ShapForest"]
