"""What a fitted blend computes.

The methods are pure functions of the state and the rows, written against the array API standard
with no branch on the data, so that they run on NumPy and torch and can be recorded as a graph.
All linear work is one product, ``Z = X @ projection``, which the caller may join with others.
All members are evaluated together, so a single row takes as few operations as one member would.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, namespace, row_means


@attrs.frozen(eq=False)
class Scores:
    """``X @ loadings / size - centre``: coordinates of spectra that may be normalised first.

    Attributes
    ----------
    loadings : (features, k)
    centre : (k,)
    size
        What a row is divided by: ``"one"``; its ``"spread"``, as in SNV; or the ``"length"`` of
        ``X @ size_loadings``.
    least_size
        Keeps a blank spectrum finite.
    """

    loadings: sc.Array
    centre: sc.Array
    size: str = "one"
    size_loadings: sc.Array | None = None
    least_size: float = 0.0

    @cached_property
    def projection(self) -> sc.Array:
        if self.size_loadings is None:
            return self.loadings
        return np.hstack([self.loadings, self.size_loadings])

    def sizes(self, X: AnyArray, Z: AnyArray) -> AnyArray:
        """``(n, 1)``, for a size other than one."""
        xp = namespace(Z)
        if self.size == "spread":
            means = row_means(X)  # xp.var would copy the rows
            squares = xp.abs(xp.vecdot(X, X) / X.shape[1] - means * means)[:, None]
        else:
            squares = _squares(Z[:, len(self.centre) :])
        return xp.sqrt(squares + self.least_size**2)

    def projected(self, X: AnyArray, Z: AnyArray) -> AnyArray:
        """``(n, k)``, given ``Z = X @ projection``."""
        scores = Z[:, : len(self.centre)]
        if self.size != "one":
            scores = scores / self.sizes(X, Z)
        return scores - like(self.centre, Z)

    def __call__(self, X: AnyArray) -> AnyArray:
        return self.projected(X, X @ like(self.projection, X))


@attrs.frozen(eq=False)
class Kernel:
    """``Σ weights[j] / (1 + ‖point − landmarks[j]‖²)``: Cauchy's kernel on landmarks.

    Attributes
    ----------
    landmarks : (..., landmarks, k)
    weights : (..., landmarks, outputs)
        With a leading axis they are several kernels, and take points ``(kernels, n, k)``.
    """

    landmarks: sc.Array
    weights: sc.Array

    @cached_property
    def _table(self) -> sc.Array:
        """``[point, ‖point‖², 1] @ table`` is one plus the squared distance to each landmark."""
        squares = _squares(self.landmarks)
        table = np.concat([-2 * self.landmarks, np.ones_like(squares), 1 + squares], axis=-1)
        return np.ascontiguousarray(table.mT)

    @cached_property
    def _pulls(self) -> sc.Array:
        """Twice each weight times its landmark, ``(..., landmarks, outputs · k)``."""
        pulls: sc.Array = 2 * self.weights[..., None] * self.landmarks[..., None, :]
        return pulls.reshape(*self.landmarks.shape[:-1], -1)

    def nearness(self, points: AnyArray) -> AnyArray:
        """``(..., n, landmarks)``"""
        xp, squares = namespace(points), _squares(points)
        padded = xp.concat([points, squares, xp.ones_like(squares)], axis=-1)
        nearness = padded @ like(self._table, points)
        nearness **= -1
        return nearness

    def __call__(self, points: AnyArray) -> AnyArray:
        return self.nearness(points) @ like(self.weights, points)

    def gradients(self, points: AnyArray, nearness: AnyArray | None = None) -> AnyArray:
        """By the points, ``(..., n, outputs, k)``. Give their ``nearness`` if you have it."""
        xp = namespace(points)
        slopes = xp.square(self.nearness(points) if nearness is None else nearness)
        shape = (*self.weights.shape[:-2], -1, self.weights.shape[-1], self.landmarks.shape[-1])
        gradients = xp.reshape(slopes @ like(self._pulls, points), shape)
        gradients -= (slopes @ like(2 * self.weights, points))[..., None] * points[..., None, :]
        return gradients


@attrs.frozen(eq=False)
class Member:
    """A regression on one view. Its first scores are its linear part, and the rest its kernel's."""

    scores: Scores
    intercept: sc.Array
    kernel: Kernel | None = None


class Shared(Protocol):
    """Rows whose products and results are computed once, as those of a ``Batch`` are."""

    @property
    def X(self) -> AnyArray: ...
    def project(self, matrix: sc.Array) -> AnyArray: ...
    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any: ...


class Workings(NamedTuple):
    """The members' ``opinions`` and the steps to them. Each is ``(members, n, ...)``."""

    sizes: AnyArray
    scores: AnyArray
    nearness: AnyArray
    opinions: AnyArray


class Stack:
    """Members as arrays with a leading axis, padded with zeros to one size.

    ``Z`` holds each member's scores, and from ``tail`` on what the sizes take: the row's mean, and
    the components of each length. A squared size is ``Z[:, tail:]² @ by_tail + ‖X‖² · by_row``.
    """

    def __init__(self, members: Sequence[Member]) -> None:
        views, outputs = [one.scores for one in members], len(members[0].intercept)
        straight = Kernel(np.zeros((1, 1)), np.zeros((1, outputs)))
        kernels = [one.kernel or straight for one in members]
        self.kernel = Kernel(
            _padded([one.landmarks for one in kernels]), _padded([one.weights for one in kernels])
        )
        width, features = outputs + self.kernel.landmarks.shape[2], len(views[0].loadings)
        self.intercepts = np.array([one.intercept for one in members])[:, None]
        self.centres = _padded([view.centre[None] for view in views], width)
        loadings = _padded([view.loadings for view in views], width)

        lengths = [view.projection[:, len(view.centre) :] for view in views]
        self.projection = np.hstack([*loadings, np.full((features, 1), 1 / features), *lengths])
        self.tail = len(members) * width
        is_spread = np.array([view.size == "spread" for view in views], dtype=float)
        owners = np.eye(len(members)).repeat([part.shape[1] for part in lengths], axis=0)
        self.by_tail, self.by_row = np.vstack([-is_spread, owners]), is_spread / features
        self._floors = np.array([(view.size == "one") + view.least_size**2 for view in views])

    def __call__(self, X: AnyArray, Z: AnyArray) -> Workings:
        xp, (members, _, outputs) = namespace(Z), self.intercepts.shape
        squares = xp.square(Z[:, self.tail :]) @ like(self.by_tail, Z)
        if self.by_row.any():
            squares = xp.abs(squares + _squares(X) * like(self.by_row, Z))
        sizes = xp.sqrt(squares + like(self._floors, Z)).T[:, :, None]
        scores = xp.reshape(Z[:, : self.tail], (-1, members, self.tail // members))
        scores = xp.permute_dims(scores, (1, 0, 2)) / sizes - like(self.centres, Z)
        nearness = self.kernel.nearness(scores[:, :, outputs:])
        linear = scores[:, :, :outputs] + like(self.intercepts, Z)
        return Workings(sizes, scores, nearness, linear + nearness @ like(self.kernel.weights, Z))


@attrs.frozen(eq=False)
class Blend:
    """A weighted mean of members.

    Attributes
    ----------
    shares : (members, outputs)
        Their weights in the prediction.
    votes : (members, outputs)
        Their weights in the disagreement. A member that errs more than the best still has a say.
    usual_disagreement : (outputs,)
        Its mean on left-out training rows.
    """

    members: tuple[Member, ...]
    shares: sc.Array
    votes: sc.Array
    usual_disagreement: sc.Array

    @cached_property
    def stack(self) -> Stack:
        return Stack(self.members)

    @property
    def projection(self) -> sc.Array:
        """``(features, k)``"""
        return self.stack.projection

    def workings(self, rows: Shared) -> Workings:
        """Computed once for the model and all the indicators that read them."""
        found: Workings = rows.once(self, lambda: self.stack(rows.X, rows.project(self.projection)))
        return found

    def mean(self, opinions: AnyArray) -> AnyArray:
        """The prediction, ``(n, outputs)``."""
        return weighted_sum(self.shares, opinions)

    def disagreement(self, opinions: AnyArray) -> AnyArray:
        """The members' mean square distance from the prediction, ``(n, outputs)``."""
        return weighted_sum(self.votes, (opinions - self.mean(opinions)) ** 2)

    def state(self) -> sc.State:
        """Plain values, from which ``restore`` rebuilds this."""
        return {**attrs.asdict(self), "members": [attrs.asdict(one) for one in self.members]}

    @classmethod
    def restore(cls, state: sc.State) -> Blend:
        members = tuple(
            Member(
                Scores(**one["scores"]), one["intercept"], one["kernel"] and Kernel(**one["kernel"])
            )
            for one in state["members"]
        )
        return cls(**{**state, "members": members})


def weighted_sum(weights: sc.Array, values: AnyArray) -> AnyArray:
    """Over the members, of ``(members, n, outputs)`` values with ``(members, outputs)`` weights."""
    return namespace(values).sum(like(weights[:, None], values) * values, axis=0)


def _squares(values: AnyArray) -> AnyArray:
    """Each row's sum of squares, ``(..., n, 1)``."""
    return namespace(values).vecdot(values, values)[..., None]


def _padded(tables: Sequence[sc.Array], width: int = 0) -> sc.Array:
    """The tables stacked, with zeros below and to the right of the smaller ones."""
    shape = np.max([(0, width), *(table.shape for table in tables)], axis=0)
    whole = np.zeros((len(tables), *shape))
    for place, table in zip(whole, tables, strict=True):
        place[: len(table), : table.shape[1]] = table
    return whole
