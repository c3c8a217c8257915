"""A model between fitted steps."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np
from spectracage import (
    Array,
    DataError,
    Dataset,
    HasLatent,
    HasQuantiles,
    Model,
    Refittable,
    State,
    capabilities,
    capability,
)
from spectracage.engine import (
    Fitted,
    blaming_the_model,
    generator,
    has_steps,
    inputs_of,
    predict,
    regressor_of,
    taken_apart,
)
from spectracage.numerics import AnyArray, is_discrete


@attrs.frozen(eq=False, repr=False)
class Staged:
    """``before`` prepares the spectra for ``model``, and ``after`` corrects its prediction."""

    before: tuple[Fitted, ...]
    model: Model
    after: tuple[Fitted, ...] = ()

    @property
    def capabilities(self) -> frozenset[str]:
        own = capabilities(self.model) & {"quantiles", "refit", "sample-weights", "latent"}
        return own - {"latent"} | {"steps"} if self.before or has_steps(self.model) else own

    @property
    def regressor(self) -> Model:
        inner = regressor_of(self.model)
        return Staged((), inner, self.after) if self.after else inner

    def taken_apart(self) -> tuple[tuple[Fitted, ...], Model, tuple[Fitted, ...]]:
        before, bare, after = taken_apart(self.model)
        return (*self.before, *before), bare, (*after, *self.after)

    def inputs(self, X: Array) -> Array:
        for stage in self.before:
            X = _applied(stage, X)
        return inputs_of(self.model, X)

    def refit(self, X: Array, y: Array, rng: np.random.Generator, **weights: Array) -> Model:
        """The model anew, behind the same steps and with no correction."""
        for stage in self.before:
            X = _applied(stage, X)
        return Staged(self.before, capability(self.model, Refittable).refit(X, y, rng, **weights))

    def sources(self, features: int) -> Array:
        columns = np.arange(features)
        for stage in self.before:
            if stage.described.output_grid(stage.state) is not None:
                columns = _picked(columns, stage.described.sources(stage.state))
        inner = getattr(self.model, "sources", np.arange)
        return _picked(columns, inner(len(columns))) if (columns >= 0).all() else columns

    def predict(self, X: Array) -> Array:
        """NaN for a row that a step cannot take."""
        if not isinstance(X, np.ndarray):
            return self._from_inputs(self.inputs(X))
        gaps = np.isnan(X).sum(axis=1)
        masked = gaps if gaps.any() and "masked" in capabilities(self.taken_apart()[1]) else 0
        X = self.inputs(X)
        sound = ((~np.isfinite(X)).sum(axis=1) <= masked)[:, None]
        X = X if sound.all() else np.where(sound, X, np.nan_to_num(X[sound.argmax()]))
        return np.where(sound, self._from_inputs(X), np.nan)

    def _from_inputs(self, X: Array) -> Array:
        prediction = predict(regressor_of(self.model), X)
        for stage in self.after:
            prediction = stage.plugin.apply(stage.working, X, prediction)
        return prediction

    def quantiles(self, X: Array, levels: Array) -> Array:
        """The regressor's own, moved as far as the corrections move its prediction."""
        regressor, inputs = regressor_of(self.model), self.inputs(X)
        moved = self.predict(X) - predict(regressor, inputs) if self.after else 0
        return capability(regressor, HasQuantiles).quantiles(inputs, levels) + moved

    def latent(self) -> State | None:
        return capability(self.model, HasLatent).latent()

    def __repr__(self) -> str:
        before, after = ([one.configured.name for one in s] for s in (self.before, self.after))
        return " → ".join([*before, repr(self.model), *after])


def step_by_step(model: Model, X: Array) -> Iterator[tuple[str, Array]]:
    """What to call each step before the regressor, and the spectra after it."""
    before, bare, _ = taken_apart(model)
    for stage in before:
        X = _applied(stage, X)
        yield f"the step {stage.configured.name}", X
    yield "the model's preprocessing", inputs_of(bare, X)


def staged(before: tuple[Fitted, ...], model: Model, after: tuple[Fitted, ...] = ()) -> Model:
    """Put a model between fitted stages.

    Parameters
    ----------
    before : tuple
        The stages that change the spectra, in order.
    model : Model
        The fitted model.
    after : tuple, optional
        The stages that change its predictions, in order.

    Returns
    -------
    Model
        One model that runs them all, or ``model`` itself if there are no stages.
    """
    return Staged(before, model, after) if before or after else model


def through(step: Fitted | Model, data: Dataset) -> Dataset:
    """Training rows after one stage, or after all of a model's steps, on their new grid."""
    if isinstance(step, Staged):
        for stage in step.before:
            data = through(stage, data)
        return through(step.model, data)
    if isinstance(step, Fitted):
        X, grid = _applied(step, data.X), step.described.output_grid(step.state)
    elif has_steps(step):
        X, grid = inputs_of(step, data.X), None
    else:
        return data
    if (bad := (~np.isfinite(X)).sum(axis=1) > np.isnan(data.X).sum(axis=1)).any():
        name = step.configured.name if isinstance(step, Fitted) else "the model's preprocessing"
        row = bad.argmax() if data.ids is None else data.ids[bad.argmax()]
        raise DataError(
            f"{name} gives no finite values for {bad.sum():,} of the rows to fit on, such as row "
            f"{row}. Remove those rows, or that step."
        )
    if grid is None and X.shape == data.X.shape:
        return attrs.evolve(data, X=X, sigma=None, covariance=None)
    grid = {"axis_unit": data.axis_unit, "target_names": data.target_names, **(grid or {})}
    return Dataset(X, data.y, data.groups, ids=data.ids, weights=data.weights, **grid)


def sigma_after_steps(model: Model, X: Array, sigma: Array) -> Array:
    """The noise of the regressor's inputs, from adding a tenth of ``sigma`` to some of the rows."""
    X = X[:200]
    nudge = 0.1 * sigma * generator(0).normal(size=X.shape) * ~is_discrete(X)
    moved = np.nan_to_num(inputs_of(model, X + nudge) - inputs_of(model, X), posinf=0, neginf=0)
    return np.asarray(10 * np.sqrt(np.square(moved).mean(axis=0)))


def _picked(columns: Array, places: Array) -> Array:
    return np.where(places < 0, -1, columns.take(places, mode="clip"))


def _applied(stage: Fitted, X: Array) -> AnyArray:
    with np.errstate(all="ignore"), blaming_the_model(f"failed in {stage.configured.name}"):
        after = stage.plugin.apply(stage.working, X)
        return np.asarray(after, dtype=np.float64) if isinstance(X, np.ndarray) else after
