"""The shap library as a spectracage explainer."""
