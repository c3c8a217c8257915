"""Conformance of aggregators."""

from __future__ import annotations

from typing import Any

import numpy as np

from spectracage._base import Array
from spectracage._contracts import FusionContext
from spectracage._plugins import State, configure
from spectracage.testing import _checks as checks

_ROWS, _ROLES = 200, ("error", "error", "novelty")
_RISKS = np.random.default_rng(0).uniform(0.01, 0.99, (_ROWS, len(_ROLES)))
_ERROR = _RISKS[:, 0] * np.random.default_rng(1).exponential(size=_ROWS)
_NEW = np.random.default_rng(2).uniform(0.001, 1.5, (50, len(_ROLES)))


def _fit(plugin: Any, risks: Array = _RISKS, error: Array | None = _ERROR) -> State:
    state: State = plugin.fit(
        FusionContext(risks, error, np.arange(_ROWS), _ROLES[: risks.shape[1]])
    )
    return state


def _fuse(plugin: Any, state: State, risks: Array) -> Any:
    return plugin.fuse(configure("aggregators", plugin).described.prepare(state), risks)


def _fused(plugin: Any, state: State | None = None, risks: Array = _NEW) -> Array:
    state = _fit(plugin, _RISKS.copy(), _ERROR.copy()) if state is None else state
    return np.asarray(_fuse(plugin, state, risks.copy()))


_check: checks.Checks[Any] = checks.Checks()


@_check
def _shape(plugin: Any) -> None:
    checks.expect_shape(_fused(plugin), (len(_NEW),), "the fused risk")
    single = _fused(plugin, _fit(plugin, _RISKS[:, :1].copy()), _NEW[:, :1])
    checks.expect_shape(single, (len(_NEW),), "the fused risk of one indicator")


@_check
def _finite(plugin: Any) -> None:
    checks.expect_finite(_fused(plugin), "the fused risk")
    unlabelled = _fused(plugin, _fit(plugin, _RISKS.copy(), None))
    checks.expect_finite(unlabelled, "the fused risk without labels")


@_check
def _repeatable(plugin: Any) -> None:
    checks.expect_same(_fused(plugin), _fused(plugin), "two fits differ")


@_check
def _inputs_untouched(plugin: Any) -> None:
    checks.expect_untouched(
        lambda risks, error: _fit(plugin, risks, error), risks=_RISKS, error=_ERROR
    )
    checks.expect_untouched(lambda risks: _fuse(plugin, _fit(plugin), risks), risks=_NEW)


@_check
def _batch_independent(plugin: Any) -> None:
    checks.expect_row_by_row(lambda rows: _fused(plugin, risks=_NEW[rows]), len(_NEW))


@_check
def _survives_saving(plugin: Any) -> None:
    loaded = checks.saved_and_loaded(_fit(plugin, _RISKS.copy()))
    checks.expect_same(_fused(plugin), _fused(plugin, loaded), "the risk changes after saving")


@_check
def _monotone(plugin: Any) -> None:
    for step in 0.2 * np.eye(len(_ROLES)):
        rise = _fused(plugin, risks=_NEW + step) - _fused(plugin)
        checks.expect((rise >= -1e-12).all(), "the fused risk falls where an indicator rises")


AGGREGATOR_CHECKS = tuple(_check)


def check_aggregator(aggregator: object, *, only: str | None = None) -> None:
    """Raise ``AssertionError`` if an aggregator breaks its contract on simulated risks.

    Parameters
    ----------
    aggregator : str, mapping or instance
        A plugin's name, a mapping with a name and options, or the aggregator itself.
    only : str, optional
        One of ``AGGREGATOR_CHECKS``. By default all are run.
    """
    configured = configure("aggregators", aggregator)
    _check.run(configured.name, configured.plugin, only)
