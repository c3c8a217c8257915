"""What an indicator is given. Work that several need is done once, on demand."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import attrs
import numpy as np

from spectracage._base.errors import PluginError
from spectracage._contracts.adapt import capabilities, predict
from spectracage._contracts.protocols import Head, HeldOut, Model
from spectracage._data.dataset import Array
from spectracage._data.metrics import Metric
from spectracage.numerics import RidgeSystem

T = TypeVar("T")

#: Models trained without one fold each. Those of an exact head differ in the head alone.
Members = tuple[Model, ...] | tuple[Head, ...]


def has_exact_head(model: Any) -> bool:
    return "head" in capabilities(model) and model.head.exact


def _once(cache: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    if key not in cache:
        cache[key] = compute()
    result: T = cache[key]
    return result


@attrs.frozen(eq=False, repr=False)
class Batch:
    """Finite rows to be judged. Its arrays are shared between indicators: do not write to them.

    Attributes
    ----------
    X : (n, features)
    model
    """

    X: Array
    _sigma: Array
    model: Any
    _metric: Metric
    _members: Members = ()
    _cache: dict[Hashable, Any] = attrs.field(factory=dict, init=False)

    @property
    def sigma(self) -> Array:
        """``(n, features)``: a broadcast view where all rows have the same."""
        return np.broadcast_to(self._sigma, self.X.shape)

    @property
    def capabilities(self) -> frozenset[str]:
        """What the model offers."""
        return capabilities(self.model)

    @cached_property
    def prediction(self) -> Array:
        """``(n, outputs)``"""
        if has_exact_head(self.model):
            return _read_only(self.model.head.predict(self.head_features))
        return _read_only(predict(self.model, self.X))

    @cached_property
    def output_scale(self) -> Array:
        """What to divide a spread by, ``(n, outputs)`` and positive.

        It is the prediction under a relative metric, and else the targets' training spread.
        """
        return self._metric.output_scale(self.prediction)

    @cached_property
    def head_features(self) -> Array:
        """``(n, d)``. Needs ``head``."""
        return _read_only(self.model.head_features(self.X))

    @cached_property
    def activations(self) -> Array:
        """``(n, units)``. Needs ``activations``."""
        return _read_only(self.model.activations(self.X))

    @cached_property
    def member_predictions(self) -> Array:
        """``(members, n, outputs)``, from models trained without one fold each. Needs ``refit``."""
        if not self._members:
            raise PluginError('To use member_predictions, an indicator must need "refit".')
        return _read_only(np.stack([self._by(member) for member in self._members]))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for this batch, say for both ``risk`` and ``details``."""
        return _once(self._cache, key, compute)

    def _by(self, member: Model | Head) -> Array:
        if isinstance(member, Head):
            return member.predict(self.head_features)
        return predict(member, self.X)


@attrs.frozen(eq=False, repr=False, kw_only=True)
class FitContext:
    """The rows that the model was trained on. Its arrays are shared: do not write to them.

    Attributes
    ----------
    X : (n, features)
    y : (n, outputs), or None for an indicator that does not need ``labels``
    groups, folds : (n,) integer codes
        A fold holds whole groups.
    ids : (n,)
        The user's labels for the rows, or their positions in the user's data.
    sigma : (features,) or (n, features)
    axis : (features,) or None
    feature_names, target_names : tuples of str
    metric
        ``metric(y, prediction)`` is the error per row. It has ``name`` and ``pooling``.
    rng
        This indicator's own, so that no other changes its draws.
    """

    X: Array
    y: Any
    groups: Array
    folds: Array
    ids: Array
    sigma: Array
    axis: Array | None
    feature_names: tuple[str, ...]
    target_names: tuple[str, ...]
    model: Any
    metric: Metric
    rng: np.random.Generator
    _without_fold: Callable[[int], Model]
    _calibration: HeldOut | None = None
    _cache: dict[Hashable, Any] = attrs.field(factory=dict)

    @property
    def capabilities(self) -> frozenset[str]:
        """What the model offers."""
        return capabilities(self.model)

    @property
    def held_out(self) -> HeldOut:
        """Rows with honest errors to learn from. Needs ``errors``.

        They are the training rows, each predicted by the member that left it out, or
        calibration rows where the model cannot be refitted.
        """
        return self._calibration or self.once("held-out", self._out_of_fold)

    @property
    def head_system(self) -> RidgeSystem:
        """The head's features on the training rows, factorised. Needs ``head``."""
        return self.once("head", self._factorise)

    @property
    def head_residuals(self) -> Array:
        """Encoded targets less the head's output, ``(n, outputs)``. Needs ``head``, ``labels``."""
        head: Head = self.model.head
        return self.once(
            "residuals",
            lambda: head.encode(self.y) - self.head_system.apply(head.weights, head.intercept),
        )

    @property
    def members(self) -> Members:
        return self.once("members", self._fit_members)

    def batch(self, rows: Any = slice(None), *, members: bool = False) -> Batch:
        """Training rows as a batch. Take a few thousand at a time: a batch can be wide."""
        sigma = self.sigma[rows] if self.sigma.ndim == 2 else self.sigma
        return Batch(self.X[rows], sigma, self.model, self.metric, self.members if members else ())

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all indicators. It must not draw from ``rng``."""
        return _once(self._cache, key, compute)

    def _factorise(self) -> RidgeSystem:
        head = self.model.head
        damping = 0.0 if head.exact else 1e-6
        features = np.asarray(self.model.head_features(self.X), dtype=np.float64)
        return RidgeSystem(features, head.penalty, damping=damping, overwrite=True)

    def _fit_members(self) -> Members:
        folds = np.unique(self.folds)
        if not has_exact_head(self.model):
            return tuple(self._without_fold(int(fold)) for fold in folds)
        heads = []
        for fold in folds:
            rows = np.flatnonzero(self.folds == fold)
            weights, intercept = self.head_system.leave_out(rows, self.head_residuals)
            head = self.model.head
            heads.append(
                attrs.evolve(
                    head, weights=head.weights + weights, intercept=head.intercept + intercept
                )
            )
        return tuple(heads)

    def _out_of_fold(self) -> HeldOut:
        prediction = np.empty(self.y.shape)
        for fold, member in zip(np.unique(self.folds), self.members, strict=True):
            rows = np.flatnonzero(self.folds == fold)
            if isinstance(member, Head):
                encoded = self.head_system.apply(member.weights, member.intercept, rows)
                prediction[rows] = member.decode(encoded)
            else:
                prediction[rows] = predict(member, self.X[rows])
        return HeldOut(self.X, self.y, prediction, self.metric(self.y, prediction), self.groups)


def _read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view
