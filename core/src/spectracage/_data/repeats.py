"""Grouping the repeats of a sample. Apart, they leak through every split."""

import re

import attrs
import numpy as np

from spectracage import _elsewhere
from spectracage._base import Array, ConfigError, DataError, Finding, how_to_install
from spectracage._data.dataset import Dataset

_UNSOUGHT = Finding(
    "repeats-unsought", f"Repeats of a sample were not looked for. {how_to_install('models')}"
)


def as_repeats(repeats: object) -> str:
    try:
        if repeats in ("auto", "independent") or re.compile(repeats).groups == 1:  # type: ignore[call-overload]
            return str(repeats)
    except (TypeError, re.error):
        pass
    raise ConfigError(
        "repeats must be 'auto', 'independent', or a pattern whose one bracket holds the sample's "
        f"part of the id, such as '(.*)_' for s7_1 and s7_2. Got {repeats!r}."
    )


def samples_of(ids: Array, pattern: str) -> Array:
    matches = [re.search(as_repeats(pattern), name) for name in ids.astype(str)]
    if None in matches:
        raise DataError(f"The pattern {pattern!r} does not fit the id {ids[matches.index(None)]}.")
    return np.array([match[1] for match in matches if match])


def grouped(data: Dataset, repeats: str) -> tuple[Dataset, list[Finding]]:
    """Finite rows with their repeats as groups, unless they have groups, and a line on that."""
    if data.groups is not None or repeats == "independent":
        return data, []
    if repeats != "auto":
        if data.ids is None:
            raise DataError(f"repeats={repeats!r} takes rows that have ids, or else groups.")
        return attrs.evolve(data, groups=samples_of(data.ids, repeats)), []
    is_installed = "find_repeats" in dir(_elsewhere)
    return _elsewhere.find_repeats(data) if is_installed else (data, [_UNSOUGHT])


def where_it_fits(repeats: str, data: Dataset) -> str:
    """A cage's setting for later rows, whose ids need not follow the training rows' pattern."""
    if repeats in ("auto", "independent"):
        return repeats
    ids = [] if data.ids is None or data.groups is not None else data.ids.astype(str).tolist()
    return repeats if ids and all(re.search(repeats, name) for name in ids) else "auto"
