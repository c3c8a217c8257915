"""All of a cage that a new gate leaves as it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from spectracage._assess.domain import ProbeDomain
from spectracage._assess.indicators import FittedIndicators
from spectracage._assess.rule import Reference
from spectracage._data.dataset import Array
from spectracage._data.schema import Schema
from spectracage._data.splits import Seen


@attrs.frozen(eq=False, kw_only=True)
class Parts:
    """The last three fields describe this process's objects, and are not saved.

    ``witness`` is the prediction for the first background row, if the model is the user's own
    object and could therefore be changed behind the cage's back.
    """

    schema: Schema
    panel: FittedIndicators
    reference: Reference
    seen: Seen
    background: Array
    envelope: ProbeDomain
    explainers: tuple[Any, ...]
    sigma_note: str
    notes: tuple[str, ...]
    seed: int
    fit_seconds: Mapping[str, float] = attrs.field(factory=dict)
    trained_here: bool = False
    witness: Array | None = None
