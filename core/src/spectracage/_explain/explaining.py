"""Putting a question to an explainer."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from spectracage import _elsewhere
from spectracage._base import Array, ConfigError, DataError, PluginError
from spectracage._contracts import Explanation, Model, Query, capabilities, reads, require_served
from spectracage._contracts.adapting import as_model, for_features, has_steps
from spectracage._data import Dataset, Schema, as_dataset, as_seed, feature_labels, require_finite
from spectracage._explain.watching import WatchedModel
from spectracage._plugins import DEFAULT_EXPLAINER, Configured, State, configure, split_spec
from spectracage.numerics import PCA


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
    model : model or function
        A fitted estimator, a torch module or a function of ``(n, features)``.
    x : (features,) or (n, features)
        One spectrum, or many for a summary. It may be a pandas object or a ``Dataset``.
    explainer : str, mapping or instance
        The method, by default ``"perturb-c"``.
    sigma : float, (features,) or (n, features), optional
        The noise of ``x``. By default it is estimated from the background.
    axis : (features,), optional
        The wavelength of each feature.
    background : (rows, features), optional
        Spectra like those that the model was trained on.
    blocks : (features,), optional
        Labels, such as instruments. No window of an explainer spans two.
    check_probes : bool
        Count the probes that look like the background, as a cage always does.
    seed : int
        The seed of the explainer's random numbers.
    workers : int, Executor or Dask client
        The number of threads, or a pool of your own, for many spectra.
    **options
        The explainer's options.

    Returns
    -------
    Explanation
        Its ``values`` are ``(features, outputs)``, and ``plot()`` draws them.

    Examples
    --------
    >>> import numpy as np
    >>> import spectracage as sc
    >>> def model(X):
    ...     return 3 * X[:, 7]
    >>> explanation = sc.explain(model, np.ones(20), sigma=0.1)
    >>> int(explanation.values.argmax())  # the bin that matters most
    7
    """
    data = as_dataset(x)
    stated: dict[str, Any] = {"sigma": sigma, "axis": axis, "blocks": blocks}
    if given := {name: value for name, value in stated.items() if value is not None}:
        data = attrs.evolve(data, **given)
    reference = None
    if background is not None:
        data, reference = _with_background(data, as_dataset(background))
    subject = for_features(as_model(model), data.X.shape[1], data.feature_names)
    job = ExplanationJob(
        subject,
        configure_explainer(explainer, options),
        background=None if reference is None else background_rows(reference),
        output_names=data.target_names,
        seed=seed,
        domain=_elsewhere.domain_of(reference) if check_probes else None,
        # Listing an estimator's capabilities takes longer than a quick explanation does.
        bounded=getattr(subject, "regressor", None) is not subject and has_steps(subject),
    )
    return job.run(data, workers)


def background_rows(background: Dataset) -> Array:
    if not len(background):
        raise DataError("background has no rows.")
    require_finite(attrs.evolve(background, y=None, sigma=None), "background rows")
    return background.X


def _with_background(data: Dataset, reference: Dataset) -> tuple[Dataset, Dataset]:
    """Both on one grid, and x with whatever only the background says about that grid."""
    reference = attrs.evolve(reference, y=None) if reference.y is not None else reference
    if len(data) and data.feature_names is not None and reference.feature_names is not None:
        reference = Schema.of(data, ()).align(reference)
    if reference.X.shape[1] != data.X.shape[1]:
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
class ExplanationJob:
    """Everything that the explanations of several spectra share."""

    model: Model
    explainer: Configured
    background: Array | None = None
    output_names: tuple[str, ...] | None = None
    seed: int = attrs.field(default=0, converter=as_seed)
    of: str = "prediction"
    domain: State | None = None
    notes: tuple[str, ...] = ()
    bounded: bool = False
    filler: PCA | None = None

    def run(self, data: Dataset, workers: Any) -> Explanation:
        if not len(data):
            raise DataError("There is no spectrum to explain: x has no rows.")
        # Finding out what a network offers takes longer than a quick explanation does.
        is_asked = reads(self.explainer) or np.isnan(data.X).any()
        offered = capabilities(self.model) if is_asked else frozenset()
        require_served(self.explainer, offered)
        spectra = data if data.y is None else attrs.evolve(data, y=None)
        require_finite(spectra, "spectrum x", self.filler is not None or "masked" in offered)
        first = self.one(data[0] if len(data) > 1 else data, first=True)
        return first if len(data) == 1 else _elsewhere.explain_many(self, first, data, workers)

    def one(self, row: Dataset, first: bool = False) -> Explanation:
        x, model = row.X[0], self.model
        sigma = None if row.sigma is None else row.sigma.reshape(-1)
        if np.isnan(x).any():
            model, x, sigma = _elsewhere.with_masks(model, row, self.filler)
            require_served(self.explainer, frozenset())
        elif self.bounded:
            model = _elsewhere.Bounded(model, x)
        declared = reads(self.explainer)
        granted = declared and declared & capabilities(model)
        watched = WatchedModel(model, x, self.output_names, granted)
        labels = [*self.notes], watched.names, row.feature_names
        query = Query(x, sigma, row.axis, self.background, self.seed, row.blocks, self.of, *labels)
        if self.domain is not None and "ProbeTally" in dir(_elsewhere):
            watched.tally = _elsewhere.ProbeTally(_elsewhere.ProbeDomain(**self.domain), query)
        answer = self.explainer.plugin.explain(watched, query)
        expected = (len(getattr(answer, "bands", None) or x), len(watched.at_x()))
        if first and watched.rows:
            watched.require_steady()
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
            prediction=watched.at_x(),
            axis=row.axis,
            axis_unit=row.axis_unit,
            feature_names=feature_labels(row),
            output_names=watched.names(),
            model_rows=watched.rows,
            notes=(*query.notes, *answer.notes, *getattr(model, "probe_notes", ())),
        )
        return watched.tally.annotate(explanation) if watched.tally else explanation
