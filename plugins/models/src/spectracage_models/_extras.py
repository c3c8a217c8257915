"""Importing a library that is not always installed."""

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
