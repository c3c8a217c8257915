"""Checks of the options that the explainers and the planner share."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import spectracage as sc

Validator = Callable[[Any, Any, Any], None]


def _rule(expected: str, holds: Callable[[Any], bool]) -> Validator:
    def check(_: Any, field: Any, value: Any) -> None:
        if not (holds(value) or (value is None and field.default is None)):
            raise sc.ConfigError(f"{field.name} must be {expected}, got {value!r}.")

    return check


def is_positive(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def at_least(least: int) -> Validator:
    return _rule(f"a whole number of at least {least}", lambda value: is_count(value, least))


def one_of(*choices: Any) -> Validator:
    return _rule(" or ".join(map(repr, choices)), lambda value: value in choices)


positive = _rule("a positive number", is_positive)
share = _rule("between 0 and 1", lambda value: is_positive(value) and value < 1)
share_or_none = _rule(
    "from 0 to 1", lambda value: value == 0 or (is_positive(value) and value <= 1)
)
width = _rule('a positive number of bins or "fit"', lambda v: is_positive(v) or str(v) == "fit")


def sole_width(options: Any, field: Any, fwhm: float | None) -> None:
    positive(options, field, fwhm)
    if fwhm is not None and options.epsilon is not None:
        raise sc.ConfigError("Give the width as epsilon or as fwhm, not both.")


def output_index(output: int | str | None, names: Sequence[str]) -> int:
    """The place of an output given by name or number. None will do if there is only one."""
    if output is None and len(names) == 1:
        return 0
    if output in names:
        return list(names).index(str(output))
    if str(output).isdecimal() and int(str(output)) < len(names):
        return int(str(output))
    listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
    if output is None:
        raise sc.ConfigError(f"The model has several outputs. Choose one with `output`: {listed}.")
    raise sc.ConfigError(
        f"output must be one of {listed}, or a number from 0 to {len(names) - 1}, got {output!r}."
    )


def caution(query: sc.Query, message: str) -> None:
    """Tell the user now, and keep the words with the explanation."""
    query.notes.append(message)
    warnings.warn(message, sc.SpectracageWarning, stacklevel=2)
