"""The shap library as a spectracage explainer."""

from spectracage_shap_baseline._explainer import ShapBaseline

__all__ = ["ShapBaseline"]
