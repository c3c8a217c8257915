"""Moving a spectrum window by window, in batches of bounded size."""

from __future__ import annotations

import attrs
import numpy as np
import spectracage as sc

from spectracage_perturb_c._windows import ANY_NUMBER, Windows, chunks

#: A job of fewer values is over before a progress bar could show.
_LONG_JOB = 20 * 2**20


@attrs.frozen(eq=False)
class Prober:
    """The response ``R_m(z) = f(x + z · centre_scale[m] · bin_scale · w_m) - f(x)``."""

    model: sc.Model
    x: sc.Array
    windows: Windows
    centre_scale: sc.Array
    bin_scale: sc.Array | None = None
    batch_rows: int = ANY_NUMBER

    def respond(
        self, steps: sc.Array, centres: sc.Array | None = None
    ) -> tuple[sc.Array, sc.Array]:
        """``f(x)``, ``(outputs,)``, and the responses, ``(centres, k, outputs)``.

        ``steps`` holds the values of z: ``(k,)`` for all centres alike, or ``(centres, k)``.
        Each curve is contiguous in memory, since NumPy is slow along a short last axis.
        """
        features = len(self.x)
        centres = np.arange(features) if centres is None else centres
        steps = np.broadcast_to(steps, (len(centres), steps.shape[-1]))
        moving = np.flatnonzero(self.centre_scale[centres])
        columns = chunks(steps.shape[1], features)
        most = self.batch_rows // steps.shape[1]
        parts = chunks(len(moving), steps.shape[1] * features, most) or [slice(0)]
        if len(parts) == len(columns) == 1 and len(moving) == len(centres):
            return self._batch(self._shapes(centres), steps)
        responses = None
        for done, part in enumerate(parts, 1):
            rows = moving[part]
            shapes = self._shapes(centres[rows])
            for column in columns:
                base, response = self._batch(shapes, steps[rows, column])
                if responses is None:
                    responses = blank_curves(len(centres), steps.shape[1], len(base))
                responses[rows, column] = response
            if steps.size * features >= _LONG_JOB:
                sc.progress("Probing", done, len(parts))
        assert responses is not None
        return base, responses

    def _shapes(self, centres: sc.Array) -> sc.Array:
        shapes = self.windows.at(centres)
        shapes *= self.centre_scale[centres, None]
        return shapes if self.bin_scale is None else shapes * self.bin_scale

    def _batch(self, shapes: sc.Array, steps: sc.Array) -> tuple[sc.Array, sc.Array]:
        # x travels in every batch, since a model's rounding may depend on the batch's size.
        probes = np.empty((steps.size + 1, len(self.x)))
        probes[0] = self.x
        # As the product [z, 1] @ [shape; x], each probe is written in a single pass.
        amounts = np.ones((*steps.shape, 2))
        amounts[..., 0] = steps
        parts = np.empty((len(shapes), 2, len(self.x)))
        parts[:, 0], parts[:, 1] = shapes, self.x
        np.matmul(amounts, parts, out=probes[1:].reshape(*steps.shape, len(self.x)))
        answers = self.model.predict(probes)
        responses = np.subtract(answers[1:], answers[0], order="F")
        return answers[0], responses.reshape(*steps.shape, answers.shape[1])


def blank_curves(centres: int, steps: int, outputs: int) -> sc.Array:
    """Zeros, ``(centres, steps, outputs)``, with each curve contiguous in memory."""
    copies = 4  # what the statistics of the responses take at their peak
    needed = 8.0 * copies * centres * steps * outputs
    sc.require_memory(needed, "Keeping the responses", "ask for fewer samples")
    return np.zeros((outputs, centres, steps)).transpose(1, 2, 0)
