"""The spectracage command line."""

from spectracage_cli._main import main

__all__ = ["main"]
