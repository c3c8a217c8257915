"""Fitting a cage: train, read the calibrating rows as held-out ones, and calibrate on them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from spectracage._assess.domain import ProbeDomain
from spectracage._assess.indicators import FittedIndicators, Readings, needs_of
from spectracage._assess.parts import Parts
from spectracage._assess.selection import select
from spectracage._base.budget import require_memory
from spectracage._base.errors import DataError, warn
from spectracage._cage import Cage, assemble
from spectracage._contracts.adapt import is_fitted
from spectracage._contracts.protocols import Model
from spectracage._data.dataset import Array, Dataset
from spectracage._data.metrics import pooling_of
from spectracage._data.schema import Schema, output_labels
from spectracage._data.splits import Seen, assign_folds, count, generator, group_codes
from spectracage._fit.calibration import calibrate, require_enough
from spectracage._fit.fidelity import UNSTEADY, take_witness, unlike_its_refits
from spectracage._fit.notes import LABEL_FREE, UNLABELLED
from spectracage._fit.plan import CalibrationPlan, divide, keep_untouched
from spectracage._fit.training import Training
from spectracage._plugins.config import Configured
from spectracage._risk.gates import Gate
from spectracage.numerics import estimate_sigma

if TYPE_CHECKING:
    from spectracage._runner import Runner

_FOLDS = 5
_FEWEST_GROUPS = 3  # cross-fitting leaves out two folds at a time
_BACKGROUND_VALUES, _BACKGROUND_ROWS = 2**20, 2000


def fit_cage(
    runner: Runner,
    data: Dataset | None,
    calibration: Dataset | None,
    models: dict[Hashable, Model] | None = None,
) -> Cage:
    """``models`` lets several fits that differ only in their metric share the trained models."""
    division = divide(runner, data, calibration)
    data, calibration = division.data, division.calibration
    indicators, left_out = select(runner.indicators, division.offered)
    groups = group_codes(data if calibration is None else calibration)
    require_enough(groups, runner.gate, indicators, pooling_of(runner.metric))
    _require_memory(division.source, data, runner.memory_gb)

    sigma, sigma_note = _default_sigma(data)
    training = _training(runner, division, indicators, sigma, {} if models is None else models)
    held = _hold_out(training, division, groups, runner.gate)

    names = (data if data.y is not None else held.rows).target_names
    schema = Schema.of(data, output_labels(names, held.readings.prediction.shape[1]))
    in_sample = held.panel.read(data.X, data.sigma).raw if runner.scale == "in-sample" else None
    panel, reference = calibrate(
        held.panel, schema, held.rows, groups, held.readings, held.untouched, in_sample
    )
    parts = Parts(
        schema=schema,
        panel=panel,
        reference=reference,
        seen=Seen.of(data, held.rows[~held.untouched]),
        background=_background(data.X, runner.seed),
        envelope=ProbeDomain.fit(data.X, training.folds),
        explainers=tuple(
            one.plugin if one.options is None else one.spec for one in runner.explainers
        ),
        sigma_note=sigma_note,
        notes=tuple(filter(None, [division.note, *left_out])),
        seed=runner.seed,
        fit_seconds=dict(training.seconds),
        trained_here=not is_fitted(division.source),
    )
    return assemble(_with_warnings(parts, division), runner.aggregator, runner.gate)


def _training(
    runner: Runner,
    division: CalibrationPlan,
    indicators: Mapping[str, Configured],
    sigma: Array,
    models: dict[Hashable, Model],
) -> Training:
    groups = group_codes(division.data)
    return Training(
        source=division.source,
        frozen=division.frozen,
        data=division.data,
        groups=groups,
        folds=_folds(groups, runner.seed, "calibration" if division.blind else "training"),
        sigma=sigma,
        indicators=indicators,
        metric=runner.metric,
        seed=runner.seed,
        models=models,
    )


def _folds(groups: Array, seed: int, what: str) -> Array:
    if count(groups) < _FEWEST_GROUPS:
        raise DataError(
            f"Splitting by group takes at least {_FEWEST_GROUPS} groups of {what} rows, got "
            f"{count(groups)}. Group by something finer, such as the sample."
        )
    return assign_folds(groups, _FOLDS, generator(seed, "folds"))


@attrs.frozen(eq=False)
class _HeldOut:
    """The final panel, and readings of ``rows`` by panels that never saw them.

    ``untouched`` marks the rows that the final panel itself never saw.
    """

    panel: FittedIndicators
    rows: Dataset
    readings: Readings
    untouched: Array


def _hold_out(training: Training, division: CalibrationPlan, groups: Array, gate: Gate) -> _HeldOut:
    rows = division.calibration
    if rows is None:
        return _cross_fit(training)
    wants_errors = any("errors" in needs_of(one) for one in training.indicators.values())
    if division.blind or (division.frozen and wants_errors):
        untouched = keep_untouched(groups, gate, training.seed)
        return _cross_fit_calibration(training, rows, groups, untouched, division.blind)
    panel = training.panel()
    readings = panel.read(rows.X, rows.sigma, details=True)
    return _HeldOut(panel, rows, readings, np.ones(len(rows), dtype=bool))


def _cross_fit(training: Training) -> _HeldOut:
    """Each fold of the training rows is read by a model and indicators fitted on the others."""
    data, folds = training.data, np.unique(training.folds).tolist()
    training.panels_planned = len(folds) + 1
    parts = [_read(training.panel(fold), data, training.folds == fold) for fold in folds]
    panel = training.panel()
    readings = Readings.gather(parts, panel.shape(len(data)))
    if training.frozen:  # the model saw every fold, so its errors there say nothing
        data = attrs.evolve(data, y=None)
    return _HeldOut(panel, data, readings, np.zeros(len(data), dtype=bool))


def _cross_fit_calibration(
    training: Training, rows: Dataset, groups: Array, untouched: Array, blind: bool
) -> _HeldOut:
    """The model cannot be refitted, so the indicators learn from the calibration rows in folds."""
    used, folds = ~untouched, np.full(len(rows), -1)
    folds[used] = training.folds if blind else _folds(groups[used], training.seed, "calibration")
    training.panels_planned = count(folds[used]) + 1
    coded, parts = attrs.evolve(rows, groups=groups), []
    for fold in np.unique(folds[used]).tolist():
        panel = training.panel(fold if blind else None, coded[used & (folds != fold)])
        parts.append(_read(panel, rows, folds == fold))
    panel = training.panel(None, coded[used])
    if untouched.any():
        parts.append(_read(panel, rows, untouched))
    return _HeldOut(panel, rows, Readings.gather(parts, panel.shape(len(rows))), untouched)


def _read(panel: FittedIndicators, data: Dataset, rows: Array) -> tuple[Array, Readings]:
    chosen = data[rows]
    return rows, panel.read(chosen.X, chosen.sigma, details=True)


def _with_warnings(parts: Parts, division: CalibrationPlan) -> Parts:
    """Warn of whatever makes this cage weaker than the user may assume, and note it too."""
    if division.calibration is not None and not division.labelled:
        warn(UNLABELLED)
    if parts.trained_here:
        return parts
    witness = take_witness(parts.panel, parts.background)
    doubts = [UNSTEADY] if witness is None else []
    if division.calibration is None:
        doubts.append(LABEL_FREE if division.frozen else unlike_its_refits(parts, division.data))
    for doubt in filter(None, doubts):
        warn(doubt)
    return attrs.evolve(parts, witness=witness, notes=(*filter(None, doubts), *parts.notes))


def _default_sigma(data: Dataset) -> tuple[Array, str]:
    if data.sigma is None:
        sigma, how = estimate_sigma(data.X)
        return sigma, f"At fit, {how} It serves rows that come with no σ of their own."
    if data.sigma.ndim == 1:
        return np.array(data.sigma), ""
    return np.median(data.sigma, axis=0), "Rows without a σ get the training rows' median σ."


def _background(X: Array, seed: int) -> Array:
    rows = int(np.clip(_BACKGROUND_VALUES // X.shape[1], 50, _BACKGROUND_ROWS))
    return np.asarray(X[generator(seed, "background").permutation(len(X))[:rows]])


def _require_memory(source: Any, data: Dataset, budget_gb: float | None) -> None:
    rows, features = data.X.shape
    needed = 8 * (6 * rows * features + 3 * min(rows, features) ** 2)
    if hasattr(source, "memory") and data.y is not None:
        needed += source.memory(rows, features, data.y.shape[1])
    job = f"Fitting on {rows:,} rows of {features:,} features"
    require_memory(needed, job, "use fewer rows or a smaller model", budget_gb)
