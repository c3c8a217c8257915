"""The model as an explainer sees it, with its answers checked and counted."""

from typing import Any

import attrs
import numpy as np

from spectracage._base import Array, ModelError
from spectracage._contracts import CAPABILITIES, Model, blaming_the_model, predict
from spectracage._data import output_labels


@attrs.define
class WatchedModel:
    """Of the model's ``capabilities``, it has those that the explainer declared.

    A first batch that starts with x saves a call for x alone. ``tally`` is told of every probe.
    """

    _model: Model
    _x: Array
    _given_names: tuple[str, ...] | None
    capabilities: frozenset[str]
    tally: Any = None
    rows: int = 0
    _at_x: Array | None = None
    _response: Array | float = 0.0

    def at_x(self) -> Array:
        if self._at_x is None:
            self._at_x = _finite(self._ask(self._x[None]), near=False)[0]
        return self._at_x

    def names(self) -> tuple[str, ...]:
        outputs, names = len(self.at_x()), self._given_names
        return output_labels(names if len(names or ()) == outputs else None, outputs)

    def predict(self, X: Array) -> Array:
        self.rows += len(X := np.asarray(X))
        if self.tally:
            self.tally.add(X)
        starts_with_x = self._at_x is None and np.array_equal(X[:1], self._x[None])
        prediction = self._ask(X)
        # Outputs that grow with the batch, as a slip in broadcasting gives, show only on x alone.
        if starts_with_x and (len(X) == 1 or prediction.shape[1] < len(X)):
            self._at_x = _finite(prediction[:1], near=False)[0].copy()
        if prediction.shape[1] != (outputs := len(self.at_x())):
            raise ModelError(
                f"The model returned {outputs} output(s) for x, but shape {prediction.shape} for "
                f"{len(X)} probes. It must return (rows, {outputs}) for a batch of any size."
            )
        change = np.abs(np.asfortranarray(prediction) - self.at_x())  # quicker with few outputs
        self._response = np.fmax(self._response, change.max(0, initial=0))
        return _finite(prediction, near=True)

    def require_steady(self) -> None:
        """Slopes are differences, so any noise in the answers would pass for one."""
        noise = np.abs(self.at_x() - self._ask(self._x[None])[0])
        if (noise > 1e-3 * self._response + 1e-4 * np.abs(self.at_x()) + 1e-12).any():
            raise ModelError(
                f"The model answers x in two ways, {noise.max():.3g} apart, so its explanation "
                "would be noise. Make it draw the same random numbers for every row and call."
            )

    def _ask(self, X: Array) -> Array:
        what = f"failed on spectra of {len(self._x)} features"
        with np.errstate(all="ignore"), blaming_the_model(what):
            return predict(self._model, X)

    def __getattr__(self, member: str) -> Any:
        for name, (_, members, _) in CAPABILITIES.items():
            if member in members.split() and name not in self.capabilities:
                raise AttributeError(f'To use {member}, an explainer declares needs = {{"{name}"}}')
        if member.startswith("_") or not self.capabilities:
            raise AttributeError(member)
        return getattr(self._model, member)


def _finite(prediction: Array, *, near: bool) -> Array:
    if not np.isfinite(prediction).all():
        bad = int((~np.isfinite(prediction).all(axis=1)).sum())
        what = f"{bad} of {len(prediction)} probes near x" if near else "the spectrum x itself"
        raise ModelError(
            f"The model returned NaN or infinity for {what}. It must be finite wherever it is "
            "probed: check its input range, or use a smaller sigma."
        )
    return prediction
