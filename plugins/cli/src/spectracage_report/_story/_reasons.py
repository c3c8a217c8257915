"""Why spectra were rejected and what to do about it, in a few words for each code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import spectracage as sc

_LOOK_AT_THE_FILE = "Look at these spectra in their file, and measure again."
_FAILED = "Look for unusual values in these spectra, and measure again."
_BY_CODE = {
    "high-risk": (
        "The spectrum looks sound, but the value is likely to be further off than usual",
        "Confirm the value by another method.",
    ),
    "novel": (
        "Unlike the training spectra",
        "Measure again. If it stays so, the model does not cover such samples.",
    ),
    "foreign": (
        "Far from the training spectra, and no known fault explains it",
        "Do not use the value. Check the instrument, or add such samples to the training set.",
    ),
    "units": (
        "Transmittance or reflectance in place of absorbance, or the other way round",
        "Export these spectra in the units of the training spectra.",
    ),
    "out-of-bounds": ("Stopped by a limit or a veto", "Do not use the value."),
    "missing-values": ("Values are missing", "Measure again, or fill small gaps with --repair."),
    "absurd-values": ("Values that no instrument gives", _LOOK_AT_THE_FILE),
    "unreadable": ("The file could not be read", "Export it again."),
    "preprocessing-failed": ("The preprocessing failed", _FAILED),
    "model-failed": ("The model gave no value", _FAILED),
    "indicator-failed": ("One of the checks failed to run", _FAILED),
    "gate-shut": (
        "The error limit could not be certified, so nothing is accepted",
        "Recalibrate with a wider limit, or with more held-out rows.",
    ),
}


class Reason(NamedTuple):
    rows: int
    code: str
    why: str
    remedy: str


def reasons(
    codes: Sequence[str], sentences: Sequence[str], faults: Collection[str]
) -> list[Reason]:
    """The commonest first. A plugin's own code is told by its first sentence."""
    found = []
    for code, rows in Counter(code for code in codes if code != "accepted").most_common():
        why, remedy = sentences[codes.index(code)], "Do not use the value."
        if code in _BY_CODE:
            why, remedy = _BY_CODE[code]
        elif code in faults:
            why, remedy = "A fault of the instrument", "Measure again, or mend it with --repair."
        found.append(Reason(rows, code, why, remedy))
    return found


def named_faults(verdict: sc.Verdict) -> set[str]:
    columns = (details["fault"] for details in verdict.details.values() if "fault" in details)
    return {name for one in columns for names in np.unique(one) for name in str(names).split("+")}


def with_fallback(verdict: sc.Verdict) -> sc.Array:
    """The positions of the rejected rows for which a second model gives a value."""
    return np.flatnonzero(~verdict.accepted & np.isfinite(verdict.fallback).any(axis=1))
