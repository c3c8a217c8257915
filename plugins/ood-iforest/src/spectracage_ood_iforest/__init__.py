"""Isolation Forest novelty indicators."""
