"""A drift alarm over a stream of verdicts, which needs no labels."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from spectracage import (
    Array,
    Cage,
    ConfigError,
    DataError,
    Routine,
    StoreError,
    Verdict,
    read_archive,
    write_archive,
)
from spectracage.engine import PathLike, as_seed, fingerprints

_FORMAT_VERSION = 3
#: The keys of a monitor's file, beside ``groups`` and ``moved``, and the attributes they hold.
_KEYS = {key: key for key in ("false_alarm", "samples", "alarm_at")} | {
    key: f"_{key}"
    for key in ("seed", "counts", "bets", "waiting", "cage", "usual", "recent", "ranked")
}
_BINS = 8192  # the history is a histogram, so that it never grows
_POWERS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # each bets ε·p^(ε − 1), from bold to timid
_RECENT_ROWS = 10
_MOVED = 0.15  # on the common risk scale


class DriftMonitor:
    """Raises an alarm when risks run higher than they used to.

    This is a conformal test martingale. Each risk is ranked among all earlier ones, with ties
    broken at random, and bets are placed on high ranks. While the rows are exchangeable, the chance
    that the wealth *ever* reaches ``1 / false_alarm`` is at most ``false_alarm``. Some wealth is
    held back for every later starting time, so that a long quiet run does not drain it.

    Only the first row of each group counts. ``history`` holds earlier risks to rank against.

    The ranks use 8,192 fixed bins. The bet on a p-value is ε·p^(ε − 1), averaged over five ε and
    over all starting times. Half of the wealth is bet from the first row, and a share (1 + t /
    100)^(−½) of the rest waits for starts after sample t.

    ``samples`` counts the samples so far, and ``alarm_at`` says at which the alarm was raised.
    ``moved`` lists the indicators whose mean over about ten rows stands 0.15 above their usual
    level.

    Parameters
    ----------
    false_alarm : float
        The probability of ever raising an alarm while nothing has changed.
    seed : int
        The seed for breaking ties between risks.
    history : (n,), optional
        Earlier risks to rank against. ``Cage.monitor`` gives those of the held-out rows.
    """

    def __init__(
        self, false_alarm: float = 0.01, *, seed: int = 0, history: ArrayLike = ()
    ) -> None:
        if not isinstance(false_alarm, float) or not 0 < false_alarm < 1:
            raise ConfigError(f"false_alarm must be between 0 and 1, got {false_alarm!r}.")
        self.false_alarm = false_alarm
        #: How many independent rows or groups it has seen, and after how many it raised the alarm.
        self.samples = 0
        self.alarm_at: int | None = None
        #: The indicators whose risk had risen at the alarm, with how far, largest first.
        self.moved: dict[str, float] = {}
        self._seed = as_seed(seed)
        self._counts = np.bincount(_bin(np.asarray(history, dtype=float)), minlength=_BINS)
        # With a history, a stream can be foreign from its first row, so half is bet on that.
        self._waiting = 0.5 if self._counts.any() else 1.0
        self._bets = np.full(len(_POWERS), 1 - self._waiting)
        self._groups: set[int] = set()
        self._cage: list[Any] = []
        self._ranked: list[str] = []  # indicators to rank by, in place of the verdict's risk
        self._usual = self._recent = np.zeros(0)

    @property
    def alarm(self) -> bool:
        """Once raised it stays so. Start a new monitor after dealing with the cause."""
        return self.alarm_at is not None

    @property
    def evidence(self) -> float:
        """The martingale's wealth. It starts at 1, and the alarm is at ``1 / false_alarm``."""
        return float(self._bets.sum() / len(_POWERS) + self._waiting * _held_back(self.samples))

    def update(self, verdict: Verdict) -> bool:
        """Take the next verdicts into account.

        Parameters
        ----------
        verdict : Verdict
            From the cage that is being watched, with the spectra in their order of arrival.

        Returns
        -------
        bool
            Whether the alarm is raised, by these rows or earlier ones.
        """
        if not isinstance(verdict, Verdict):
            raise DataError(
                f"Expected a Verdict, got {type(verdict).__name__}. Pass cage.assess(X)."
            )
        self._require_same_cage(verdict)
        rows = self._first_of_new_groups(verdict)
        # A row that cannot be judged counts as the worst possible, on every indicator.
        risks = np.minimum([*verdict.indicator_risks.values()], 2).T
        risks[np.isnan(risks)] = 1
        places = _bin(_watched(verdict.risk, verdict.indicator_risks, self._ranked)).tolist()
        draws = self._draws
        for row in rows:
            self.samples += 1
            if not self.alarm:
                self._bet(places[row], 1 - draws.random(), risks[row])
        return self.alarm

    @cached_property
    def _draws(self) -> np.random.Generator:
        """One for each sample, so that a monitor that is saved and loaded breaks ties alike."""
        return np.random.Generator(np.random.PCG64(self._seed).advance(self.samples))

    def _bet(self, place: int, tie: float, risks: Array) -> None:
        self._counts[place] += 1
        higher, equal = int(self._counts[place + 1 :].sum()), int(self._counts[place])
        p = (higher + tie * equal) / (higher + int(self._counts[: place + 1].sum()))
        fresh = self._waiting * (_held_back(self.samples - 1) - _held_back(self.samples))
        self._bets = (self._bets + fresh) * _POWERS * p ** (_POWERS - 1)
        self._recent = self._recent + (risks - self._recent) / min(self.samples, _RECENT_ROWS)
        # The prior half stands for the calibration rows, whose mean risk that is.
        self._usual = self._usual + (risks - self._usual) / (self.samples + 5 * _RECENT_ROWS)
        if self.evidence >= 1 / self.false_alarm:
            self.alarm_at, rise = self.samples, self._recent - self._usual
            order = np.argsort(-rise)
            self.moved = {self._cage[1 + i]: float(rise[i]) for i in order if rise[i] > _MOVED}

    def _require_same_cage(self, verdict: Verdict) -> None:
        cage = [verdict.threshold, *verdict.indicator_risks]
        if not self._cage:
            self._cage = cage
            self._usual = self._recent = np.full(len(verdict.indicator_risks), 0.5)
        if cage != self._cage or not {*self._ranked} <= {*verdict.indicator_risks}:
            raise DataError(
                "This monitor has been watching another cage, whose risks are on another scale. "
                "Start a new monitor for this one."
            )

    def _first_of_new_groups(self, verdict: Verdict) -> list[int]:
        if verdict.groups is None:
            return list(range(len(verdict)))
        rows = []
        for row, key in enumerate(fingerprints(verdict.groups).tolist()):
            if key not in self._groups:
                self._groups.add(key)
                rows.append(row)
        return rows

    def save(self, path: PathLike) -> None:
        """Write the monitor to a file, so that it can go on after a restart.

        Parameters
        ----------
        path : path
            The file to write.
        """
        state = {key: getattr(self, name) for key, name in _KEYS.items()}
        state |= {"groups": np.array(sorted(self._groups), "<u8"), "moved": [*self.moved.items()]}
        write_archive(path, "monitor", _FORMAT_VERSION, state)

    @classmethod
    def load(cls, path: PathLike) -> DriftMonitor:
        """Open a saved monitor.

        Parameters
        ----------
        path : path
            A file that ``save`` wrote.

        Returns
        -------
        DriftMonitor
            It goes on from where it was saved.
        """
        state, monitor = read_archive(path, "monitor", _FORMAT_VERSION), cls()
        try:
            state |= {"waiting": 1.0} if state["format_version"] == 1 else {}
            state |= {"ranked": []} if state["format_version"] < 3 else {}
            vars(monitor).update({name: state[key] for key, name in _KEYS.items()})
            monitor._groups, monitor.moved = set(state["groups"].tolist()), dict(state["moved"])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StoreError(f"{path} does not hold a whole monitor: {error!r}.") from error
        return monitor

    def __str__(self) -> str:
        level = f"at a false-alarm probability of {self.false_alarm:g}"
        if not self.alarm:
            return f"No drift in {self.samples:,} samples, {level}."
        moved = f" Risen most: {', '.join(list(self.moved)[:5])}." if self.moved else ""
        return f"Drift alarm at sample {self.alarm_at:,} of {self.samples:,}, {level}.{moved}"

    def __repr__(self) -> str:
        return f"<DriftMonitor: {self}>"


def _held_back(samples: int) -> float:
    """The share of the wealth that waits for starting times after this many samples."""
    return float((1 + samples / 100) ** -0.5)


def _watched(risk: Array, indicator_risks: Mapping[str, Array], ranked: list[str]) -> Array:
    """The cubic mean of the ``ranked`` indicators, or with none of them the risk itself."""
    if not ranked:
        return risk
    cubes = np.clip([indicator_risks[label] for label in ranked], 0, 1e6) ** 3
    return np.where(np.isfinite(risk), np.cbrt(cubes.mean(axis=0)), np.inf)


def _bin(risk: Array) -> Array:
    squashed = np.arctan(risk) / np.pi + 0.5
    return np.asarray(np.minimum((squashed * _BINS).astype(int), _BINS - 1))


def monitor(cage: Cage, false_alarm: float) -> DriftMonitor:
    """A monitor whose history starts with one held-out row of each sample."""
    reference, rule = cage.parts.reference, cage.rule
    rows = rule.tested if rule.tested.any() else ~rule.tested
    _, first = np.unique(reference.groups[rows], return_index=True)
    # Routine raises a new row's risk for its expected error, which the held-out rows' risks lack.
    # Ranked against those, sound rows would look like drift.
    fused = [label for label, used in zip(rule.roles, rule.fused, strict=True) if used]
    ranked = fused if isinstance(cage.gate, Routine) else []
    scaled = dict(zip(rule.roles, rule.scaled(reference.raw).T, strict=True))
    history = _watched(rule.held_out_risk(reference), scaled, ranked)[rows][first]
    new = DriftMonitor(false_alarm, seed=cage.parts.seed, history=history)
    new._ranked = ranked
    return new
