"""What a cage can explain besides a prediction, each as a model."""

from __future__ import annotations

from functools import cached_property
from itertools import compress
from typing import ClassVar, cast
from weakref import WeakKeyDictionary

import attrs
import numpy as np
from spectracage import Array, Cage, Dataset, HasQuantiles, Model, Routine, capability
from spectracage.engine import (
    DecisionRule,
    FittedParts,
    Readings,
    Scorer,
    assess,
    inputs_of,
    regressor_of,
)

_ACCEPTED: WeakKeyDictionary[Cage, Array] = WeakKeyDictionary()


def explained_output(cage: Cage, of: str, data: Dataset) -> tuple[Model, Array]:
    """A model of these rows' "risk" or "width", and the background to explain it against."""
    if of == "width":
        return Width(cage.model), cage.background
    sigmas = np.atleast_2d(np.nan_to_num(np.asarray(data.sigma)))
    kind = ErrorRisk if _stopped_for_error_alone(cage, data) else Risk
    risk = kind(cage.parts, cage.rule, sigmas[0] if (sigmas == sigmas[0]).all() else None)
    if cage not in _ACCEPTED:
        _ACCEPTED[cage] = _accepted_background(cage.parts, cage.rule)
    return risk, _ACCEPTED[cage]


def _stopped_for_error_alone(cage: Cage, data: Dataset) -> bool:
    if not isinstance(cage.gate, Routine):
        return False
    verdict = assess(cage.parts, cage.rule, data, 1)
    otherwise = cage.rule.risk(np.column_stack([*verdict.indicator_risks.values()]))
    return bool((~verdict.accepted & cage.rule.accepts(otherwise)).all())


def _accepted_background(parts: FittedParts, rule: DecisionRule) -> Array:
    """What a risk is explained against. If few are accepted, the least risky stand in."""
    sample = parts.background[:250]
    verdict = assess(parts, rule, Dataset(sample), 1)
    return np.asarray(
        sample[verdict.accepted | (verdict.risk <= np.sort(verdict.risk)[len(sample) // 5])]
    )


@attrs.frozen(eq=False)
class Risk:
    """The fused risk. Vetoes and flags, which have no slope, are not even read."""

    capabilities: ClassVar[frozenset[str]] = frozenset()
    parts: FittedParts
    rule: DecisionRule
    sigma: Array | None

    @cached_property
    def _scorer(self) -> Scorer:
        scorer = self.parts.scorer
        kept = dict(compress(scorer.indicators.items(), self.rule.fused))
        return attrs.evolve(scorer, indicators=kept, probing=True)

    def predict(self, X: Array) -> Array:
        fitted, fused, data = self._scorer, self.rule.fused, Dataset(X, sigma=self.sigma)
        raw = np.zeros((len(X), len(fused)))
        for chunk in fitted.chunks(np.arange(len(X))):
            for rows, read in fitted.read_safely(data, chunk, self.parts.background[:1], False):
                raw[np.ix_(rows, fused)] = read.raw if isinstance(read, Readings) else np.nan
        scaled = self.rule.scaled(raw)
        return np.where(
            np.isnan(raw).any(axis=1), np.nan, self.rule.fuse(np.nan_to_num(scaled, nan=0.5))
        )[:, None]


@attrs.frozen(eq=False)
class ErrorRisk(Risk):
    """The risk that ``Routine`` gives a row for its expected error, continued below the limit."""

    def predict(self, X: Array) -> Array:
        verdict = assess(self.parts, self.rule, Dataset(X, sigma=self.sigma), 1)
        usual = np.asarray(self.parts.reference.residual_rms)
        most = cast("Routine", self.rule.gate).worst * usual + 1e-150
        ratio = (verdict.expected_error / most).max(axis=1, keepdims=True)
        return np.asarray(self.rule.threshold + ratio**2 - 1)


@attrs.frozen(eq=False)
class Width:
    """The model's own uncertainty: half the range from its 16% to its 84% quantile."""

    model: Model

    def predict(self, X: Array) -> Array:
        regressor = capability(regressor_of(self.model), HasQuantiles)
        low, high = regressor.quantiles(inputs_of(self.model, X), np.array([0.1587, 0.8413]))
        return np.asarray((high - low) / 2)
