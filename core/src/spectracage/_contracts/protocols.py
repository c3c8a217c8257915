"""The contracts. A plugin is frozen options; what it learns is a plain state that others hold.

Any plugin class may declare ``citation``, a string that reports print. One with a state may have:

``prepare(state) -> State``
    Adds working objects that are never saved. Its methods on rows get the result.
``notes(state) -> Iterable[Finding]``
    What the user should know after the fit.
``shareable(state) -> State``
    The state for a file: the same risks, and nothing about single training rows.
``holds_rows(state) -> bool``
    Whether training rows can be had from this state.
``state_version``, ``migrate(state, version) -> State``
    Raise the first, from 1, when the state changes. The second is called on an older one.
"""

from __future__ import annotations

from typing import ClassVar, Protocol

import attrs

from spectracage._base.arrays import Array
from spectracage._contracts.context import Batch, FitContext
from spectracage._contracts.explanation import Explanation, Query
from spectracage._contracts.models import Model
from spectracage._data.dataset import Dataset
from spectracage._plugins.config import State


class Indicator(Protocol):
    """One sign of an untrustworthy prediction. Entry point group ``spectracage.indicators``.

    All of these are optional:

    ``role``
        ``"error"`` (the default); ``"novelty"``; ``"veto"``, where a risk above zero rejects the
        row; or ``"flag"``, which never rejects, and is there for its findings and details.
    ``needs``, ``wants``
        All that it reads, and what it reads if ``capabilities`` has it: capabilities of the model,
        ``"labels"`` for ``context.y``, ``"errors"`` for ``context.held_out``.
    ``ceiling``
        A risk from which it is sure of a fault. Held-out rows there stay off the risk scale, so
        that a few faulty ones do not make the next fault look ordinary. It is also asked for
        its findings and details on rows that are rejected for absurd values.
    ``probe_risk(state, batch) -> (n,)``
        A cheaper stand-in for ``risk``, for the many probes of an explanation.
    ``quiet``
        If true, a preset leaves it out without a note where its needs are not met.
    ``raw``
        If true, it gets the spectra as measured. Otherwise it gets them after any preprocessing.
    ``meaning``
        What a high risk says, as a clause for rejections: "the spectrum is rough".
    ``rows_needed``
        The fewest independent calibration rows that ``calibrate`` can work with.
    ``findings(state, batch) -> {row: Finding}``
        The reason of a rejected row, or a flag on an accepted one.
    ``details(state, batch) -> {name: (n, ...) array}``
        More for the verdict. These are ``(n, outputs)``: ``lower``, ``upper``, ``joint_lower`` and
        ``joint_upper`` are intervals, at ``interval_level``, which is ``(n,)``;
        ``error_variance`` is the squared error to expect; ``added_variance`` adds to both.
    ``calibrate(state, held_out) -> State``, ``set_alarm(state, risks) -> State``
        Refine details and findings: on labelled held-out rows, and on its own risks for any
        held-out rows. Both may be called again on their result. They must not change ``risk``,
        or those rows would no longer be held out from the risk scale.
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
    """Fuses the indicators into one risk. Entry point group ``spectracage.aggregators``.

    Optional: ``searched``, false to stay out of the default search, and ``vetoes_novelty``.
    """

    api_version: ClassVar[int]

    def fit(self, context: FusionContext) -> State: ...

    def fuse(self, state: State, risks: Array) -> Array:
        """Map ``(n, indicators)`` to ``(n,)``, never falling where an indicator rises."""


class Explainer(Protocol):
    """Says what a prediction rests on. Entry point group ``spectracage.explainers``.

    It gets those of the model's capabilities that its ``needs`` and ``wants`` name.
    """

    api_version: ClassVar[int]

    def explain(self, model: Model, query: Query) -> Explanation: ...


class Stage(Protocol):
    """A step before the model, fitted anew in each fold. Group ``spectracage.preprocessors``.

    Optional: ``supervised``, true if it reads ``data.y``; ``output_grid(state)``, the ``axis``,
    ``blocks`` and ``feature_names`` of its output, if the columns change, and ``sources(state)``,
    the input column that each stands for; ``tune(state, learner)``, the unfitted model as it should
    be after this step; and, for one that chooses among recipes, ``settled(state)``: itself with
    that choice fixed, for the folds to use.
    """

    api_version: ClassVar[int]

    def fit(self, data: Dataset) -> State: ...

    def apply(self, state: State, X: Array) -> Array:
        """The new rows, with NaN in one that it cannot take.

        A stage after the model takes ``(state, X, prediction)``, and returns a new prediction.
        """
