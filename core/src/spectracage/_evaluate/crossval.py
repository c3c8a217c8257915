"""Cross-validating a runner: every row is judged once, by a cage that never saw its group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from spectracage._assess.verdict import Verdict
from spectracage._base.errors import CertificationError, ConfigError, DataError
from spectracage._cage import Cage
from spectracage._contracts.adapt import adapt, capabilities, for_features, is_fitted
from spectracage._contracts.protocols import FusionContext, Model
from spectracage._data.dataset import Array, Dataset
from spectracage._data.metrics import Metric, MetricSpec, metric_name, require_measurable
from spectracage._data.schema import Schema, output_labels
from spectracage._data.splits import Seen, assign_folds, count, generator, group_codes
from spectracage._evaluate.evaluation import IN_DOMAIN, Cost, Domain, Evaluation
from spectracage._fit.calibration import require_dataset
from spectracage._fit.fitting import fit_cage
from spectracage._plugins.hooks import progress
from spectracage._plugins.parallel import parallel_map

if TYPE_CHECKING:
    from spectracage._runner import Runner


@attrs.frozen
class _Refits:
    """A fitted model as a learner, so that each fold trains its own."""

    model: Any

    @property
    def capabilities(self) -> frozenset[str]:
        return capabilities(self.model)

    def fit(self, X: Array, y: Array, rng: np.random.Generator) -> Any:
        return self.model.refit(X, y, rng)


@attrs.frozen(eq=False)
class _Job:
    runner: Runner
    frozen: bool
    training: Dataset | None
    sets: Mapping[str, Dataset]
    folds: Mapping[str, Array]
    metrics: Mapping[str, MetricSpec]


@attrs.frozen(eq=False)
class _Outcome:
    """What one fold's cage for one metric had to say."""

    verdicts: Mapping[str, Verdict]
    context: FusionContext
    roles: Mapping[str, str]
    fit_seconds: Mapping[str, float]
    notes: tuple[str, ...]


def cross_validate(
    runner: Runner,
    data: Dataset,
    shifted: Mapping[str, Dataset],
    folds: int,
    metrics: Sequence[MetricSpec],
    training: Dataset | None,
    workers: Any,
) -> Evaluation:
    sets = _aligned_sets(data, shifted, metrics)
    groups = group_codes(data)
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= count(groups):
        raise ConfigError(f"folds must be from 2 to the {count(groups)} groups, got {folds!r}.")
    source, notes = for_features(adapt(runner.model), data.X.shape[1], data.feature_names), []
    frozen = is_fitted(source) and (training is not None or "refit" not in capabilities(source))
    if training is not None and not frozen:
        raise ConfigError("training is for a fitted model. Leave it out: the folds train this one.")
    if training is not None:
        _require_unseen(sets[IN_DOMAIN], require_dataset(training, "training"))
    if frozen:
        notes.append(
            "The model is not refitted, so these figures hold only if it never saw the data."
        )
    elif is_fitted(source):
        source = _Refits(source)

    home = assign_folds(groups, folds, generator(runner.seed, "evaluate"))
    fold_of = {name: _shifted_folds(rows, data, home, runner.seed) for name, rows in sets.items()}
    named = {metric_name(metric): metric for metric in metrics}
    job = _Job(attrs.evolve(runner, model=source), frozen, training, sets, fold_of, named)
    outcomes = []
    for outcome in parallel_map(_run_fold, job, range(folds), workers):
        outcomes.append(outcome)
        progress("Cross-validating", len(outcomes), folds)

    first = [outcome[next(iter(named))] for outcome in outcomes]
    fitted = {name: Metric.fitted(metric, np.asarray(data.y)) for name, metric in named.items()}
    return Evaluation(
        runner=runner,
        domains={name: _domain(name, job, outcomes, fitted) for name in sets},
        pooling={name: metric.pooling for name, metric in fitted.items()},
        roles=first[0].roles,
        metrics=named,
        costs=_costs(first),
        notes=(*notes, *first[0].notes),
        contexts={name: [outcome[name].context for outcome in outcomes] for name in named},
    )


def _aligned_sets(
    data: Dataset, shifted: Mapping[str, Dataset], metrics: Sequence[MetricSpec]
) -> dict[str, Dataset]:
    if require_dataset(data, "data").y is None or data.y is None:
        raise DataError("Evaluating needs targets, and data has none.")
    if not isinstance(shifted, Mapping) or IN_DOMAIN in shifted:
        raise ConfigError(f"shifted must map names other than {IN_DOMAIN!r} to Datasets.")
    schema = Schema.of(data, output_labels(data.target_names, data.y.shape[1]))
    sets = {IN_DOMAIN: data}
    sets |= {name: schema.describe(schema.align(rows)) for name, rows in shifted.items()}
    for name, rows in sets.items():
        if not len(rows):
            raise DataError(f"The shifted set {name!r} has no rows.")
        for metric in metrics if rows.y is not None else ():
            require_measurable(metric, np.asarray(rows.y))
    return sets


def _require_unseen(data: Dataset, training: Dataset) -> None:
    spectra = Schema.of(training, ()).align(attrs.evolve(data, y=None))
    if (overlap := Seen.of(training).overlap(spectra)).any():
        raise DataError(
            f"{overlap.sum():,} of the {len(data):,} rows of data overlap the training data (the "
            f"first is row {overlap.argmax()}), and would flatter the model. Remove them."
        )


def _shifted_folds(rows: Dataset, data: Dataset, home: Array, seed: int) -> Array:
    """A group that is also in the data goes to the fold that holds it out; others go anywhere."""
    if rows is data:
        return home
    folds = assign_folds(group_codes(rows), count(home), generator(seed, "shifted"))
    for fold in range(count(home)):
        folds[Seen.of(data[home == fold]).overlap(rows)] = fold
    return folds


def _run_fold(job: _Job, fold: int) -> dict[str, _Outcome]:
    rest = job.sets[IN_DOMAIN][job.folds[IN_DOMAIN] != fold]
    data, calibration = (job.training, rest) if job.frozen else (rest, None)
    models: dict[Hashable, Model] = {}
    outcomes = {}
    for name, metric in job.metrics.items():
        refusals = []
        try:
            cage = fit_cage(attrs.evolve(job.runner, metric=metric), data, calibration, models)
        except CertificationError as error:
            if not isinstance(error.cage, Cage):
                raise
            cage, refusals = error.cage, [f"A fold's gate stayed shut. {error}"]
        judge, parts = cage._judge, cage._parts
        outcomes[name] = _Outcome(
            {key: cage.assess(rows[job.folds[key] == fold]) for key, rows in job.sets.items()},
            judge.fusion_context(parts.reference, parts.panel.metric.pooling),
            judge.roles,
            parts.fit_seconds,
            (*refusals, *cage.notes),
        )
    return outcomes


def _domain(
    name: str, job: _Job, outcomes: Sequence[Mapping[str, _Outcome]], metrics: Mapping[str, Metric]
) -> Domain:
    data, folds = job.sets[name], job.folds[name]
    home = np.argsort(np.argsort(folds, kind="stable"))  # from fold order back to the data's

    def pooled(metric: str, field: str) -> Any:
        parts = [getattr(outcome[metric].verdicts[name], field) for outcome in outcomes]
        if isinstance(parts[0], Mapping):
            return {key: np.concatenate([part[key] for part in parts])[home] for key in parts[0]}
        dtype = object if field == "reasons" else None
        return np.concatenate([np.asarray(part, dtype) for part in parts])[home]

    first = next(iter(metrics))
    prediction, errors = pooled(first, "prediction"), {}
    if data.y is not None:
        known = np.isfinite(data.y).all(axis=1) & np.isfinite(prediction).all(axis=1)
        for key, metric in metrics.items() if known.sum() > 1 else ():
            errors[key] = np.full(len(data), np.nan)
            errors[key][known] = metric(data.y[known], prediction[known])
    return Domain(
        data=data,
        folds=folds,
        groups=group_codes(data),
        prediction=prediction,
        reasons=tuple(pooled(first, "reasons")),
        indicator_values=pooled(first, "indicator_values"),
        error=errors,
        risk={key: pooled(key, "risk") for key in metrics},
        accepted={key: pooled(key, "accepted") for key in metrics},
        indicator_risks={key: pooled(key, "indicator_risks") for key in metrics},
    )


def _costs(outcomes: Sequence[_Outcome]) -> dict[str, Cost]:
    fit: Counter[str] = Counter()
    assess: Counter[str] = Counter()
    rows = 0
    for outcome in outcomes:
        fit.update(outcome.fit_seconds)
        for verdict in outcome.verdicts.values():
            assess.update(verdict.seconds)
            rows += len(verdict)
    return {name: Cost(fit[name] / len(outcomes), assess[name] / rows) for name in fit}
