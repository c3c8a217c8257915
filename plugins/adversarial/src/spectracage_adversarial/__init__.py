"""Indicators of sensitivity to input errors."""
