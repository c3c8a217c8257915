"""Where the calibrating rows come from, and fitting a cage accordingly.

Whatever calibrates must be unknown to the model and to every indicator that reads it.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from spectracage._budget import require_memory
from spectracage._cage import Cage, Parts, assemble
from spectracage._calibration import calibrate, require_dataset, require_enough, unseen_rows
from spectracage._config import Configured
from spectracage._data import Array, Dataset
from spectracage._envelope import Envelope
from spectracage._errors import CertificationError, DataError, warn
from spectracage._gates import Coverage, Gate
from spectracage._metrics import pooling_of, require_measurable
from spectracage._models import adapt, capabilities, for_features, is_fitted
from spectracage._panel import Panel, Readings, needs_of
from spectracage._protocols import Model
from spectracage._schema import Schema, output_labels
from spectracage._selection import select
from spectracage._splits import Seen, assign_folds, choose_groups, count, generator, group_codes
from spectracage._training import Training
from spectracage.numerics import estimate_sigma

if TYPE_CHECKING:
    from spectracage._runner import Runner

_FOLDS = 5
_FEWEST_GROUPS = 3  # cross-fitting leaves out two folds at a time
_PLENTY_OF_ROWS, _PLENTY_OF_GROUPS = 2500, 500
_COVERAGE_SHARE, _CERTIFIED_SHARE, _MOST_CALIBRATION_GROUPS = 0.2, 0.4, 10_000
_BACKGROUND_VALUES, _BACKGROUND_ROWS = 2**20, 2000


def fit_cage(
    runner: Runner,
    data: Dataset | None,
    calibration: Dataset | None,
    models: dict[Hashable, Model] | None = None,
) -> Cage:
    """``models`` lets several fits that differ only in their metric share the trained models."""
    source = adapt(runner.model)
    blind = data is None  # the training spectra are not at hand
    data = require_dataset(calibration if blind else data, "calibration" if blind else "data")
    source = for_features(source, data.X.shape[1], data.feature_names)
    if data.ids is None:
        data = attrs.evolve(data, ids=np.arange(len(data)))
    if not is_fitted(source) and (blind or data.y is None):
        raise DataError("The model is not fitted, so data must hold targets to fit it on.")
    if data.y is not None:
        require_measurable(runner.metric, data.y)
    frozen = is_fitted(source) and (blind or data.y is None or "refit" not in capabilities(source))
    _require_memory(source, data, runner.memory_gb)
    schema = Schema.of(
        data, output_labels(data.target_names, 0 if data.y is None else data.y.shape[1])
    )

    groups, notes = group_codes(data), []
    if blind:
        calibration = data
    elif calibration is not None:
        calibration = require_dataset(calibration, "calibration")
        calibration = (
            schema.align(calibration) if data.y is not None else _align_spectra(schema, calibration)
        )
        calibration = unseen_rows(calibration, Seen.of(data), runner.gate, runner.metric)
    elif not is_fitted(source) and (held := _split(groups, runner.gate, runner.seed)) is not None:
        data, calibration, groups = data[~held], data[held], groups[~held]
        notes.append(
            f"The model is trained on {len(data):,} rows; {len(calibration):,} more, split off by "
            "group, calibrate the cage."
        )
    labelled = calibration is not None and calibration.y is not None
    if not isinstance(runner.gate, Coverage) and not labelled:
        raise CertificationError(
            f"{runner.gate} needs labelled rows that the model never saw, and a fitted model is "
            "taken to have seen all of data. Give them as calibration."
        )
    indicators, left_out = select(
        runner.indicators, _offered(source, frozen, data, labelled, blind)
    )
    held_groups = groups if calibration is None else group_codes(calibration)
    require_enough(held_groups, runner.gate, indicators, pooling_of(runner.metric))
    if count(groups) < _FEWEST_GROUPS:
        raise DataError(
            f"Splitting by group takes at least {_FEWEST_GROUPS} groups to train on, got "
            f"{count(groups)}. Group by something finer, such as the sample."
        )

    sigma, sigma_note = _default_sigma(data)
    training = Training(
        source=source,
        frozen=frozen,
        data=data,
        groups=groups,
        folds=assign_folds(groups, _FOLDS, generator(runner.seed, "folds")),
        sigma=sigma,
        indicators=indicators,
        metric=runner.metric,
        seed=runner.seed,
        models={} if models is None else models,
    )
    if calibration is None:
        plan = _cross_fit(training)
    elif frozen and (blind or (labelled and _learn_from_errors(indicators))):
        plan = _cross_fit_calibration(training, calibration, held_groups, runner.gate, blind)
    else:
        panel = training.panel()
        readings = panel.read(calibration.X, calibration.sigma, details=True)
        plan = _Plan(panel, calibration, readings, np.ones(len(calibration), dtype=bool))
    if frozen and calibration is None:
        plan = attrs.evolve(plan, rows=attrs.evolve(data, y=None))  # these errors are in-sample
        notes.append(
            "The model cannot be refitted and there is no calibration, so only label-free "
            "indicators run. Labelled rows that it never saw, given as calibration, would add "
            "indicators that learn from its errors, prediction intervals and certified gates."
        )
        warn(notes[-1])

    named = data if data.y is not None else plan.rows
    schema = attrs.evolve(
        schema, target_names=output_labels(named.target_names, plan.panel.shape(0)[1])
    )
    in_sample = plan.panel.read(data.X, data.sigma).raw if runner.scale == "in-sample" else None
    panel, reference = calibrate(
        plan.panel, schema, plan.rows, held_groups, plan.readings, plan.untouched, in_sample
    )
    parts = Parts(
        schema=schema,
        panel=panel,
        reference=reference,
        seen=Seen.of(*([] if blind else [data]), plan.rows[~plan.untouched]),
        background=_background(data.X, runner.seed),
        envelope=Envelope.fit(data.X, training.folds),
        explainers=tuple(
            one.plugin if one.options is None else one.spec for one in runner.explainers
        ),
        sigma_note=sigma_note,
        notes=(*notes, *left_out),
        seed=runner.seed,
        fit_seconds=dict(training.seconds),
        trained_here=not is_fitted(source),
    )
    return assemble(parts, runner.aggregator, runner.gate)


@attrs.frozen(eq=False)
class _Plan:
    """The final panel, and held-out readings of ``rows``."""

    panel: Panel
    rows: Dataset
    readings: Readings
    untouched: Array


def _cross_fit(training: Training) -> _Plan:
    """Each fold of the training rows is read by a model and indicators fitted on the others."""
    data, folds = training.data, np.unique(training.folds).tolist()
    training.panels_planned = len(folds) + 1
    parts = [_read(training.panel(fold), data, training.folds == fold) for fold in folds]
    panel = training.panel()
    readings = Readings.gather(parts, panel.shape(len(data)))
    return _Plan(panel, data, readings, np.zeros(len(data), dtype=bool))


def _cross_fit_calibration(
    training: Training, rows: Dataset, groups: Array, gate: Gate, blind: bool
) -> _Plan:
    """The model cannot be refitted, so the indicators learn from the calibration rows in folds.

    A certified gate keeps half of the groups out of this.
    """
    kept = 0 if isinstance(gate, Coverage) else count(groups) // 2
    untouched = choose_groups(groups, kept, generator(training.seed, "untouched"))
    folds = np.full(len(rows), -1)
    folds[~untouched] = assign_folds(groups[~untouched], _FOLDS, generator(training.seed, "folds"))
    if count(groups[~untouched]) < _FEWEST_GROUPS:
        raise DataError(
            f"Learning from calibration rows takes at least {_FEWEST_GROUPS} groups of them, got "
            f"{count(groups[~untouched])}. Group by something finer, such as the sample."
        )
    if blind:
        training.data, training.groups = rows[~untouched], groups[~untouched]
        training.folds = folds[~untouched]
    training.panels_planned = count(folds[~untouched]) + 1
    coded, parts = attrs.evolve(rows, groups=groups), []
    for fold in np.unique(folds[~untouched]).tolist():
        panel = training.panel(fold if blind else None, coded[~untouched & (folds != fold)])
        parts.append(_read(panel, rows, folds == fold))
    panel = training.panel(None, coded[~untouched])
    if untouched.any():
        parts.append(_read(panel, rows, untouched))
    return _Plan(panel, rows, Readings.gather(parts, panel.shape(len(rows))), untouched)


def _read(panel: Panel, data: Dataset, rows: Array) -> tuple[Array, Readings]:
    chosen = data[rows]
    return rows, panel.read(chosen.X, chosen.sigma, details=True)


def _split(groups: Array, gate: Gate, seed: int) -> Array | None:
    """The rows to calibrate on, or None where they are too scarce to spare."""
    share = _CERTIFIED_SHARE
    if isinstance(gate, Coverage):
        if len(groups) < _PLENTY_OF_ROWS or count(groups) < _PLENTY_OF_GROUPS:
            return None
        share = _COVERAGE_SHARE
    held = min(max(round(share * count(groups)), 1), _MOST_CALIBRATION_GROUPS)
    return choose_groups(groups, held, generator(seed, "split"))


def _offered(
    source: Any, frozen: bool, data: Dataset, labelled: bool, blind: bool
) -> frozenset[str]:
    if not frozen:
        return capabilities(source) | {"refit", "labels", "errors"}
    offered = capabilities(source) - {"refit"}
    if labelled:
        offered |= {"errors"} if data.y is None else {"errors", "labels"}
    # Influence sums over the rows that the head was fitted on, and there are none.
    return offered - {"head"} if blind else offered


def _learn_from_errors(indicators: Mapping[str, Configured]) -> bool:
    return any("errors" in needs_of(indicator) for indicator in indicators.values())


def _align_spectra(schema: Schema, calibration: Dataset) -> Dataset:
    aligned = schema.align(attrs.evolve(calibration, y=None))
    return attrs.evolve(aligned, y=calibration.y, target_names=calibration.target_names)


def _default_sigma(data: Dataset) -> tuple[Array, str]:
    if data.sigma is None:
        return estimate_sigma(data.X)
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
