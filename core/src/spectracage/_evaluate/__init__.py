"""Measuring a cage by cross-validation."""
