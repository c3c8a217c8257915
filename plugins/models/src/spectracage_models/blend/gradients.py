"""A blend's derivatives by the features. Like its predictions, they run on any array library."""

from __future__ import annotations

import numpy as np
import spectracage as sc
from spectracage.numerics import AnyArray, like, namespace

from spectracage_models.blend.scoring import Blend, Shared, Workings

_VALUES_AT_ONCE = 2**16  # of the kernels' gradients, which then stay in the cache


class Slopes:
    """The gradients times some ``(moves, features)``, by the chain rule through ``Z``.

    Without moves they are the gradients themselves. The result is ``(n, outputs, moves)``.
    """

    def __init__(self, blend: Blend, moves: sc.Array | None = None) -> None:
        stack, (members, outputs) = blend.stack, blend.shares.shape
        self._blend, self._moves = blend, moves
        of_Z = blend.projection.T if moves is None else blend.projection.T @ moves.T
        of_scores = of_Z[: stack.tail].reshape(members, -1, of_Z.shape[1])
        self._of_linear = (blend.shares[:, :, None] * of_scores[:, :outputs]).reshape(members, -1)
        self._of_points, self._of_tail = np.vstack([*of_scores[:, outputs:]]), of_Z[stack.tail :]

    def __call__(self, rows: Shared) -> AnyArray:
        return self.given(rows.X, rows.project(self._blend.projection), self._blend.workings(rows))

    def given(self, X: AnyArray, Z: AnyArray, found: Workings) -> AnyArray:
        step = max(_VALUES_AT_ONCE // (len(self._of_points) * self._blend.shares.shape[1]), 8)
        if not isinstance(X, np.ndarray) or len(X) <= step:
            return self._chain(X, Z, found)
        parts = (slice(start, start + step) for start in range(0, len(X), step))
        return np.concatenate(
            [self._chain(X[at], Z[at], Workings(*(one[:, at] for one in found))) for at in parts]
        )

    def _chain(self, X: AnyArray, Z: AnyArray, found: Workings) -> AnyArray:
        xp, stack, outputs = namespace(X), self._blend.stack, self._blend.shares.shape[1]
        by_points = stack.kernel.gradients(found.scores[:, :, outputs:], found.nearness)
        weights = like(self._blend.shares[:, None], X) / found.sizes
        # A larger size shrinks all of a member's uncentred scores alike.
        uncentred = found.scores + like(stack.centres, X)
        outward = uncentred[:, :, :outputs] + (by_points @ uncentred[:, :, outputs:, None])[..., 0]
        by_squares = xp.permute_dims(-weights * outward / found.sizes, (1, 2, 0))
        by_points *= weights[..., None]

        linear = (1 / found.sizes[:, :, 0].T) @ like(self._of_linear, X)
        total = xp.reshape(linear, (-1, outputs, self._of_tail.shape[1]))
        total += _times(xp.permute_dims(by_points, (1, 2, 0, 3)), self._of_points)
        total += _times(
            _times(by_squares, stack.by_tail.T) * Z[:, None, stack.tail :], self._of_tail
        )
        if stack.by_row.any():
            along = X if self._moves is None else X @ like(self._moves.T, X)
            total += _times(by_squares, stack.by_row[:, None]) * along[:, None, :]
        return total


def _times(slopes: AnyArray, matrix: sc.Array) -> AnyArray:
    """``(n, outputs, ...)`` times a matrix with a row for each of the rest, as one product."""
    xp = namespace(slopes)
    flat = xp.reshape(slopes, (-1, len(matrix))) @ like(matrix, slopes)
    return xp.reshape(flat, (-1, slopes.shape[1], matrix.shape[1]))
