"""The contracts. A plugin is frozen options; what it learns is a plain state that others hold.

Any plugin class may also declare ``citation``, a string that reports print.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import attrs
import numpy as np

from spectracage._data.dataset import Array

if TYPE_CHECKING:
    from spectracage._contracts.context import Batch, FitContext
    from spectracage._contracts.explanation import Explanation, Query

#: Names mapped to arrays, numbers, strings, None, and lists or mappings of these.
State = Mapping[str, Any]


class Model(Protocol):
    """A fitted model. ``predict`` is all that it needs; the protocols below add capabilities.

    A capability is offered by having its method. A wrapper, whose methods work for only some of
    what it wraps, lists the capabilities that hold in a ``capabilities`` attribute instead.

    A model or a learner may add ``for_features(count, names)``, and return itself made ready for
    arrays with those columns. ``names`` is None if they have none.
    """

    def predict(self, X: Array) -> Array:
        """Map ``(n, features)`` to ``(n, outputs)``, leaving ``X`` as it is."""


class Learner(Protocol):
    """A model that is not fitted yet. Entry point group ``spectracage.models``.

    It may add ``memory(rows, features, outputs)``, the peak bytes that guarding it will take.
    """

    @property
    def capabilities(self) -> frozenset[str]:
        """What its models will offer, so that a misfit is refused before any fitting."""

    def fit(self, X: Array, y: Array, rng: np.random.Generator) -> Model: ...


class Refittable(Protocol):
    """Capability ``refit``."""

    def refit(self, X: Array, y: Array, rng: np.random.Generator) -> Model:
        """A new model of the same kind, trained from scratch. This one stays as it is."""


class HasActivations(Protocol):
    """Capability ``activations``.

    Where they are linear, the model may add ``activation_map``: ``(W, b)`` with ``X @ W + b``.
    """

    def activations(self, X: Array) -> Array:
        """Hidden pre-activations, ``(n, units)``."""


class HasHead(Protocol):
    """Capability ``head``: the last step is linear in some features."""

    @property
    def head(self) -> Head: ...

    def head_features(self, X: Array) -> Array:
        """The ``(n, d)`` features that the head multiplies, as a new array."""


class HasDropout(Protocol):
    """Capability ``dropout``."""

    def sample(self, X: Array, passes: int, seed: int) -> Array:
        """Predictions ``(passes, n, outputs)``. In one pass, all rows get the same masks."""


class HasCloud(Protocol):
    """Capability ``cloud``: a faster way to predict many small moves of each row."""

    def predict_cloud(self, X: Array, sigma: Array, steps: Array) -> Array:
        """``predict(X + sigma * steps[k])`` for each ``k``, as ``(k, n, outputs)``.

        ``sigma`` is ``(features,)`` or ``(n, features)``; ``steps`` is ``(k, features)``.
        """


class Storable(Protocol):
    """Capability ``store``: the model travels inside a cage file."""

    def store(self) -> tuple[str, State]:
        """A model plugin's name, and the state from which its class's ``restore`` rebuilds this.

        ``restore(state)`` is a static method, and must never run code from the state.
        """


class HasWeights(Protocol):
    """Capability ``weights``: the model cannot travel, but its refits can, given the original."""

    def weights(self) -> State: ...

    def with_weights(self, weights: State) -> Model: ...


@attrs.frozen(eq=False)
class Head:
    """A linear head: ``encode(ŷ) = features @ weights + intercept``.

    Parameters
    ----------
    weights : (d, outputs)
    intercept : (outputs,)
    penalty
        The ridge penalty on the weights; the intercept has none.
    power
        Targets are encoded as ``sign(y) * abs(y) ** power``.
    exact
        Whether the features ignore the labels and the weights are the ridge solution. If so,
        leaving rows out has a closed form, and no fold needs a refit.
    """

    weights: Array
    intercept: Array
    penalty: float = 0.0
    power: float = 1.0
    exact: bool = False

    def encode(self, y: Array) -> Array:
        return _signed_power(y, self.power)

    def decode(self, z: Array) -> Array:
        return _signed_power(z, 1 / self.power)

    def predict(self, features: Array) -> Array:
        return self.decode(features @ self.weights + self.intercept)


def _signed_power(values: Array, power: float) -> Array:
    return values if power == 1 else np.copysign(np.abs(values) ** power, values)


@attrs.frozen(eq=False)
class HeldOut:
    """Labelled rows, with predictions from a model that never saw them or their groups.

    ``error`` is the metric per row, and ``groups`` holds integer codes. In ``calibrate``,
    ``details`` holds what the indicator's ``details`` gave for these rows before calibration.
    """

    X: Array
    y: Array
    prediction: Array
    error: Array
    groups: Array
    details: Mapping[str, Array] = attrs.field(factory=dict)


class Indicator(Protocol):
    """One sign of an untrustworthy prediction. Entry point group ``spectracage.indicators``.

    All of these are optional:

    ``role``
        ``"error"`` (the default), ``"novelty"``, or ``"veto"``: a risk above zero rejects the row.
    ``needs``
        Capabilities of the model, ``"labels"`` for ``context.y``, ``"errors"`` for
        ``context.held_out``. ``"refit"`` brings ``batch.member_predictions``.
    ``meaning``
        What a high risk says, as a clause for rejections: "the spectrum is rough".
    ``rows_needed``
        The fewest calibration rows that ``calibrate`` can work with.
    ``prepare(state) -> State``
        Adds working objects that are never saved. ``risk`` and ``details`` get its result.
    ``details(state, batch) -> {name: (n, ...) array}``
        More for the verdict. ``lower``, ``upper``, ``joint_lower`` and ``joint_upper`` are
        prediction intervals, ``(n, outputs)``.
    ``calibrate(state, held_out) -> State``
        Refines ``details`` on held-out rows, and may be called again on its own result. It must
        not change ``risk``, or those rows would no longer be held out from the risk scale.
    """

    api_version: ClassVar[int]

    def fit(self, context: FitContext) -> State: ...

    def risk(self, state: State, batch: Batch) -> Array:
        """One number per row, ``(n,)``, whatever else is in the batch. Higher is worse."""


@attrs.frozen(eq=False)
class FusionContext:
    """Held-out rows to learn a fusion from.

    Attributes
    ----------
    risks : (n, indicators)
        On the common scale: a quantile, positive, and above 1 past the largest held-out value.
    error : (n,) or None
        None where there are no held-out labels.
    groups : (n,) integer codes
    roles : the role of each indicator
    pooling : ``"mean"`` or ``"rms"``
    """

    risks: Array
    error: Array | None
    groups: Array
    roles: tuple[str, ...]
    pooling: str = "mean"


class Aggregator(Protocol):
    """Fuses the indicators into one risk. Entry point group ``spectracage.aggregators``."""

    api_version: ClassVar[int]

    def fit(self, context: FusionContext) -> State: ...

    def fuse(self, state: State, risks: Array) -> Array:
        """Map ``(n, indicators)`` to ``(n,)``, never falling where an indicator rises."""


class Explainer(Protocol):
    """Says what a prediction rests on. Entry point group ``spectracage.explainers``."""

    api_version: ClassVar[int]

    def explain(self, model: Model, query: Query) -> Explanation: ...
