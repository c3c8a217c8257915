"""Validators for the options of the built-in models."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import attrs


def count(_: object, option: attrs.Attribute[Any], value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{option.name} must be a whole number from 1 up, got {value!r}.")


def non_negative(_: object, option: attrs.Attribute[Any], value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{option.name} must be a number from 0 up, got {value!r}.")


def flag(_: object, option: attrs.Attribute[Any], value: Any) -> None:
    if not isinstance(value, bool):
        raise ValueError(f"{option.name} must be true or false, got {value!r}.")


def table(_: object, option: attrs.Attribute[Any], value: Any) -> None:
    if not isinstance(value, Mapping):
        raise ValueError(f"{option.name} must map names to values, got {value!r}.")


def share(_: object, option: attrs.Attribute[Any], value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{option.name} must be from 0 up to but not including 1, got {value!r}.")
