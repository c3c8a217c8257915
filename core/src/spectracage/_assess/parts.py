"""Fitted state that does not depend on the threshold."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from spectracage._assess.rule import HeldOutReadings
from spectracage._assess.scorer import Scorer
from spectracage._base import Array, Finding, ModelError
from spectracage._contracts import GuardedModel, predict
from spectracage._data import Schema, Seen
from spectracage._plugins import State

NOTICEABLE = 0.01  # of a target's spread: far above the rounding of a single-precision network


@attrs.frozen(eq=False, kw_only=True)
class FittedParts:
    """``domain`` tells PERTURB-c which probes are in distribution, if it was installed at the fit.

    The fields from ``background_groups`` on describe this process's objects, and are not saved.

    ``background_groups`` is None if the background holds stand-ins. ``review`` may name rows.
    ``reference_prediction`` is that for the first background row, if the model is the user's
    own object and could therefore be changed behind the cage's back.
    """

    schema: Schema
    scorer: Scorer
    reference: HeldOutReadings
    seen: Seen
    background: Array
    domain: State | None
    explainers: tuple[Any, ...]
    findings: tuple[Finding, ...]
    seed: int
    repeats: str
    lineage: tuple[Mapping[str, Any], ...] = ()
    attached: Mapping[str, State] = attrs.field(factory=dict)
    background_groups: Array | None = None
    review: tuple[Finding, ...] = ()
    fit_seconds: Mapping[str, float] = attrs.field(factory=dict)
    trained_here: bool = False
    reference_prediction: Array | None = None

    @property
    def guarded(self) -> GuardedModel:
        return self.scorer.guarded

    @cached_property
    def moved_by_sigma(self) -> str:
        return ", ".join(self.scorer.moved_by_sigma(self.background))

    def with_reference_prediction(self) -> Self:
        """Remember a prediction, unless the model answers one input in two ways."""
        with suppress(Exception):
            first, second = (predict(self.guarded.model, self.background[:1]) for _ in range(2))
            if self.gap(first, second) <= NOTICEABLE / 10:
                return attrs.evolve(self, reference_prediction=first.copy())
        return self

    def require_unchanged(self) -> None:
        """A model that fails outright is left to the caller, who rejects its rows."""
        moved = 0.0
        if self.reference_prediction is not None:
            with suppress(Exception):
                now = predict(self.guarded.model, self.background[:1])
                moved = self.gap(now, self.reference_prediction)
        if NOTICEABLE < moved < np.inf:
            raise ModelError(
                "The model has changed since the cage was fitted: its prediction for a spectrum "
                f"has moved by {moved:.2g} of the targets' spread. Fit the cage again, and give it "
                "a copy of a model that you go on training."
            )

    def gap(self, now: Array, then: Array) -> float:
        """The largest difference, in each target's spread or in a tenth of the prediction."""
        unit = np.maximum(self.guarded.metric.spread, np.abs(then) / 10)
        return float((np.abs(now - then) / unit).max())
