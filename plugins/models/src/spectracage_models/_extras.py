"""Importing a library that is not always installed, or not whole."""

from importlib import import_module
from typing import Any

import spectracage as sc


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise sc.ModelError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f'In the spectracage checkout, run: pip install ".[{extra}]"'
        ) from error


def lightgbm() -> Any:
    try:
        return import_module("lightgbm")
    except OSError as error:  # its wheels expect the system to have OpenMP
        raise sc.ModelError(
            f"LightGBM cannot load its compiled library ({error}). It needs OpenMP: on macOS run "
            "'brew install libomp', and on Debian or Ubuntu 'apt install libgomp1'."
        ) from error
