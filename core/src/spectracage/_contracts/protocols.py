"""The contracts of indicators, aggregators, explainers and stages, and what they may read."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any, ClassVar, TypedDict

import attrs
import numpy as np

from spectracage._base import Array, ConfigError, Finding, suggest
from spectracage._contracts.context import Batch, FitContext, HeldOut
from spectracage._contracts.explanation import Explanation, Query
from spectracage._contracts.models import CAPABILITIES, Model, Need
from spectracage._data import Dataset
from spectracage._plugins import Component, Configured, State


class Role(StrEnum):
    """What the cage does with an indicator's risk.

    Attributes
    ----------
    ERROR
        It ranks the errors of ordinary spectra.
    NOVELTY
        It also tells foreign or faulty spectra, and far past its usual values it rejects alone.
    VETO
        A risk above zero rejects the row.
    FLAG
        It never rejects, and is there for its findings and details.
    """

    ERROR = "error"
    NOVELTY = "novelty"
    VETO = "veto"
    FLAG = "flag"


class Details(TypedDict, total=False):
    """The details that the cage understands. All but ``interval_level`` are ``(n, outputs)``.

    Where several indicators give intervals or an error variance, the verdict takes those of the
    first in the runner's list. Added variances are summed.

    Attributes
    ----------
    lower, upper, joint_lower, joint_upper
        The interval of each output on its own, and of all outputs at once.
    interval_level : (n,)
        The probability that an interval holds the truth.
    error_variance
        The squared error to expect.
    added_variance
        More of it, which also widens the intervals.
    fallback, fallback_error
        Another model's value, and its expected error. The verdict keeps them for sound spectra that
        are rejected, where that error is the smaller one.
    least, most
        What an output cannot pass, such as a prior's ends. No interval goes beyond them.
    """

    lower: Array
    upper: Array
    joint_lower: Array
    joint_upper: Array
    interval_level: Array
    error_variance: Array
    added_variance: Array
    fallback: Array
    fallback_error: Array
    least: Array
    most: Array


PER_OUTPUT = Details.__optional_keys__ - {"interval_level"}


class Indicator(Component):
    """One sign of an untrustworthy prediction. Entry point group ``spectracage.indicators``.

    Only ``fit`` and ``risk`` must be written. The verdict rests on ``risk`` and ``details``, and
    ``batch.once`` lets them share one pass over the rows with ``findings``.

    Attributes
    ----------
    role : Role
        ``Role.ERROR`` by default.
    meaning : str
        What a high risk says, as a clause for rejections: "the spectrum is rough".
    needs : collection of Need
        What it reads. A cage that cannot serve it is refused before any fitting.
    wants : collection of Need
        What it reads if ``context.capabilities`` has it.
    raw : bool
        Whether it gets the spectra as measured, and not after any preprocessing.
    quiet : bool
        Whether a preset leaves it out without a note where its needs are not met.
    ceiling : float
        A risk from which it is sure of a fault, and rejects alone. Held-out rows there stay off the
        risk scale, so that a few faulty ones do not make the next fault look ordinary. With a
        ceiling, it is also asked about rows that are rejected for absurd values.
    portable : bool
        Whether ``risk`` and ``details`` use only ``batch.xp``, and never branch on the data. The
        same lines then run on any array library, and can be recorded as a graph.
    """

    role: ClassVar[Role] = Role.ERROR
    meaning: ClassVar[str] = ""
    needs: ClassVar[Collection[str]] = frozenset()
    wants: ClassVar[Collection[str]] = frozenset()
    raw: ClassVar[bool] = False
    quiet: ClassVar[bool] = False
    ceiling: ClassVar[float] = np.inf
    portable: ClassVar[bool] = False

    @abstractmethod
    def fit(self, context: FitContext) -> State:
        """Learn from the training rows.

        Parameters
        ----------
        context : FitContext
            The rows, the model, and whatever else the indicator ``needs``.

        Returns
        -------
        State
            Arrays, numbers and strings, in mappings and lists. It is saved in the cage's file.
        """

    @abstractmethod
    def risk(self, state: State, batch: Batch) -> Array:
        """Measure how doubtful each row is.

        Parameters
        ----------
        state : State
            The fitted state.
        batch : Batch
            The rows to judge.

        Returns
        -------
        (n,)
            Higher is worse. A row's value must not depend on the other rows.
        """

    def details(self, state: State, batch: Batch) -> Mapping[str, Any]:
        """Report more about each row, for the verdict.

        Parameters
        ----------
        state : State
            The fitted state.
        batch : Batch
            The rows to judge.

        Returns
        -------
        mapping
            Any of ``Details``, and arrays of your own, each with a row for each row.
        """
        return {}

    def findings(self, state: State, batch: Batch) -> Mapping[int, Finding]:
        """Say in words what is wrong with some rows. This never changes a verdict.

        Parameters
        ----------
        state : State
            The fitted state.
        batch : Batch
            The rows to judge.

        Returns
        -------
        {row: Finding}
            Each becomes the reason if its row is rejected, and otherwise a flag.
        """
        return {}

    def projections(self, state: State) -> Iterable[Array]:
        """List the matrices that it gives to ``batch.project``, so that one product serves all.

        Parameters
        ----------
        state : State
            The fitted state.

        Returns
        -------
        iterable of (features, k)
            By default none.
        """
        return ()

    @property
    def rows_needed(self) -> int:
        """The fewest independent held-out samples that ``calibrate`` can work with."""
        return 0

    def calibrate(self, state: State, held_out: HeldOut) -> State:
        """Refine details and findings on labelled held-out rows, also of an earlier result.

        It must not change ``risk``, or those rows would no longer be held out from the risk scale.

        Parameters
        ----------
        state : State
            The fitted state, or the result of an earlier call.
        held_out : HeldOut
            The rows, with their targets and predictions.

        Returns
        -------
        State
            The refined state. By default the same one.
        """
        return state

    def set_alarm(self, state: State, risks: Array) -> State:
        """Refine details and findings as ``calibrate`` does, but with no need for labels.

        Parameters
        ----------
        state : State
            The fitted state.
        risks : (n,)
            The indicator's own risks for the held-out rows.

        Returns
        -------
        State
            The refined state. By default the same one.
        """
        return state

    def own_code(self) -> object:
        """Load the user's code that its state will hold, so that a slip shows before training.

        Returns
        -------
        object
            That code, or None if there is none.
        """
        return None


@attrs.frozen(eq=False)
class FusionContext:
    """Held-out rows to learn a fusion from.

    Attributes
    ----------
    risks : (n, indicators)
        On the common scale: a quantile, positive, and above 1 past the largest held-out value.
    error : (n,) or None
        None where there are no held-out labels.
    groups : (n,) int
        Each row's sample.
    roles : tuple of str
        The role of each indicator.
    pooling : "mean" or "rms"
        How errors are averaged over rows.
    """

    risks: Array
    error: Array | None
    groups: Array
    roles: tuple[str, ...]
    pooling: str = "mean"


class Aggregator(Component):
    """Fuses the indicators into one risk. Entry point group ``spectracage.aggregators``.

    Attributes
    ----------
    searched : bool
        Whether the default search over configurations tries it.
    portable : bool
        Whether ``fuse`` uses only the array API standard, as for an indicator.
    """

    searched: ClassVar[bool] = True
    portable: ClassVar[bool] = False

    def fit(self, context: FusionContext) -> State:
        """Learn from held-out rows. A fixed fusion has nothing to learn.

        Parameters
        ----------
        context : FusionContext
            The indicators' risks and the model's errors on the held-out rows.

        Returns
        -------
        State
            What ``fuse`` needs, as arrays, numbers and strings.
        """
        return {}

    @abstractmethod
    def fuse(self, state: State, risks: Array) -> Array:
        """Combine the indicators' risks into one for each row.

        Parameters
        ----------
        state : State
            What ``fit`` returned.
        risks : (n, indicators)
            The risks on the common scale.

        Returns
        -------
        (n,)
            The combined risk. It must never fall where an indicator rises.
        """


class Explainer(Component):
    """Says what a prediction rests on. Entry point group ``spectracage.explainers``.

    Attributes
    ----------
    needs : collection of Need
        The capabilities of the model that it uses, through ``capability``. It gets no others.
    wants : collection of Need
        Those that it uses if the model has them.
    """

    needs: ClassVar[Collection[str]] = frozenset()
    wants: ClassVar[Collection[str]] = frozenset()

    @abstractmethod
    def explain(self, model: Model, query: Query) -> Explanation:
        """Explain the model's output for one spectrum.

        Parameters
        ----------
        model : Model
            The model to probe.
        query : Query
            The spectrum, with its noise, axis and background.

        Returns
        -------
        Explanation
            With ``values`` of shape ``(features, outputs)``. The labels are filled in afterwards.
        """


class Stage(Component):
    """A step before the model, fitted anew in each fold. Group ``spectracage.preprocessors``.

    Attributes
    ----------
    supervised : bool
        Whether ``fit`` reads ``data.y``.
    portable : bool
        Whether ``apply`` uses only the array API standard, as for an indicator.
    """

    supervised: ClassVar[bool] = False
    portable: ClassVar[bool] = False

    def fit(self, data: Dataset) -> State:
        """Learn from the training rows. A step that treats each row alone has nothing to learn.

        Parameters
        ----------
        data : Dataset
            The training rows, as the steps before it leave them.

        Returns
        -------
        State
            What ``apply`` needs, as arrays, numbers and strings.
        """
        return {}

    @abstractmethod
    def apply(self, state: State, X: Array) -> Array:
        """Transform the rows.

        A stage after the model takes ``(state, X, prediction)``, and returns a new prediction.

        Parameters
        ----------
        state : State
            The fitted state.
        X : (n, features)
            The rows.

        Returns
        -------
        (n, new features)
            The new rows, with NaN in one that it cannot take.
        """

    def output_grid(self, state: State) -> Mapping[str, Any] | None:
        """Describe the columns of its output, if they differ from those of its input.

        Parameters
        ----------
        state : State
            The fitted state.

        Returns
        -------
        mapping or None
            The new ``axis``, ``blocks`` and ``feature_names``. None if the columns stay the same.
        """
        return None

    def sources(self, state: State) -> Array:
        """Say where each column of its output comes from, if the columns change.

        Parameters
        ----------
        state : State
            The fitted state.

        Returns
        -------
        (new features,) int
            The input column that each stands for, or -1 if none.
        """
        return np.array([-1])

    def tune(self, state: State, learner: Any) -> Any:
        """Adjust the model that is to be trained after this step.

        Parameters
        ----------
        state : State
            The fitted state.
        learner : Learner
            The unfitted model.

        Returns
        -------
        Learner
            The one to train. By default the same.
        """
        return learner

    def settled(self, state: State) -> Any:
        """Fix the choice of a step that chooses among recipes, so that all folds make the same one.

        Parameters
        ----------
        state : State
            The fitted state.

        Returns
        -------
        Stage
            The step for the folds. By default itself.
        """
        return self


_WORDS = {str(name): words for name, (*_, words) in CAPABILITIES.items()} | {
    Need.LABELS: "training targets, and a model that can be refitted or held-out rows",
    Need.ERRORS: "held-out errors, from a model that can be refitted or from held-out rows",
}


def reads(configured: Configured) -> frozenset[str]:
    return frozenset(configured.described.needs | configured.described.wants)


def in_words(needs: Iterable[str]) -> str:
    return " and ".join(_WORDS.get(need, f"the capability {need!r}") for need in sorted(needs))


def require_served(configured: Configured, offered: frozenset[str]) -> None:
    """A model may list capabilities of its own, so a name is known if it is core's or offered."""
    for name in reads(configured) - offered - set(_WORDS):
        raise ConfigError(f"{configured.name} needs the unknown {name!r}. {suggest(name, _WORDS)}")
    if missing := sorted(configured.described.needs - offered):
        raise ConfigError(
            f"The {configured.kind[:-1]} {configured.name!r} needs {in_words(missing)} "
            f"({', '.join(missing)}), and that is missing here. Supply it, or choose another."
        )
