"""The indicator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc
from spectracage import Array
from spectracage.numerics import AnyArray, is_discrete, steady_rows

from spectracage_diagnosis._cases import Case, Clinic, stated_noise
from spectracage_diagnosis._doubt import understated
from spectracage_diagnosis._examiner import Examiner, with_faults
from spectracage_diagnosis._fault import Fault
from spectracage_diagnosis._grid import Grid
from spectracage_diagnosis._ignored import cropped_by, ignored_by, passed_by, predicted
from spectracage_diagnosis._learning import Densities
from spectracage_diagnosis._ordinary import Ordinary
from spectracage_diagnosis._response import Response
from spectracage_diagnosis._screen import HARMFUL, Screen
from spectracage_diagnosis._slight import SlightShift
from spectracage_diagnosis._wording import finding

ALREADY_NAMED = "already_named"
#: In the order in which they are tried: the quick and the certain first.
BUILT_IN = (
    *("dead", "clipped", "stuck", "spike", "offset", "step"),
    *("baseline", "gain", "blur", "shift", "noise"),
)
_COMMONEST = ("dead", "spike", "baseline", "shift")
_FEWEST_ROWS, _FEWEST_BINS = 8, 3
_FEWEST_IN_ALL = 20  # with fewer, the folds' alarms say little about the final fit's
_HELD_OUT, _HELD_OUT_IN_A_FOLD = 400, 120  # samples that are enough to set the alarms on
_MOST_NAMED = 0.025  # of the held-out rows


def _specs(given: Any) -> tuple[Any, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    return tuple(sc.configure("faults", spec).brief for spec in listed)


@attrs.frozen(kw_only=True)
class Diagnosis(sc.Indicator):
    """Names what is wrong with a raw spectrum, and rejects it if that moves the prediction.

    The risk is up to 1 for an ordinary spectrum, up to 1.5 for a fault that moves the prediction
    by less than the model's usual error, and over 2 for a harmful fault or a foreign spectrum.
    It rests on an estimate of each fault's effect. Rows that raise an alarm are named afterwards.

    Parameters
    ----------
    faults, also
        The faults to look for, and more of them: names, mappings with a name, or instances.
    rank
        The most components in the model of ordinary spectra.
    rows
        The most training rows to learn it from. Under 20 counts as 20.

    Notes
    -----
    Ordinary spectra are modelled as a Gaussian: a few principal components, plus a remainder in
    which each bin is regressed on the six before it. So time and memory are linear in the bins. The
    variances come from rows that were left out, the rank is at most a third of the samples, and
    Student's t allows for noise that differs between spectra. The Gaussian is three times as wide
    along the components that go with the prediction, so that an unusual amount of the analyte is
    not taken for a fault.

    One product with its precision gives each fault's likelihood ratio at every place. Each fault
    has an alarm level, from held-out rows. The risk comes from these alone, with no branch on the
    data. The faults that explain most of a spectrum's distance are taken to be there. The effect of
    each is estimated from the model's slopes and from trials of that fault, both made at fit. One
    fault can hide another, so any other counts too, as far as it fits in the distance that is left.
    A blur that has taken away most of the fine detail cannot be sized, and counts as harmful. A
    spectrum is foreign if its distance is far past the alarm, or stays near it once the best fault
    is allowed for.

    Names come afterwards, and never change a verdict. In a row with an alarm, each fault is fitted,
    the one with most evidence is taken off, and earlier ones are sized again, for up to six faults.

    Where the training spectra are themselves a little shifted, a harmful shift can look nearly
    ordinary. There, a row that is shifted by over twice the usual amount raises an alarm if, by the
    slopes, shifting it back would move its prediction more than it does for ordinary rows.

    A baseline has a ``degree`` of up to 5, and a shift covers up to 6% of the bins. A spectrum is
    ``dead`` at a twentieth of the faintest ordinary signal. It is ``foreign`` if it is still
    untypical whatever is taken off. It is also foreign if it needs two of baseline, shift, gain and
    blur, or noise beside another fault, or so many spikes that they trace a band. ``clipped``,
    ``dead`` and ``foreign`` always count as harmful. Noise that the row's own σ states is no fault.
    A row with absurd values keeps that code, and its fault is a flag. A row that is upside down has
    the fault ``units`` if it is not foreign once converted to or from absorbance.

    Without an axis, the features' order stands in for one. Among unrelated features only ``spike``
    and ``offset`` are named. A fault under ``also`` never gets a spectrum accepted that the
    built-in ones call harmful or foreign.

    A cage can be exported with any of the built-in faults, unless it was saved in file format 2.
    Fit such a cage again.
    """

    state_version = 3
    role = sc.Role.NOVELTY
    raw = True
    wants = (sc.Need.LABELS, sc.Need.STEPS)
    ceiling = HARMFUL
    meaning = "the spectrum looks faulty"
    _folds: ClassVar[int | None] = None  # the cage's own
    names_faults: ClassVar[bool] = True

    faults: tuple[Any, ...] = attrs.field(default=BUILT_IN, converter=_specs, hash=False)
    also: tuple[Any, ...] = attrs.field(default=(), converter=_specs, hash=False)
    rank: int = attrs.field(default=48, validator=attrs.validators.ge(1))
    rows: int = attrs.field(default=1500, validator=attrs.validators.ge(_FEWEST_ROWS))

    @property
    def portable(self) -> bool:  # type: ignore[override]
        return all(fault.portable for fault in self._plugins().values())

    def obstacle(self, state: sc.State) -> str | None:
        """Say why the risk cannot be exported.

        Parameters
        ----------
        state : State
            The fitted state.

        Returns
        -------
        str or None
            Why it needs NumPy, and the way round that. None if it does not.
        """
        if others := [name for name, one in self._plugins().items() if not one.portable]:
            return (
                f"its fault {others[0]!r} runs only on NumPy. Fit the cage again without that fault"
            )
        if state and not state["screened"]:
            return "it was saved by a release whose risk rests on naming. Fit the cage again"
        return None

    def fit(self, context: sc.FitContext) -> sc.State:
        every, rng = context.all_folds, np.random.default_rng(0)
        sample = steady_rows(every.X, most=max(self.rows, _FEWEST_IN_ALL))
        own = np.flatnonzero(np.isin(sample, every.places))
        chosen = np.searchsorted(every.places, sample[own])
        X, folds = context.X[chosen], context.folds[chosen]
        if self._folds:
            folds = np.unique(folds, return_inverse=True)[1] % self._folds
        varies, cropped = np.ptp(X, axis=0) > 0, np.zeros(X.shape[1], dtype=bool)
        discrete = is_discrete(X)
        if "steps" in context.capabilities:
            nudge = (X.std(axis=0) + 1e-9) * ~discrete
            cropped = cropped_by(sc.capability(context.model, sc.HasSteps), X[0], nudge) & ~discrete
        usable = varies & ~cropped & ~discrete
        grid = Grid.of(X, usable, context.axis, context.axis_unit, context.blocks)
        if context.all_rows < _FEWEST_IN_ALL or len(X) < _FEWEST_ROWS or len(grid) < _FEWEST_BINS:
            return {}
        if np.bincount(folds).max() > len(X) - _FEWEST_ROWS // 2:
            folds = np.arange(len(X)) % 4
        sigma = context.sigma if context.sigma.ndim == 1 else context.sigma[chosen]
        usual = grid.take(context.batch(slice(1)).usual_sigma)
        bins, ignored, faults = grid.take(X), ignored_by(context.model, X, grid), self._plugins()
        prediction = predicted(context.model, X)
        densities = every.once(
            ("diagnosis", self.rank, len(sample), grid.columns.tobytes(), grid.spectral, ignored),
            lambda: Densities(
                grid, grid.take(every.X[sample]), every.groups[sample], ignored, self.rank
            ),
        )
        # A fit without one of the folds only scores that fold. It never names or mends.
        is_final = len(context.X) >= context.all_rows
        enough = _HELD_OUT if is_final else _HELD_OUT_IN_A_FOLD
        whole, parts = densities.learn(own, prediction, folds, enough)
        error, passed = _usual_error(context, chosen, prediction), passed_by(context.model, X)
        response, built_in = Response.measure(context.model, whole, X, error, passed), None
        examiner = _weighed(_tuned(faults, whole, parts, bins, sigma, usual), response)
        if not self._has_default_faults():
            defaults = _tuned(_built_in(faults), whole, parts, bins, sigma, usual)
            built_in = _saved(_weighed(defaults, response))
        slight = SlightShift.fit(examiner, response, X)
        return {
            "ordinary": attrs.asdict(whole),
            **_saved(examiner),
            "built_in": built_in if built_in and built_in["faults"] else None,
            "slight": slight and attrs.asdict(slight),
            "clinic": {
                "error": error,
                "sigma": usual,
                "passed": passed,
                "understated": understated(context.model, X, parts, rng) if is_final else 1.0,
                "fixed": np.where(varies & ~cropped, np.nan, X.mean(axis=0)),
                "features": list(context.feature_names) if grid.unit is None else [],
                "targets": list(context.target_names),
            },
            "named_above": 1.0 if is_final else np.inf,
            "screened": True,
        }

    def migrate(self, state: sc.State, version: int) -> sc.State:
        """Earlier risks rest on naming, and on how it found runs of bins and sized some faults."""
        if not state:
            return state
        then: dict[str, sc.State] = {"stuck": {"each_run": True}, "clipped": {"each_run": True}}
        if version == 1:
            then |= {"offset": {"averaged": True}, "shift": {"most_lost": np.inf}}
            state = {**state, "built_in": None, "slight": None}

        def updated(saved: sc.State) -> sc.State:
            faults = [[name, {**own, **then.get(name, {})}] for name, own in saved["faults"]]
            return {**saved, "faults": faults}

        built_in = state["built_in"] and updated(state["built_in"])
        return {**updated(state), "built_in": built_in, "screened": False}

    def prepare(self, state: sc.State) -> sc.State:
        if not state:
            return state
        fields, faults = state["ordinary"], self._plugins()
        ordinary = Ordinary(**{**fields, "grid": Grid(**fields["grid"])})
        built_in, slight = state["built_in"], state["slight"]
        clinic = Clinic(
            _restored(state, ordinary, faults),
            **state["clinic"],
            slight=slight and SlightShift(**slight),
            built_in=built_in and _restored(built_in, ordinary, _built_in(faults)),
        )
        if state["screened"]:
            examiners = filter(None, [clinic.examiner, clinic.built_in])
            screens = [Screen(one, len(clinic.fixed)) for one in examiners]
            clinic = attrs.evolve(clinic, screens=screens)
        return {**state, "clinic": clinic, "obstacle": self.obstacle(state)}

    def projections(self, state: sc.State) -> list[Array]:
        return [screen.projection for screen in state["clinic"].screens] if state else []

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        if not state:
            return batch.xp.zeros_like(batch.X[:, 0])
        clinic: Clinic = state["clinic"]
        if state["obstacle"] is None:
            return clinic.risk(batch)
        if batch.xp is not np:
            raise sc.PluginError(f"The diagnosis is not portable: {state['obstacle']}.")
        if self.names_faults and not batch.probing:
            return _examined(clinic, batch)[0]
        scores = clinic.highest_scores(batch.X, batch.sigma)  # as if every fault were harmful
        return np.where(scores > 1, HARMFUL + np.log(np.maximum(scores, 1)), scores)

    def details(self, state: sc.State, batch: sc.Batch) -> Mapping[str, Array]:
        """Names come after scoring. Where the risk rests on them, they are handed on from here."""
        if not (state and state["obstacle"] and self.names_faults):
            return {}
        handed = np.full(len(batch.X), None)
        for row, answer in names_of(state, batch).items():
            handed[row] = answer
        return {ALREADY_NAMED: handed}

    def set_alarm(self, state: sc.State, risks: Array) -> sc.State:
        """Fewer harmless faults are named if held-out rows show too many.

        Harmful ones always are, unless they are so common that they must be ordinary here.
        """
        level = float(np.quantile(risks, 1 - _MOST_NAMED, method="lower"))
        most = np.inf if np.mean(risks >= HARMFUL) > 0.1 else HARMFUL - 1e-9
        return state and {**state, "named_above": float(np.clip(level, 1, most))}

    def notes(self, state: sc.State) -> list[sc.Finding]:
        template = "No faults are looked for: that takes {rows} rows, and {bins} bins that vary."
        idle = sc.Finding.of("no-diagnosis", template, rows=_FEWEST_IN_ALL, bins=_FEWEST_BINS)
        return [] if state else [idle]

    @cached_property
    def _configured(self) -> dict[str, sc.Configured]:
        """Those of ``also`` come first, and replace any of the same name."""
        configured: dict[str, sc.Configured] = {}
        for spec in (*self.also, *self.faults):
            fault = sc.configure("faults", spec)
            configured.setdefault(fault.name, fault)
        return configured

    def _plugins(self) -> dict[str, Fault]:
        """Their descriptions, which have every member of ``Fault``."""
        return {name: fault.described for name, fault in self._configured.items()}

    def _has_default_faults(self) -> bool:
        return all(
            name in BUILT_IN and fault.plugin == _default(name).plugin
            for name, fault in self._configured.items()
        )


@attrs.frozen(kw_only=True)
class QuickDiagnosis(Diagnosis):
    """Stops the commonest faults at less cost, and leaves naming them to ``repair``.

    Parameters
    ----------
    faults, also, rank, rows
        As for ``Diagnosis``, but by default with fewer faults, components and rows.
    """

    _folds: ClassVar[int | None] = 2
    names_faults: ClassVar[bool] = False

    faults: tuple[Any, ...] = attrs.field(default=_COMMONEST, converter=_specs, hash=False)
    rank: int = attrs.field(default=16, validator=attrs.validators.ge(1))
    rows: int = attrs.field(default=400, validator=attrs.validators.ge(_FEWEST_ROWS))


@cache
def _default(name: str) -> sc.Configured:
    return sc.configure("faults", name)


def _built_in(faults: Mapping[str, Fault]) -> dict[str, Fault]:
    """Those that are looked for by default, with their default options."""
    return {name: _default(name).described for name in BUILT_IN if name in faults}


def _tuned(
    faults: Mapping[str, Fault],
    whole: Ordinary,
    parts: Sequence[tuple[Array, Ordinary]],
    bins: Array,
    sigma: Array,
    usual: Array,
) -> Examiner:
    """An examiner whose alarms are set on each fold's held-out rows."""
    signs = []
    for rows, ordinary in parts:
        unit, _ = stated_noise(ordinary, sigma if sigma.ndim == 1 else sigma[rows], usual)
        examiner = with_faults(ordinary, faults, np.delete(bins, rows, axis=0))
        signs.append(examiner.signs(ordinary.look(bins[rows], unit)))
    examiner, unit = with_faults(whole, faults, bins), stated_noise(whole, sigma, usual)[0]
    return examiner.tuned(np.vstack(signs), examiner.signs(whole.look(bins, unit)))


def _weighed(examiner: Examiner, response: Response) -> Examiner:
    """With what each portable fault needs in order to estimate its effect."""
    faults = dict(examiner.faults)
    for name, (fault, state) in faults.items():
        if fault.portable:
            faults[name] = fault, {**state, **fault.weigh(state, response)}
    return attrs.evolve(examiner, faults=faults)


def _saved(examiner: Examiner) -> dict[str, Any]:
    return {
        "faults": [[name, state] for name, (_, state) in examiner.faults.items()],
        "usual": examiner.usual,
        "alarm": examiner.alarm,
        "typical": examiner.typical,
    }


def _restored(saved: sc.State, ordinary: Ordinary, faults: Mapping[str, Fault]) -> Examiner:
    fitted = {name: (faults[name], own) for name, own in saved["faults"]}
    return Examiner(ordinary, fitted, saved["usual"], saved["alarm"], saved["typical"])


def diagnosis_of(cage: sc.Cage) -> tuple[str, sc.State]:
    """The label and the prepared state of a cage's diagnosis."""
    for label in cage.indicators:
        plugin, state = cage.state(label)
        if isinstance(plugin, Diagnosis) and state:
            return label, state
        if isinstance(plugin, Diagnosis):
            raise sc.ConfigError(f"This cage cannot repair. {plugin.notes(state)[0]}")
    raise sc.ConfigError(
        "Repair needs the indicator 'diagnosis', and this cage was fitted without it. Fit the cage "
        "again with the standard preset, or add 'diagnosis' to its indicators."
    )


def named(state: sc.State, cases: Mapping[int, Case]) -> Mapping[int, Case]:
    return {row: case for row, case in cases.items() if case.risk > state["named_above"]}


def names_of(state: sc.State, batch: sc.Batch) -> dict[int, tuple[str, sc.Finding]]:
    """The name and the finding of each row that has one."""
    clinic = state["clinic"]
    cases = named(state, _examined(clinic, batch)[1])
    return {row: (case.name, finding(clinic, case)) for row, case in cases.items()}


def _examined(clinic: Clinic, batch: sc.Batch) -> tuple[Array, Mapping[int, Case]]:
    return batch.once(id(clinic), lambda: clinic.examine(batch.model, batch.X, batch.sigma))


def _usual_error(context: sc.FitContext, rows: Array, prediction: Array) -> Array:
    """What an effect is measured against. Training errors understate it, which errs safe."""
    spread = np.maximum(prediction.std(axis=0), 1e-9 * np.abs(prediction).max(axis=0) + 1e-300)
    if "labels" not in context.capabilities:
        return np.asarray(spread / 10)
    error = np.sqrt(np.square(prediction - context.y[rows]).mean(axis=0))
    return np.asarray(np.maximum(error, spread / 200))
