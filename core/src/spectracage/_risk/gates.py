"""Gates turn the fused risk into accept or reject. A row at the threshold is accepted."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from spectracage._base import Array, ConfigError, DataError, finite_number
from spectracage._data import Metric
from spectracage._plugins import Component
from spectracage.numerics import conformal_quantile, conformal_rows_needed

#: On the common scale: past the largest held-out value by nearly the whole range of them.
CLEARLY_FOREIGN = 2.0


def is_share(gate: object, field: Any, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ConfigError(
            f"{type(gate).__name__}'s {field.name} must be between 0 and 1, such as 0.9 for 90%, "
            f"got {value!r}."
        )


def require_samples(who: str, needed: int, samples: int) -> None:
    if samples < needed:
        raise DataError(
            f"{who} needs at least {needed} held-out rows, and there are {samples} independent "
            "ones. Add samples, or choose another gate or indicator."
        )


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


if TYPE_CHECKING:
    from spectracage import Certificate


@attrs.frozen(eq=False)
class Sample:
    """Held-out rows. ``misses`` is each target's absolute error, and ``groups`` count from 0."""

    risk: Array
    error: Array
    groups: Array
    misses: Array | None = None

    @property
    def group_count(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def grouped(self) -> bool:
        return self.group_count < len(self.risk)


class Gate(Component):
    """Sets the threshold on the risk. Entry point group ``spectracage.gates``.

    By default it is the quantile of the held-out risks that accepts ``share`` of them.

    Attributes
    ----------
    name : str
    certifies : bool
        Whether it makes a promise about the error, from labelled rows that nothing was fitted on.
    screens : bool
        Whether the risk behind it is novelty alone.
    worst : float or None
        How many times the usual error a row's expected error may be, if that is limited.
    """

    name: ClassVar[str] = ""
    certifies: ClassVar[bool] = False
    screens: ClassVar[bool] = False
    worst: Any = None

    @property
    def share(self) -> float | None:
        """The share of ordinary rows that it aims to accept, if it has one."""
        return None

    @property
    def promise(self) -> str:
        """What it is for, as a sentence."""
        return ""

    def for_targets(self, names: Sequence[str], metric_is_named: bool) -> Self:
        """Tell the gate which targets its limits are for.

        Parameters
        ----------
        names : sequence of str
            The targets' names.
        metric_is_named : bool
            Whether the user chose a metric. If so, limits are on that metric.

        Returns
        -------
        Gate
            The gate to use. By default itself.
        """
        return self

    def samples_needed(self, pooling: str) -> int:
        """Say how many held-out samples it takes to set the gate.

        Parameters
        ----------
        pooling : "mean" or "rms"
            How the metric averages errors.

        Returns
        -------
        int
            The fewest independent rows or groups.
        """
        return conformal_rows_needed(self.share or 0)

    def require_rows(self, samples: int, pooling: str) -> None:
        """Refuse too few held-out samples, before anything is fitted.

        Parameters
        ----------
        samples : int
            The number of independent rows or groups that there will be.
        pooling : "mean" or "rms"
            How the metric averages errors.
        """
        require_samples(str(self), self.samples_needed(pooling), samples)

    def test_rows(self, groups: Array, untouched: Array, rng: np.random.Generator) -> Array:
        """Choose held-out rows to test on. They are kept from the risk scale and the fusion.

        Parameters
        ----------
        groups : (n,) int
            Each held-out row's sample.
        untouched : (n,) bool
            The rows that it may choose from.
        rng : numpy.random.Generator
            The source of any random numbers.

        Returns
        -------
        (n,) bool
            The chosen rows. By default none.
        """
        return np.zeros(len(groups), dtype=bool)

    def open(
        self, design: Sample, test: Sample, metric: Metric
    ) -> tuple[float, Certificate | None]:
        """Set the threshold.

        Parameters
        ----------
        design, test : Sample
            The held-out rows to choose it on, and those that ``test_rows`` kept apart. ``test`` is
            empty unless the gate certifies.
        metric : Metric
            The measure of a row's error.

        Returns
        -------
        threshold : float
            The highest risk to accept.
        certificate : Certificate or None
            The gate's promise, if it makes one.
        """
        return float(conformal_quantile(design.risk, self.share or 0)), None


@attrs.frozen
class Coverage(Gate):
    """A gate that accepts a set share of spectra like the held-out rows. It needs no labels.

    Parameters
    ----------
    coverage : float
        The share to accept, between 0 and 1.
    """

    name = "coverage"
    coverage: float = attrs.field(default=0.8, validator=is_share)

    @property
    def share(self) -> float:
        return self.coverage

    @property
    def promise(self) -> str:
        return f"It accepts the {percent(self.share)} of ordinary spectra with the least risk."


@attrs.frozen
class Screen(Gate):
    """A gate that stops only faulty and foreign spectra.

    Parameters
    ----------
    false_alarm : float
        The share of ordinary spectra that it may stop by mistake.
    """

    name = "screen"
    screens = True
    false_alarm: float = attrs.field(default=0.02, validator=is_share)

    @property
    def share(self) -> float:
        return 1 - self.false_alarm

    @property
    def promise(self) -> str:
        mistaken = percent(self.false_alarm)
        return f"It stops faulty and foreign spectra, and about {mistaken} of ordinary ones."


@attrs.frozen
class Routine(Gate):
    """Reject what is faulty, grossly foreign, or likely to err much more than usual.

    It has no quota, so on a good day it rejects nothing.

    Parameters
    ----------
    worst
        A row is rejected if its expected error is over this many times the held-out RMSE.
    """

    name = "routine"
    worst: float = attrs.field(default=2.0, validator=[finite_number, attrs.validators.gt(1)])

    @property
    def promise(self) -> str:
        values = f"values whose expected error is over {self.worst:g} times the usual one"
        return f"It rejects faulty or foreign spectra, and {values}."

    def open(self, design: Sample, test: Sample, metric: Metric) -> tuple[float, None]:
        # Far above ordinary risks, on any fusion's scale: the indicators' limits do the rejecting.
        return max(CLEARLY_FOREIGN, 3 * float(np.median(design.risk))), None
