"""The guarded model, and what it makes of some rows. Each thing is computed once, on demand."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar, cast

import attrs
import numpy as np

from spectracage._base import Array, read_only
from spectracage._contracts.adapting import has_steps, inputs_of, predict, regressor_of
from spectracage._contracts.models import (
    HasActivations,
    HasHead,
    HasProjection,
    Head,
    Model,
    capabilities,
    capability,
)
from spectracage._data import Metric
from spectracage.numerics import PCA, AnyArray, like

T = TypeVar("T")
#: Models trained without one fold each. Those with a closed form differ in the head alone.
Members = tuple[Model | Head, ...]


@attrs.frozen(eq=False)
class GuardedModel:
    """``sigma`` serves rows that bring none, and ``input_sigma`` is what preprocessing makes of it.

    If the model takes NaN, ``filler`` fills masked bins for the indicators, which do not.
    """

    model: Model
    metric: Metric
    sigma: Array
    input_sigma: Array
    filler: PCA | None = None
    members: Members = ()

    @cached_property
    def regressor(self) -> Model:
        return regressor_of(self.model)

    @cached_property
    def has_steps(self) -> bool:
        return has_steps(self.model)

    @cached_property
    def has_closed_form(self) -> bool:
        """Whether the regressor ends in an exact ridge head, whose features its refits share."""
        regressor = self.regressor
        return "head" in capabilities(regressor) and capability(regressor, HasHead).head.exact

    @cached_property
    def projection(self) -> Array | None:
        offered = "projection" in capabilities(self.regressor)
        return capability(self.regressor, HasProjection).projection if offered else None


class Projections:
    """Matrices side by side, so that rows are multiplied by all of them in one product."""

    def __init__(self, matrices: Iterable[Array]) -> None:
        self._kept = [*matrices]  # which keeps their ids alive
        distinct = {matrix.tobytes(): matrix for matrix in self._kept}
        start, places = 0, {}
        for content, matrix in distinct.items():
            places[content] = slice(start, start := start + matrix.shape[1])
        self.columns = {id(matrix): places[matrix.tobytes()] for matrix in self._kept}
        self.joined = np.hstack([*distinct.values()] or [np.empty((0, 0))])


@attrs.frozen(eq=False)
class Rows:
    """Spectra as they were ``given``, with their noise if they have their own.

    ``projections`` are those of the preprocessed spectra and, under True, of the raw ones.
    """

    guarded: GuardedModel
    given: Array
    own_sigma: Array | None = None
    covariance: Array | None = None
    projections: Mapping[bool, Projections] = attrs.field(factory=dict)
    cache: dict[Hashable, Any] = attrs.field(factory=dict, init=False)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        return once(self.cache, key, compute)

    def project(self, matrix: Array, raw: bool = False) -> AnyArray:
        """Raw or preprocessed spectra times a matrix: cut from one product, if it was declared."""
        X, shared = self.raw if raw else self.inputs, self.projections.get(raw)
        if shared is None or id(matrix) not in shared.columns:
            return X @ like(matrix, X)
        product = self.once(id(shared), lambda: X @ like(shared.joined, X))
        return product[:, shared.columns[id(matrix)]]

    @cached_property
    def is_masked(self) -> bool:
        return self.guarded.filler is not None and bool(np.isnan(self.given).any())

    @cached_property
    def raw(self) -> Array:
        filler = self.guarded.filler
        return read_only(filler.filled(self.given) if filler and self.is_masked else self.given)

    @cached_property
    def inputs(self) -> Array:
        guarded = self.guarded
        return read_only(inputs_of(guarded.model, self.raw)) if guarded.has_steps else self.raw

    X = property(lambda self: self.inputs)

    @cached_property
    def sigma(self) -> Array:
        own, usual = self.own_sigma, self.guarded.sigma
        if own is None:
            return usual
        return np.where(np.isfinite(own), own, usual) if self.is_masked else own

    @cached_property
    def input_sigma(self) -> Array:
        guarded = self.guarded
        if not guarded.has_steps:
            return self.sigma
        size = np.linalg.norm(self.sigma, axis=-1, keepdims=True)
        return np.asarray(guarded.input_sigma * (size / (np.linalg.norm(guarded.sigma) or 1)))

    @cached_property
    def prediction(self) -> Array:
        guarded = self.guarded
        if self.is_masked:
            return read_only(predict(guarded.model, self.given))
        if guarded.has_closed_form:
            return read_only(self.predicted_by(capability(guarded.regressor, HasHead).head))
        if guarded.projection is not None:
            model = capability(guarded.regressor, HasProjection)
            if hasattr(model, "predict_shared"):
                return read_only(cast("Array", model.predict_shared(self)))
            return read_only(model.predict_projected(self.inputs, self.project(guarded.projection)))
        return read_only(predict(guarded.regressor, self.inputs))

    @cached_property
    def head_features(self) -> Array:
        return read_only(capability(self.guarded.regressor, HasHead).head_features(self.inputs))

    @cached_property
    def activations(self) -> Array:
        model = capability(self.guarded.regressor, HasActivations)
        return read_only(model.activations(self.inputs))

    @cached_property
    def member_predictions(self) -> Array:
        return read_only(np.stack([self.predicted_by(member) for member in self.guarded.members]))

    def predicted_by(self, one: Model | Head) -> Array:
        if isinstance(one, Head):
            return one.predict(self.head_features)
        return predict(one, self.given)


def once(cache: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    if key not in cache:
        cache[key] = compute()
    result: T = cache[key]
    return result
