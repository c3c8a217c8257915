"""Conformance of indicators."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from spectracage._assess.indicators import needs_of
from spectracage._contracts.adapt import adapt
from spectracage._contracts.context import Batch, FitContext
from spectracage._contracts.protocols import HeldOut, State
from spectracage._data.dataset import Array, Dataset
from spectracage._data.splits import assign_folds, generator, group_codes
from spectracage._fit.training import Training
from spectracage._plugins.config import Configured, configure
from spectracage.testing import _checks as checks
from spectracage.testing._bench import Network, simulated


@attrs.frozen(eq=False)
class _Subject:
    indicator: Configured
    data: Dataset
    model: Any

    @cached_property
    def training(self) -> Training:
        data = attrs.evolve(self.data, ids=np.arange(len(self.data)))
        groups = group_codes(data)
        sigma = data.X.std(axis=0) / 50 if data.sigma is None else np.atleast_2d(data.sigma)[0]
        return Training(
            source=self.model,
            frozen=False,
            data=data,
            groups=groups,
            folds=assign_folds(groups, 5, generator(0)),
            sigma=sigma,
            indicators={},
            metric="scaled-error",
            seed=0,
            models={},
        )

    @cached_property
    def context(self) -> FitContext:
        return self.training.context(without=0)

    @cached_property
    def new(self) -> Dataset:
        return self.data[self.training.folds == 0]

    @cached_property
    def state(self) -> State:
        return self.fit()

    def fit(self, **changes: Any) -> State:
        context = attrs.evolve(self.context, rng=generator(0), cache={}, **changes)
        state: State = self.indicator.plugin.fit(context)
        return state

    def batch(self, X: Array) -> Batch:
        members = self.context.members if "refit" in needs_of(self.indicator) else ()
        return Batch(X, self.training.sigma, self.context.model, self.context.metric, members)

    def call(self, method: str, state: State, X: Array, plugin: Any = None) -> Any:
        plugin = plugin or self.indicator.plugin
        state = plugin.prepare(state) if hasattr(plugin, "prepare") else state
        return getattr(plugin, method)(state, self.batch(X))

    def risk(self, state: State, X: Array | None = None, plugin: Any = None) -> Array:
        return np.asarray(
            self.call("risk", state, np.array(self.new.X) if X is None else X, plugin)
        )

    def details(self) -> Any:
        has_details = hasattr(self.indicator.plugin, "details")
        return self.call("details", self.state, self.new.X) if has_details else {}


def _shape(subject: _Subject) -> None:
    rows = len(subject.new)
    checks.expect_shape(subject.risk(subject.state), (rows,), "the risk")
    checks.expect_shape(subject.risk(subject.state, subject.new.X[:1].copy()), (1,), "one risk")
    for key, values in subject.details().items():
        checks.expect_shape(values, (rows, *np.shape(values)[1:]), f"the detail {key}")


def _finite(subject: _Subject) -> None:
    checks.expect_finite(subject.risk(subject.state), "the risk")
    unusual = np.vstack([0 * subject.new.X[:1], 5 * subject.new.X[:2], subject.context.X[:2]])
    checks.expect_finite(subject.risk(subject.state, unusual), "the risk of unusual spectra")


def _repeatable(subject: _Subject) -> None:
    first = subject.risk(subject.state)
    checks.expect_same(first, subject.risk(subject.state), "two calls of risk differ")
    checks.expect_same(first, subject.risk(subject.fit()), "two fits differ; draw from context.rng")


def _inputs_untouched(subject: _Subject) -> None:
    checks.expect_untouched(subject.fit, X=subject.context.X, y=subject.context.y)
    checks.expect_untouched(lambda X: subject.risk(subject.state, X), X=subject.new.X)


def _batch_independent(subject: _Subject) -> None:
    checks.expect_row_by_row(
        lambda rows: subject.risk(subject.state, subject.new.X[rows]), len(subject.new)
    )


def _survives_saving(subject: _Subject) -> None:
    indicator = subject.indicator
    loaded, options = checks.saved_and_loaded([subject.state, indicator.options])
    plugin = None if options is None else type(indicator.plugin)(**options)
    checks.expect_same(
        subject.risk(subject.state),
        subject.risk(loaded, plugin=plugin),
        "the risk changes once the state is saved and loaded",
    )


def _calibration_keeps_risk(subject: _Subject) -> None:
    if hasattr(subject.indicator.plugin, "calibrate"):
        X, y, before = subject.new.X, np.asarray(subject.new.y), subject.risk(subject.state)
        prediction = subject.batch(X).prediction
        error, groups = subject.context.metric(y, prediction), group_codes(subject.new)
        held_out = HeldOut(X, y, prediction, error, groups, subject.details())
        after = subject.risk(subject.indicator.plugin.calibrate(subject.state, held_out))
        checks.expect_same(before, after, "calibrate changes the risk, which leaks held-out labels")


_CHECKS = {
    "shape": _shape,
    "finite": _finite,
    "repeatable": _repeatable,
    "inputs-untouched": _inputs_untouched,
    "batch-independent": _batch_independent,
    "survives-saving": _survives_saving,
    "calibration-keeps-risk": _calibration_keeps_risk,
}
INDICATOR_CHECKS = tuple(_CHECKS)


def check_indicator(
    indicator: object, *, only: str | None = None, data: Dataset | None = None, model: object = None
) -> None:
    """Check a name, a mapping or an instance, on your ``data`` and ``model`` or stand-ins."""
    configured, data = configure("indicators", indicator), simulated() if data is None else data
    source = (
        Network.fit(data.X, np.asarray(data.y), generator(0)) if model is None else adapt(model)
    )
    checks.run(configured.name, _Subject(configured, data, source), _CHECKS, only)
