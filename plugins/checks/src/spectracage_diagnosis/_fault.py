"""The contract of a fault."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np
from spectracage import Array, Component, State
from spectracage.numerics import AnyArray

from spectracage_diagnosis._ordinary import Fit, Look, Ordinary
from spectracage_diagnosis._response import Response


@attrs.frozen(eq=False)
class Mend:
    """One fault, as it would best explain each of ``n`` spectra.

    Attributes
    ----------
    change : (n, bins)
        What the fault added.
    evidence : (n,)
        Twice the log likelihood ratio, less a charge for what was fitted. Faults compete on it.
    fields : {name: (n,)}
        For the sentence. ``at`` is the place on the axis, if the fault has one.
    doubt : (n, count, bins) or None
        Independent errors of one standard deviation in ``change``.
    variance : (n, bins) or None
        The extra noise that was smoothed away, infinite in bins that were guessed. In a row, all
        that is not zero is equal.
    rival : (n, bins) or None
        Another change that might explain the row, as when either side of a jump may have moved. If
        it gives a very different prediction and is not clearly worse, the row is not mended.
    lead : (n,) or None
        How much more evidence ``change`` has than ``rival``.
    """

    change: Array
    evidence: Array
    fields: Mapping[str, Array] = attrs.field(factory=dict)
    doubt: Array | None = None
    variance: Array | None = None
    rival: Array | None = None
    lead: Array | None = None

    @classmethod
    def of(cls, fit: Fit, places: int = 1, **fields: Array) -> Mend:
        """Make a mend from fitted shapes.

        Parameters
        ----------
        fit : Fit
            From ``Look.fit``.
        places : int
            In how many places the shapes were looked for. More places weaken the evidence.
        **fields : (n,)
            Values for the finding, such as the fault's position.

        Returns
        -------
        Mend
            With the fit's change and doubt.
        """
        return cls(fit.change, fit.evidence - 2 * np.log(places), fields, fit.doubt)

    def or_better(self, other: Mend) -> Mend:
        """Take, row by row, whichever of two mends has more evidence.

        Parameters
        ----------
        other : Mend
            Another mend of the same fault and rows.

        Returns
        -------
        Mend
            The better of the two for each row.
        """
        wins = other.evidence > self.evidence

        def pick(ours: Any, theirs: Any) -> Any:
            return None if ours is None else np.where(wins, theirs.T, ours.T).T

        return Mend(
            pick(self.change, other.change),
            pick(self.evidence, other.evidence),
            {name: pick(values, other.fields[name]) for name, values in self.fields.items()},
            pick(self.doubt, other.doubt),
            pick(self.variance, other.variance),
            pick(self.rival, other.rival),
            pick(self.lead, other.lead),
        )

    def __getitem__(self, rows: Any) -> Mend:
        optional = (self.doubt, self.variance, self.rival, self.lead)
        return Mend(
            self.change[rows],
            self.evidence[rows],
            {name: values[rows] for name, values in self.fields.items()},
            *(None if part is None else part[rows] for part in optional),
        )


class Estimate(NamedTuple):
    """The part of ``rᵀΩr`` that a fault explains, and its squared effect beyond the leverage's."""

    explained: AnyArray
    effect: AnyArray | None = None


class Fault(Component):
    """Something that goes wrong with spectra. Entry point group ``spectracage.faults``.

    Only ``fit``, ``scan``, ``mend`` and ``cause`` must be written. A plain class with those and
    ``api_version`` works too. Of ``Component``'s other members, a fault uses ``citation`` alone.
    """

    #: The usual cause, as a noun.
    cause: ClassVar[str] = ""
    #: A template for what was found. It may use the mend's fields, ``{name}``, ``{place}`` (``at``
    #: with its unit), ``{unit}``, ``{size}`` (the largest change) and ``{times}`` (that, over the
    #: noise).
    says: ClassVar[str] = "{name} of up to {size:.3g}, {times:,.0f} times the noise"
    #: The share of ordinary spectra in which its scan may raise an alarm.
    false_alarm: ClassVar[float] = 0.0005
    #: Its scan can miss a large one, so it is tried on every spectrum that is still unexplained.
    elusive: ClassVar[bool] = False
    #: It changes the whole spectrum. A spectrum with two such faults is foreign.
    broad: ClassVar[bool] = False
    #: It can hide what another fault leaves, so a spectrum that needs both is foreign.
    solitary: ClassVar[bool] = False
    #: No change in a sample's composition looks like it. Other faults are mended only where a
    #: sound sample of unusual composition would not explain the spectrum.
    distinct: ClassVar[bool] = False
    #: A large one cannot be undone. The spectrum is then named after it, and is not foreign.
    lossy: ClassVar[bool] = False
    #: It rejects a spectrum even if the prediction hardly moves.
    severe: ClassVar[bool] = False
    #: The same, and it is never mended.
    fatal: ClassVar[bool] = False
    #: Whether it is judged without being mended: it has ``weigh``, and its ``scan``, ``drop`` and
    #: ``estimate`` use only ``look.xp`` and never branch on the data. No subclass inherits this.
    portable: ClassVar[bool] = False
    #: "sharp" or "smooth" if it has a ``drop``, by whether its scan is ``look.evidence`` of that or
    #: ``look.smooth_evidence``.
    profile: ClassVar[str] = ""
    #: The share of its drop that it can give to a smooth fault that is not there.
    echo: ClassVar[float] = 0.2

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.portable = vars(cls).get("portable", False)

    @abstractmethod
    def fit(self, ordinary: Ordinary, X: Array) -> State | None:
        """Learn what ``scan`` and ``mend`` need.

        Parameters
        ----------
        ordinary : Ordinary
            What sound spectra look like.
        X : (n, bins)
            The training spectra, on the bins of ``ordinary.grid``.

        Returns
        -------
        State or None
            None if such spectra cannot have the fault.
        """

    @abstractmethod
    def scan(self, state: State, look: Look) -> Array:
        """Look roughly for the fault. It runs on every row, so it must be quick.

        Parameters
        ----------
        state : State
            What ``fit`` returned.
        look : Look
            The spectra, compared with ordinary ones.

        Returns
        -------
        (n,)
            The evidence for the fault in each row. It is never negative.
        """

    @abstractmethod
    def mend(self, state: State, look: Look) -> Mend:
        """Estimate the fault, so that it can be taken off. It runs only on rows that raised an
        alarm.

        Parameters
        ----------
        state : State
            What ``fit`` returned.
        look : Look
            Those rows, compared with ordinary spectra.

        Returns
        -------
        Mend
            What the fault added to each row, and the evidence for it.
        """

    def example(
        self, state: State, ordinary: Ordinary, X: Array, size: float, rng: np.random.Generator
    ) -> Array | None:
        """Add the fault to spectra.

        The conformance check and the report's table of sensitivities use them.

        Parameters
        ----------
        state : State
            What ``fit`` returned.
        ordinary : Ordinary
            What sound spectra look like.
        X : (n, bins)
            Sound spectra.
        size : float
            How much of the fault to add, from 0 to 1.
        rng : numpy.random.Generator
            The source of any random numbers.

        Returns
        -------
        (n, bins) or None
            The faulty spectra. None, the default, means that the fault has no examples.
        """
        return None

    def amount(self, ordinary: Ordinary, size: float) -> str | None:
        """Say how large an example is, where the largest change in a bin does not show it.

        Parameters
        ----------
        ordinary : Ordinary
            What sound spectra look like.
        size : float
            As for ``example``.

        Returns
        -------
        str or None
            The amount with its unit. None, the default, leaves it to the largest change.
        """
        return None

    def drop(self, state: State, look: Look) -> AnyArray:
        """Measure how much closer to ordinary each row would be without the fault.

        Parameters
        ----------
        state : State
            The fault's fitted state.
        look : Look
            The spectra, compared with ordinary ones.

        Returns
        -------
        (n,)
            The fall in the squared distance ``rᵀΩr`` if the best-fitting shape were taken off.
        """
        raise NotImplementedError

    def weigh(self, state: State, response: Response) -> State:
        """More state for a portable fault, from how the model responds to it.

        ``leverage`` times the drop, or else the scan, is its squared effect in the model's usual
        errors. ``removed`` may say that the preprocessing takes the fault out. A fault that has an
        ``estimate`` also gives ``inner``, from ``response.inner_share``.

        Parameters
        ----------
        state : State
            What ``fit`` returned.
        response : Response
            Measures how the model's predictions move when spectra are changed.

        Returns
        -------
        State
            The entries to add to the state. By default any alarm counts as harmful.
        """
        return {"leverage": 1.0}  # so that any alarm is harmful

    def estimate(self, state: State, look: Look, size: AnyArray) -> Estimate | None:
        """Estimate how much of each row the fault would explain, and what it would do to the model.

        Parameters
        ----------
        state : State
            The fault's fitted state.
        look : Look
            The spectra, compared with ordinary ones.
        size : (n,)
            The result of ``drop``, or else of ``scan``.

        Returns
        -------
        Estimate or None
            None, the default, if the fault gives no estimate.
        """
        return None
