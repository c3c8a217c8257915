"""An ELM's output on many small moves of each row, with one pass through the first layer.

A move adds ``move @ weights`` to a row's pre-activations. That update involves only the features
that move, and rows with the same σ share it. The rest is tanh and the head, in float32, on tiles
that stay in the cache. Each row has matrix products of its own, whose shapes do not depend on the
batch, and so neither does their rounding.
"""

from __future__ import annotations

import numpy as np
import spectracage as sc

_TILE_UNITS = 256
_TILE_VALUES = 2**17


class CloudLayers:
    """An ELM's layers, rescaled so that the hidden units are plain tanh, and cut into tiles."""

    def __init__(self, weights: sc.Array, bias: sc.Array, head: sc.Head) -> None:
        hidden, self._skip = np.split(head.weights, [len(bias)])
        self._intercept = head.intercept + hidden.sum(axis=0) / 2
        self._tiles = [slice(at, at + _TILE_UNITS) for at in range(0, len(bias), _TILE_UNITS)]
        self._first = [(weights[:, tile] / 2).astype(np.float32) for tile in self._tiles]
        self._second = [(hidden[tile] / 2).astype(np.float32) for tile in self._tiles]
        self._last_shared: tuple[sc.Array, list[sc.Array]] = (np.empty(0), [])

    def apply(
        self, inputs: sc.Array, activations: sc.Array, sigma: sc.Array, steps: sc.Array
    ) -> sc.Array:
        """The head's output at ``inputs + sigma * steps[k]``, as ``(n, k, outputs)``.

        ``inputs`` and ``sigma`` are standardised, and ``(n, features)``. ``activations`` are the
        pre-activations at ``inputs``.
        """
        moving = np.flatnonzero(sigma.any(axis=0) & steps.any(axis=0))
        is_shared = bool((sigma == sigma[0]).all())
        if is_shared:
            shifts = self._shared_shifts(sigma[0] * steps, moving)
            sigma = sigma[:1]
        else:
            first = [tile[moving] for tile in self._first]
        centres = np.multiply(activations[:, None], 0.5, dtype=np.float32)
        output = np.repeat((inputs @ self._skip + self._intercept)[:, None], len(steps), axis=1)
        size = max(1, _TILE_VALUES // (len(steps) * _TILE_UNITS))
        for start in range(0, len(inputs), size):
            rows = slice(start, start + size)
            moves = sigma[slice(None) if is_shared else rows, None, moving] * steps[:, moving]
            output[rows] += moves @ self._skip[moving]
            moves = moves.astype(np.float32, order="C")
            total = np.zeros(output[rows].shape, np.float32)
            for index, tile in enumerate(self._tiles):
                if is_shared:
                    hidden = shifts[index] + centres[rows, :, tile]
                else:
                    hidden = moves @ first[index]
                    hidden += centres[rows, :, tile]
                total += np.tanh(hidden, out=hidden) @ self._second[index]
            output[rows] += total
        return output

    def _shared_shifts(self, moves: sc.Array, moving: sc.Array) -> list[sc.Array]:
        """A cage asks with the same moves every time, and for one row they are most of the work."""
        known, shifts = self._last_shared
        if not np.array_equal(known, moves):
            narrow = moves[:, moving].astype(np.float32, order="C")
            shifts = [narrow @ tile[moving] for tile in self._first]
            self._last_shared = (moves, shifts)
        return shifts
