"""An ELM's output on many small moves of each row, with one pass through the first layer."""

from __future__ import annotations

import numpy as np
import spectracage as sc

_BLOCK_VALUES = 2**17


class CloudLayers:
    """The layers in float32, rescaled so that the hidden units are plain tanh."""

    def __init__(self, weights: sc.Array, bias: sc.Array, head: sc.Head) -> None:
        hidden, self.skip = np.split(head.weights, [len(bias)])
        self.first, self.bias, self.second = (
            (values / 2).astype(np.float32) for values in (weights, bias, hidden)
        )
        self.intercept = head.intercept + hidden.sum(axis=0) / 2

    def apply(self, inputs: sc.Array, sigma: sc.Array, steps: sc.Array) -> sc.Array:
        """The head's output at ``inputs + sigma * steps[k]``, as ``(k, n, outputs)``.

        ``sigma`` has one row for all, or one for each.
        """
        output = np.empty((len(steps), len(inputs), len(self.intercept)))
        shifts = (sigma * steps).astype(np.float32) @ self.first if len(sigma) == 1 else None
        size = max(1, _BLOCK_VALUES // len(self.bias))
        for start in range(0, len(inputs), size):
            rows = slice(start, start + size)
            centre = inputs[rows].astype(np.float32) @ self.first + self.bias
            linear = inputs[rows] @ self.skip + self.intercept
            for k, step in enumerate(steps):
                move = step * (sigma if shifts is not None else sigma[rows])
                shift = shifts[k] if shifts is not None else move.astype(np.float32) @ self.first
                output[k, rows] = np.tanh(centre + shift) @ self.second + linear + move @ self.skip
        return output
