"""Putting a question to an explainer, with the model's answers checked and counted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from spectracage._assess.domain import ProbeDomain, reach
from spectracage._base.errors import ConfigError, DataError, ModelError, PluginError
from spectracage._contracts.adapt import as_model, blaming_the_model, for_features, predict
from spectracage._contracts.explanation import Explanation, Query
from spectracage._contracts.protocols import Model
from spectracage._data.dataset import Array, Dataset, as_sigma, require_finite
from spectracage._data.schema import Schema, as_dataset, feature_labels, output_labels
from spectracage._data.splits import as_seed
from spectracage._plugins.config import Configured, configure, split_spec
from spectracage._plugins.hooks import progress
from spectracage._plugins.parallel import parallel_map
from spectracage._plugins.presets import DEFAULT_EXPLAINER
from spectracage.numerics import estimate_sigma


def explain(
    model: object,
    x: Any,
    explainer: object = DEFAULT_EXPLAINER,
    *,
    sigma: ArrayLike | None = None,
    axis: ArrayLike | None = None,
    background: Any = None,
    blocks: ArrayLike | None = None,
    check_probes: bool = False,
    seed: int = 0,
    workers: Any = 1,
    **options: Any,
) -> Explanation:
    """Explain a fitted model's prediction, with no cage.

    Parameters
    ----------
    model : an estimator, a torch module or a function of ``(n, features)``
    x : (features,), or (n, features) for a summary over many; arrays, pandas or a ``Dataset``
    explainer : a name, a mapping or an instance. ``options`` are passed to it.
    sigma : the noise of ``x``. Without it, it is estimated from the background.
    axis : (features,) wavelengths
    background : (n, features), spectra like those that the model was trained on
    blocks : (features,) labels, such as instruments, that no window may span
    check_probes : count the probes that look like the background, as a cage always does
    workers : threads, an Executor or a Dask client, for many spectra
    """
    data = as_dataset(x)
    stated: dict[str, Any] = {"sigma": sigma, "axis": axis, "blocks": blocks}
    if given := {name: value for name, value in stated.items() if value is not None}:
        data = attrs.evolve(data, **given)
    reference = None
    if background is not None:
        data, reference = _with_background(data, as_dataset(background))
    job = Job(
        for_features(as_model(model), data.X.shape[1], data.feature_names),
        configure_explainer(explainer, options),
        background=None if reference is None else reference.X,
        output_names=data.target_names,
        seed=seed,
        envelope=_envelope_of(reference) if check_probes else None,
    )
    return job.run(data, workers)


def _with_background(data: Dataset, reference: Dataset) -> tuple[Dataset, Dataset]:
    """Both on one grid, and x with whatever only the background says about that grid."""
    if reference.y is not None or reference.sigma is not None:
        reference = attrs.evolve(reference, y=None, sigma=None)
    require_finite(reference, "background")
    if len(data) and data.feature_names is not None and reference.feature_names is not None:
        reference = Schema.of(data, ()).align(reference)
    if reference.X.shape[1] != data.X.shape[1] or not len(reference):
        raise DataError(
            f"background must hold spectra of {data.X.shape[1]} features, like x, "
            f"got shape {reference.X.shape}."
        )
    ours, theirs = data.axis, reference.axis
    # An axis that was read from column names may be in other units, or only count channels.
    stated = reference.feature_names is None and ours is not None and theirs is not None
    if stated and not np.allclose(ours, theirs, 1e-6, 0, equal_nan=True):  # type: ignore[arg-type]
        raise DataError("The axis of x does not match the background's. Put them on one grid.")
    inherited = {
        name: getattr(reference, name)
        for name in ("axis", "axis_unit", "blocks", "feature_names")
        if getattr(data, name) is None and getattr(reference, name) is not None
    }
    return attrs.evolve(data, **inherited) if inherited else data, reference


def _envelope_of(reference: Dataset | None) -> ProbeDomain:
    if reference is None:
        raise DataError("check_probes needs background spectra to compare the probes with.")
    groups = np.arange(len(reference)) if reference.groups is None else reference.groups
    return ProbeDomain.fit(reference.X, np.unique(groups, return_inverse=True)[1] % 5)


def with_sigma(data: Dataset, sigma: ArrayLike | None) -> Dataset:
    return data if sigma is None else attrs.evolve(data, sigma=as_sigma(sigma, *data.X.shape))


def configure_explainer(explainer: object, options: Mapping[str, Any]) -> Configured:
    if not options:
        return configure("explainers", explainer)
    if not isinstance(explainer, str | Mapping):
        explainer = configure("explainers", explainer)
        if explainer.options is None:
            raise ConfigError(f"Set {', '.join(options)} on the explainer itself, or use its name.")
        explainer = explainer.spec
    name, given = split_spec("explainer", explainer)
    return configure("explainers", {"name": name, **given, **options})


@attrs.frozen(eq=False)
class Job:
    """Everything that the explanations of several spectra share."""

    model: Model
    explainer: Configured
    background: Array | None = None
    output_names: tuple[str, ...] | None = None
    seed: int = attrs.field(default=0, converter=as_seed)
    of: str = "prediction"
    envelope: ProbeDomain | None = None
    notes: tuple[str, ...] = ()

    def run(self, data: Dataset, workers: Any) -> Explanation:
        if not len(data):
            raise DataError("There is no spectrum to explain: x has no rows.")
        require_finite(attrs.evolve(data, y=None) if data.y is not None else data, "spectrum x")
        if len(data) == 1:
            return self.one(data)
        job, each = self, [self.one(data[0])]
        if data.sigma is None and each[0].sigma is not None and self.background is not None:
            sigma, how = estimate_sigma(self.background)  # once for the rest, since it is needed
            job, data = attrs.evolve(self, notes=(*self.notes, how)), with_sigma(data, sigma)
        rest = map(data.__getitem__, range(1, len(data)))
        for explanation in parallel_map(Job.one, job, rest, workers):
            each.append(explanation)
            progress("Explaining", len(each), len(data))
        return _summary(each, data)

    def one(self, row: Dataset) -> Explanation:
        x = row.X[0]
        sigma = None if row.sigma is None else row.sigma.reshape(-1)
        answers = _Answers(self.model, x, self.output_names)
        labels = [*self.notes], answers.names, row.feature_names
        query = Query(x, sigma, row.axis, self.background, self.seed, row.blocks, self.of, *labels)
        watched = _Watched(answers, query, self.envelope)
        answer = self.explainer.plugin.explain(watched, query)
        expected = (len(x), len(answers.at_x()))
        if not isinstance(answer, Explanation) or answer.values.shape != expected:
            got = answer.values.shape if isinstance(answer, Explanation) else type(answer).__name__
            raise PluginError(
                f"The explainer {self.explainer.name!r} must return an Explanation with values of "
                f"shape {expected}, got {got}."
            )
        explanation = attrs.evolve(
            answer,
            method=self.explainer.name,
            x=x,
            sigma=answer.sigma if sigma is None else sigma,
            prediction=answers.at_x(),
            axis=row.axis,
            axis_unit=row.axis_unit,
            feature_names=feature_labels(row),
            output_names=answers.names(),
            model_rows=watched.rows,
            notes=(*query.notes, *answer.notes),
        )
        return watched.annotate(explanation)


@attrs.define
class _Answers:
    """The model's answers, checked. A first batch that starts with x saves a call for x alone."""

    model: Model
    x: Array
    given_names: tuple[str, ...] | None
    _at_x: Array | None = None

    def at_x(self) -> Array:
        if self._at_x is None:
            self._at_x = _finite(self._ask(self.x[None]), near=False)[0]
        return self._at_x

    def names(self) -> tuple[str, ...]:
        outputs, names = len(self.at_x()), self.given_names
        return output_labels(names if len(names or ()) == outputs else None, outputs)

    def predict(self, X: Array) -> Array:
        starts_with_x = self._at_x is None and np.array_equal(X[:1], self.x[None])
        prediction = self._ask(X)
        # Outputs that grow with the batch, as a slip in broadcasting gives, show only on x alone.
        if starts_with_x and prediction.shape[1] < len(X):
            self._at_x = _finite(prediction[:1], near=False)[0].copy()
        if prediction.shape[1] != (outputs := len(self.at_x())):
            raise ModelError(
                f"The model returned {outputs} output(s) for x, but shape {prediction.shape} for "
                f"{len(X)} probes. It must return (rows, {outputs}) for a batch of any size."
            )
        return _finite(prediction, near=True)

    def _ask(self, X: Array) -> Array:
        with blaming_the_model(f"failed on spectra of {len(self.x)} features"):
            return predict(self.model, X)


@attrs.define
class _Watched:
    """The model as an explainer sees it."""

    model: Model
    query: Query
    envelope: ProbeDomain | None
    rows: int = 0
    inside: list[Array] = attrs.field(factory=list)
    magnitude: list[Array] = attrs.field(factory=list)

    def predict(self, X: Array) -> Array:
        X = np.asarray(X)
        self.rows += len(X)
        if self.envelope is not None:
            noisy = self.query.sigma > 0
            steps = np.abs(X - self.query.x)[:, noisy] / self.query.sigma[noisy]
            self.magnitude.append(steps.max(axis=1, initial=0))
            self.inside.append(self.envelope.holds(X))
        return self.model.predict(X)

    def annotate(self, explanation: Explanation) -> Explanation:
        if self.envelope is None or not self.inside:
            return explanation
        inside = np.concatenate(self.inside)
        share, up_to = float(inside.mean()), reach(inside, np.concatenate(self.magnitude))
        note = f"{share:.0%} of the {len(inside):,} probes stayed in distribution"
        if not self.envelope.holds(self.query.x[None])[0]:
            note += "; the spectrum itself is not in it."
        elif up_to > 0:
            note += f"; of those that move no feature by more than {up_to:.3g} σ, 95% or more did."
        else:
            note += "; even the smallest moves often left it."
        return attrs.evolve(
            explanation,
            in_distribution=share,
            in_distribution_up_to=up_to,
            notes=(*explanation.notes, note),
        )


def _finite(prediction: Array, *, near: bool) -> Array:
    if not np.isfinite(prediction).all():
        bad = int((~np.isfinite(prediction).all(axis=1)).sum())
        what = f"{bad} of {len(prediction)} probes near x" if near else "the spectrum x itself"
        raise ModelError(
            f"The model returned NaN or infinity for {what}. It must be finite wherever it is "
            "probed: check its input range, or use a smaller sigma."
        )
    return prediction


def _shared_notes(each: list[Explanation]) -> list[str]:
    counts = Counter(note for one in each for note in dict.fromkeys(one.notes))
    notes = [note for note, count in counts.items() if count == len(each)]
    if own := sum(not set(one.notes) <= set(notes) for one in each):
        notes.append(f"{own:,} of the {len(each):,} spectra have notes of their own, in `each`.")
    return notes


def _summary(each: list[Explanation], data: Dataset) -> Explanation:
    values = np.stack([one.values for one in each])
    shares = [one.in_distribution for one in each if one.in_distribution is not None]
    reaches = [one.in_distribution_up_to or 0.0 for one in each]
    label = f"mean absolute {each[0].info.get('label', 'value')}"
    return attrs.evolve(
        each[0],
        values=np.abs(values).mean(axis=0),
        kind="summary",
        arrays={"mean": values.mean(axis=0), "std": values.std(axis=0)},
        info={"label": label},
        notes=_shared_notes(each),
        x=data.X.mean(axis=0),
        prediction=None,
        model_rows=sum(one.model_rows for one in each),
        in_distribution=float(np.mean(shares)) if shares else None,
        in_distribution_up_to=float(np.median(reaches)) if shares else None,
        each=tuple(each),
    )
