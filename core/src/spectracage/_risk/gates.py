"""Gates turn the fused risk into accept or reject. A row at the threshold is accepted."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, ClassVar, Protocol, Self

import attrs
import numpy as np

from spectracage._base.arrays import Array
from spectracage._base.errors import CertificationError, ConfigError
from spectracage._data.metrics import Metric
from spectracage._risk.certify import Outcome, Sample, fewest_groups, learn_then_test
from spectracage.numerics import conformal_quantile, conformal_rows_needed

_CAP_IN_LIMITS = 5


def _between(low: float, high: float, expected: str) -> Any:
    def check(gate: object, field: attrs.Attribute[Any], value: Any) -> None:
        if not (isinstance(value, Real) and low < float(value) < high):
            raise ConfigError(
                f"{type(gate).__name__}'s {field.name} must be {expected}, got {value!r}."
            )

    return check


_share = _between(0, 1, "between 0 and 1, such as 0.9 for 90%")
_positive = _between(0, math.inf, "a positive number")


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


@attrs.frozen(repr=False)
class Certificate:
    """What a certified gate promises. ``str(certificate)`` is the sentence.

    ``samples`` counts the independent rows or groups of the test, ``coverage`` is the share of its
    rows that were accepted, and ``share_capped`` the share of those whose error passed ``cap``.
    """

    sentence: str
    confidence: float
    samples: int
    coverage: float
    cap: float | None = None
    share_capped: float | None = None

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Certificate: {self.sentence}>"


class Gate(Protocol):
    """Sets the threshold on the risk. Entry point group ``spectracage.gates``.

    One that ``certifies`` needs labelled rows that nothing was fitted on. Behind one that
    ``screens``, the risk is novelty alone.
    """

    name: ClassVar[str]
    certifies: ClassVar[bool]
    screens: ClassVar[bool]

    @property
    def share(self) -> float | None:
        """The share of ordinary rows that it aims to accept, if it has one."""

    @property
    def promise(self) -> str:
        """What it is for, as a sentence."""

    def margins(self, error: Array, pooling: str) -> Array:
        """By how much each error stays within what it certifies."""

    def samples_needed(self, pooling: str) -> int:
        """The fewest independent rows that it can be set on."""

    def open(
        self, design: Sample, test: Sample, metric: Metric
    ) -> tuple[float, Certificate | None]:
        """The threshold. ``test`` is empty unless it certifies."""


class _Quantile:
    __slots__ = ()
    api_version: ClassVar[int] = 1
    certifies: ClassVar[bool] = False
    share: Any

    def margins(self, error: Array, pooling: str) -> Array:
        return np.zeros(len(error))

    def samples_needed(self, pooling: str) -> int:
        return conformal_rows_needed(self.share)

    def open(self, design: Sample, test: Sample, metric: Metric) -> tuple[float, None]:
        return float(conformal_quantile(design.risk, self.share)), None


@attrs.frozen
class Coverage(_Quantile):
    """Accept this share of rows like the calibration rows. It needs no labels."""

    name: ClassVar[str] = "coverage"
    screens: ClassVar[bool] = False
    coverage: float = attrs.field(default=0.8, validator=_share)

    @property
    def share(self) -> float:
        return self.coverage

    @property
    def promise(self) -> str:
        return f"It accepts the {_percent(self.share)} of ordinary spectra with the least risk."


@attrs.frozen
class Screen(_Quantile):
    """Stop only faulty and foreign spectra, and ``false_alarm`` of the ordinary ones by mistake."""

    name: ClassVar[str] = "screen"
    screens: ClassVar[bool] = True
    false_alarm: float = attrs.field(default=0.02, validator=_share)

    @property
    def share(self) -> float:
        return 1 - self.false_alarm

    @property
    def promise(self) -> str:
        mistaken = _percent(self.false_alarm)
        return f"It stops faulty and foreign spectra, and about {mistaken} of ordinary ones."


class _Certified:
    """What ``MaxError`` and ``Tolerance`` share: a promise about a loss between 0 and 1."""

    __slots__ = ()
    api_version: ClassVar[int] = 1
    certifies: ClassVar[bool] = True
    screens: ClassVar[bool] = False
    share: ClassVar[None] = None
    promise: ClassVar[str] = "It accepts as many spectra as its certificate on their error allows."
    binary: ClassVar[bool]
    confidence: float

    def target(self, pooling: str) -> float:
        raise NotImplementedError

    def loss(self, error: Array, pooling: str) -> Array:
        raise NotImplementedError

    def loosened(self, factor: float) -> Self:
        raise NotImplementedError

    def margins(self, error: Array, pooling: str) -> Array:
        return self.target(pooling) - self.loss(error, pooling)

    def _certificate(self, test: Sample, accepted: Array, metric: Metric) -> Certificate:
        raise NotImplementedError

    def samples_needed(self, pooling: str) -> int:
        return fewest_groups(self.target(pooling), self.confidence)

    def open(self, design: Sample, test: Sample, metric: Metric) -> tuple[float, Certificate]:
        outcome = self._test(design, test, metric.pooling)
        if outcome.threshold is None:
            raise CertificationError(self._refusal(design, test, metric.pooling, outcome))
        return outcome.threshold, self._certificate(test, test.risk <= outcome.threshold, metric)

    def _test(self, design: Sample, test: Sample, pooling: str) -> Outcome:
        return learn_then_test(
            design,
            self.loss(design.error, pooling),
            test,
            self.loss(test.error, pooling),
            target=self.target(pooling),
            confidence=self.confidence,
            binary=self.binary,
        )

    def _refusal(self, design: Sample, test: Sample, pooling: str, outcome: Outcome) -> str:
        unit = "groups" if test.grouped else "rows"
        message = f"{self} cannot be certified from {test.group_count:,} independent {unit}."
        low, high = 0.0, 64.0  # powers of two, for a bisection on how much looser it must be
        if self.loosened(2**high)._test(design, test, pooling).threshold is not None:
            while high - low > 0.02:
                middle = (low + high) / 2
                failed = self.loosened(2**middle)._test(design, test, pooling).threshold is None
                low, high = (middle, high) if failed else (low, middle)
            message += f" The tightest that they allow is about {self.loosened(2**high)}."
        if outcome.groups_needed is None:
            return message + " More data will not help: even low-risk rows err by too much."
        return message + f" As it is, it would take about {outcome.groups_needed:,} such {unit}."

    def _sentence(self, promise: str, test: Sample) -> str:
        basis = f"{test.group_count:,} independent calibration rows, each counting equally"
        if test.grouped:
            basis = (
                f"{test.group_count:,} independent calibration groups ({len(test.risk):,} rows), "
                "each group counting equally"
            )
        return (
            f"With {_percent(self.confidence)} confidence, from {basis}, {promise}, provided that "
            "new spectra come from the same distribution as the calibration data: it does not "
            "hold under shift."
        )


def _rounded_up(value: float) -> float:
    step = 10.0 ** (math.floor(math.log10(value)) - 2)
    return float(f"{math.ceil(value / step) * step:.3g}")


@attrs.frozen
class MaxError(_Certified):
    """Certify that the pooled error of the accepted rows is at most ``limit``.

    No sample can bound a mean whose terms have no bound, so each row's error counts up to ``cap``:
    five times the limit unless you set it. The certificate names the cap.
    """

    name: ClassVar[str] = "max-error"
    binary: ClassVar[bool] = False
    limit: float = attrs.field(validator=_positive)
    confidence: float = attrs.field(default=0.9, validator=_share)
    cap: float | None = attrs.field(default=None, validator=attrs.validators.optional(_positive))

    def __attrs_post_init__(self) -> None:
        if self._cap <= self.limit:
            raise ConfigError(f"MaxError's cap must exceed its limit {self.limit}, got {self.cap}.")

    @property
    def _cap(self) -> float:
        return self.cap or _CAP_IN_LIMITS * self.limit

    def target(self, pooling: str) -> float:
        return float(self.loss(np.asarray(self.limit), pooling))

    def loss(self, error: Array, pooling: str) -> Array:
        return np.asarray(np.minimum(error / self._cap, 1) ** (2 if pooling == "rms" else 1))

    def loosened(self, factor: float) -> Self:
        cap = self.cap and _rounded_up(self.cap * factor)
        limit = _rounded_up(self.limit * factor)
        return attrs.evolve(self, limit=limit, cap=cap and max(cap, 1.01 * limit))

    def _certificate(self, test: Sample, accepted: Array, metric: Metric) -> Certificate:
        capped = float((test.error[accepted] > self._cap).mean())
        pooled = "root-mean-square" if metric.pooling == "rms" else "mean"
        promise = (
            f"the {pooled} {metric.name} of accepted rows is at most {self.limit:g} when each "
            f"row's error is capped at {self._cap:g} ({capped:.1%} of the accepted calibration "
            "rows were over the cap)"
        )
        sentence, coverage = self._sentence(promise, test), float(accepted.mean())
        return Certificate(sentence, self.confidence, test.group_count, coverage, self._cap, capped)


@attrs.frozen
class Tolerance(_Certified):
    """Certify that at most ``rate`` of the accepted rows have an error above ``error``."""

    name: ClassVar[str] = "tolerance"
    binary: ClassVar[bool] = True
    error: float = attrs.field(validator=_positive)
    rate: float = attrs.field(validator=_share)
    confidence: float = attrs.field(default=0.9, validator=_share)

    def target(self, pooling: str) -> float:
        return self.rate

    def loss(self, error: Array, pooling: str) -> Array:
        return np.asarray(error > self.error, dtype=float)

    def loosened(self, factor: float) -> Self:
        return attrs.evolve(self, error=_rounded_up(self.error * factor))

    def _certificate(self, test: Sample, accepted: Array, metric: Metric) -> Certificate:
        promise = (
            f"at most {_percent(self.rate)} of accepted rows have a {metric.name} above "
            f"{self.error:g}, with no cap on the errors"
        )
        sentence = self._sentence(promise, test)
        return Certificate(sentence, self.confidence, test.group_count, float(accepted.mean()))
