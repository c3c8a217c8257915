"""Activation-pattern indicators."""
