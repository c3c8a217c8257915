"""Applicability-domain indicators and physical bounds."""
