"""Conformalised quantile regression indicators."""
