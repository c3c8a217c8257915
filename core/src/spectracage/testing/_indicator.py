"""Conformance of indicators."""

from __future__ import annotations

from functools import cached_property
from importlib.util import find_spec
from typing import Any

import attrs
import numpy as np

from spectracage._assess import checked_details
from spectracage._base import Array, warn
from spectracage._contracts import Access, Batch, HeldOut, Rows, adapt, reads, require_served
from spectracage._data import Dataset, assign_folds, generator, group_codes
from spectracage._fit import Fold, Inputs, Plan, Trainer
from spectracage._plugins import Configured, Fitted, State, configure
from spectracage._settings import Settings
from spectracage.testing import _checks as checks
from spectracage.testing._bench import Network, simulated


@attrs.frozen(eq=False)
class _Subject:
    indicator: Configured
    trainer: Trainer
    new: Dataset

    @cached_property
    def fold(self) -> Fold:
        return Fold(self.trainer, 0)

    @cached_property
    def state(self) -> State:
        return self.fit()

    @property
    def access(self) -> Access:
        one = self.indicator
        return Access(one.name, reads(one), one.described.raw)

    def fit(self, **changes: Any) -> State:
        self.trainer.shared.clear()
        context = attrs.evolve(self.fold.context(self.access), cache={}, **changes)
        state: State = self.indicator.plugin.fit(context)
        return state

    def batch(self, X: Array) -> Batch:
        guarded = self.fold.rows(slice(0), members="refit" in reads(self.indicator)).guarded
        return Batch(Rows(guarded, X), self.access)

    def call(self, method: str, state: State, X: Array, plugin: Any = None) -> Any:
        fitted = Fitted(attrs.evolve(self.indicator, plugin=plugin or self.indicator.plugin), state)
        return getattr(fitted.described, method)(fitted.working, self.batch(X))

    def risk(self, state: State, X: Array | None = None, plugin: Any = None) -> Array:
        return np.asarray(self.call("risk", state, self.new.X if X is None else X, plugin))


_check: checks.Checks[_Subject] = checks.Checks()


@_check
def _declarations(subject: _Subject) -> None:
    require_served(subject.indicator, subject.trainer.plan.inputs.offered)
    subject.call("findings", subject.state, subject.new.X)


@_check
def _shape(subject: _Subject) -> None:
    rows = len(subject.new)
    checks.expect_shape(subject.risk(subject.state), (rows,), "the risk")
    checks.expect_shape(subject.risk(subject.state, subject.new.X[:1].copy()), (1,), "one risk")
    checked_details(
        subject.call("details", subject.state, subject.new.X), np.shape(np.asarray(subject.new.y))
    )


@_check
def _finite(subject: _Subject) -> None:
    checks.expect_finite(subject.risk(subject.state), "the risk")
    unusual = np.vstack(
        [0 * subject.new.X[:1], 5 * subject.new.X[:2], subject.trainer.plan.data.X[:4]]
    )
    checks.expect_finite(subject.risk(subject.state, unusual), "the risk of unusual spectra")


@_check
def _repeatable(subject: _Subject) -> None:
    first = subject.risk(subject.state)
    checks.expect_same(first, subject.risk(subject.state), "two calls of risk differ")
    checks.expect_same(first, subject.risk(subject.fit()), "two fits differ; draw from context.rng")


@_check
def _inputs_untouched(subject: _Subject) -> None:
    context = subject.fold.context(Access("", frozenset({"labels"}), subject.access.raw))
    checks.expect_untouched(subject.fit, X=context.X, y=context.y)
    subject.risk(subject.state)  # a batch is read-only


@_check
def _batch_independent(subject: _Subject) -> None:
    checks.expect_row_by_row(
        lambda rows: subject.risk(subject.state, subject.new.X[rows]), len(subject.new)
    )


@_check
def _survives_saving(subject: _Subject) -> None:
    indicator = subject.indicator
    shared = indicator.described.shareable(subject.state)
    loaded, options = checks.saved_and_loaded([shared, indicator.options])
    plugin = None if options is None else type(indicator.plugin)(**options)
    checks.expect_same(
        subject.risk(subject.state),
        subject.risk(loaded, plugin=plugin),
        "the risk changes once the state is saved and loaded",
    )


@_check
def _calibration_keeps_risk(subject: _Subject) -> None:
    X, y, before = subject.new.X, np.asarray(subject.new.y), subject.risk(subject.state)
    batch, details = subject.batch(X), subject.call("details", subject.state, X)
    error = subject.fold.guarded.metric(y, batch.prediction)
    held_out = HeldOut(batch.X, y, batch.prediction, error, group_codes(subject.new), details)
    described = subject.indicator.described
    after = subject.risk(described.calibrate(described.set_alarm(subject.state, before), held_out))
    checks.expect_same(before, after, "calibrating changes the risk, which leaks held-out rows")


@_check
def _portable(subject: _Subject) -> None:
    """If it says that it is, it gives the same on arrays that have only the standard's methods."""
    if not subject.indicator.described.portable:
        return
    if not find_spec("array_api_strict"):
        warn("That it is portable was not checked. For that, run: pip install array-api-strict")
        return
    import array_api_strict as xp

    X, indicator = subject.new.X, Fitted(subject.indicator, subject.state)
    usual = subject.batch(X)
    rows = Rows(subject.fold.guarded, X)
    for name, values in (("raw", usual.X), ("inputs", usual.X), ("prediction", usual.prediction)):
        object.__setattr__(rows, name, xp.asarray(values))  # in place of computing them
    given = indicator.working, Batch(rows, subject.access)
    strict = {"risk": indicator.described.risk(*given), **indicator.described.details(*given)}
    plain = {"risk": subject.risk(subject.state), **subject.call("details", subject.state, X)}
    for key, values in strict.items():
        complaint = f"its {key} differs on another array library"
        checks.expect_same(plain[key], np.asarray(values), complaint)


INDICATOR_CHECKS = tuple(_check)


def check_indicator(
    indicator: object, *, only: str | None = None, data: Dataset | None = None, model: object = None
) -> None:
    """Raise ``AssertionError`` if an indicator breaks its contract.

    Parameters
    ----------
    indicator : str, mapping or instance
        A plugin's name, a mapping with a name and options, or the indicator itself.
    only : str, optional
        One of ``INDICATOR_CHECKS``. By default all are run.
    data : Dataset, optional
        Spectra with targets to check it on. By default, simulated ones.
    model : optional
        Whatever a ``Runner`` takes. By default a small network.
    """
    configured, data = configure("indicators", indicator), simulated() if data is None else data
    source = (
        Network.fit(data.X, np.asarray(data.y), generator(0)) if model is None else adapt(model)
    )
    data = attrs.evolve(data, ids=np.arange(len(data)), groups=(groups := group_codes(data)))
    settings = Settings(source)
    plan = Plan(
        settings=settings,
        inputs=Inputs(source, data),
        data=data,
        folds=assign_folds(groups, 5, generator(0)),
        indicators={},
        gate=settings.gate,
        sigma=data.X.std(axis=0) / 50 if data.sigma is None else np.atleast_2d(data.sigma)[0],
        target_names=data.target_names,
        findings=(),
    )
    subject = _Subject(configured, Trainer(plan, {}), data[plan.folds == 0])
    _check.run(configured.name, subject, only)
