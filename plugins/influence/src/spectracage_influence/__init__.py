"""Influence-function indicators."""
