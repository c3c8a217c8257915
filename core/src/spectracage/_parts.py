"""All of a cage that a new gate leaves as it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from spectracage._data import Array
from spectracage._envelope import Envelope
from spectracage._judge import Reference
from spectracage._panel import Panel
from spectracage._schema import Schema
from spectracage._splits import Seen


@attrs.frozen(eq=False, kw_only=True)
class Parts:
    """The last three fields describe this process's objects, and are not saved.

    ``witness`` is the prediction for the first background row, if the model is the user's own
    object and could therefore be changed behind the cage's back.
    """

    schema: Schema
    panel: Panel
    reference: Reference
    seen: Seen
    background: Array
    envelope: Envelope
    explainers: tuple[Any, ...]
    sigma_note: str
    notes: tuple[str, ...]
    seed: int
    fit_seconds: Mapping[str, float] = attrs.field(factory=dict)
    trained_here: bool = False
    witness: Array | None = None
