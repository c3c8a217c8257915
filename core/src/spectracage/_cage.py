"""A fitted cage: it judges and explains its model's predictions, and never changes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from spectracage._calibration import calibrate, require_dataset, require_enough, unseen_rows
from spectracage._config import Configured
from spectracage._data import Array, Dataset
from spectracage._envelope import Envelope
from spectracage._errors import CertificationError, ConfigError, warn
from spectracage._explain import Job, configure_explainer, with_sigma
from spectracage._explanation import Explanation
from spectracage._files import PathLike
from spectracage._gates import Certificate, Coverage, Gate, as_gate
from spectracage._hooks import progress
from spectracage._judge import Judge, Reference
from spectracage._metrics import MetricSpec
from spectracage._monitor import DriftMonitor
from spectracage._panel import Panel, Readings, role_of
from spectracage._parallel import parallel_map
from spectracage._presets import DEFAULT_EXPLAINER, RISK_EXPLAINER
from spectracage._protocols import Model
from spectracage._reasons import reasons
from spectracage._schema import Schema
from spectracage._splits import Seen, group_codes
from spectracage._verdict import Verdict


@attrs.frozen(eq=False, kw_only=True)
class Parts:
    """All of a cage that a new gate leaves as it is."""

    schema: Schema
    panel: Panel
    reference: Reference
    seen: Seen
    background: Array
    envelope: Envelope
    explainers: tuple[Any, ...]
    sigma_note: str
    notes: tuple[str, ...]
    seed: int
    fit_seconds: Mapping[str, float] = attrs.field(factory=dict)
    trained_here: bool = False


def assemble(parts: Parts, aggregator: Configured, gate: Gate) -> Cage:
    roles = {label: role_of(indicator) for label, indicator in parts.panel.indicators.items()}
    metric = parts.panel.metric
    judge = Judge.fit(parts.reference, roles, aggregator, gate, metric.pooling, parts.seed)
    try:
        return Cage(parts, judge.opened(parts.reference, metric))
    except CertificationError as error:
        error.cage = Cage(parts, judge)
        raise


@attrs.frozen(eq=False, repr=False)
class Cage:
    """Made by ``Runner.fit`` or ``Cage.load``. One cage can serve several threads at once."""

    _parts: Parts
    _judge: Judge

    def assess(self, X: Any, *, sigma: ArrayLike | None = None, workers: Any = 1) -> Verdict:
        """Predict, and accept or reject each row. A row that cannot be judged is rejected.

        Parameters
        ----------
        X : (n, features) or (features,); arrays, pandas or a ``Dataset``
            Named columns are matched by name.
        sigma : the noise of ``X``, if it differs from that of the training spectra
        workers : threads, an Executor or a Dask client
        """
        schema, panel, judge = self._parts.schema, self._parts.panel, self._judge
        data = schema.align(X, sigma)
        faults = schema.faults(data)
        sound = np.delete(np.arange(len(data)), list(faults))
        chunks = [
            sound[at : at + panel.chunk_rows] for at in range(0, len(sound), panel.chunk_rows)
        ]
        spectra = ((data.X[rows], _sigma_of(data, rows)) for rows in chunks)
        parts = []
        for done, read in enumerate(parallel_map(_read, self, spectra, workers)):
            for within, outcome in read:
                if isinstance(outcome, str):
                    faults |= dict.fromkeys(chunks[done][within].tolist(), outcome)
                else:
                    parts.append((chunks[done][within], outcome))
            if len(chunks) > 1:
                progress("Assessing", done + 1, len(chunks))
        readings = Readings.gather(parts, panel.shape(len(data)))
        scaled = judge.scaled(readings.raw)
        risk = judge.risk(scaled)
        accepted = judge.accepts(risk)
        why = np.full(len(data), "", dtype=object)
        why[~accepted] = reasons(judge, self.indicators, scaled[~accepted], risk[~accepted])
        for row, fault in faults.items():
            why[row] = f"cannot be judged: {fault}"
        return Verdict(
            prediction=readings.prediction,
            risk=risk,
            accepted=accepted,
            reasons=tuple(why),
            indicator_risks=dict(zip(panel.indicators, scaled.T, strict=True)),
            indicator_values=dict(zip(panel.indicators, readings.raw.T, strict=True)),
            details=readings.details,
            threshold=judge.threshold,
            target_names=schema.target_names,
            ids=data.ids,
            groups=data.groups,
            seconds=readings.seconds,
        )

    def explain(
        self,
        x: Any,
        explainer: object = None,
        *,
        of: str = "prediction",
        sigma: ArrayLike | None = None,
        background: Any = None,
        seed: int | None = None,
        workers: Any = 1,
        **options: Any,
    ) -> Explanation:
        """Say what the prediction for ``x`` rests on or, with ``of="risk"``, what its risk does.

        The arguments are those of ``spectracage.explain``. What is not given comes from the cage:
        its first explainer, its σ, and its sample of the training spectra as the background.
        """
        if of not in ("prediction", "risk"):
            raise ConfigError(f"of must be 'prediction' or 'risk', got {of!r}.")
        parts, schema, of_risk = self._parts, self._parts.schema, of == "risk"
        data = schema.describe(schema.align(x, sigma))
        notes = (parts.sigma_note,) if data.sigma is None and parts.sigma_note else ()
        if data.sigma is None:
            data = with_sigma(data, self.sigma)
        if background is not None:
            background = require_dataset(schema.align(background), "background").X
        elif of_risk:
            background = self._accepted_background
        if explainer is None:
            explainer = RISK_EXPLAINER if of_risk else (*parts.explainers, DEFAULT_EXPLAINER)[0]
        own_sigma = _sigma_of(data, 0) if len(data) == 1 else None
        job = Job(
            _Risk(parts.panel, self._judge, own_sigma) if of_risk else self.model,
            configure_explainer(explainer, options),
            background=self.background if background is None else background,
            output_names=("risk",) if of_risk else schema.target_names,
            seed=parts.seed if seed is None else seed,
            of=of,
            envelope=parts.envelope,
            notes=notes,
        )
        return job.run(data, workers)

    def recalibrate(
        self, calibration: Dataset | None = None, *, gate: object = None, metric: Any = None
    ) -> Cage:
        """A cage with another gate, other calibration rows or both. Nothing is refitted.

        ``metric`` hands your own metric function back to a cage that was loaded from a file.
        """
        parts, gate = self._parts, self.gate if gate is None else as_gate(gate)
        if calibration is not None:
            rows = parts.schema.align(require_dataset(calibration, "calibration"))
            panel = attrs.evolve(parts.panel, metric=parts.panel.metric.with_function(metric))
            rows = unseen_rows(rows, parts.seen, gate, panel.metric.spec)
            groups, untouched = group_codes(rows), np.ones(len(rows), dtype=bool)
            require_enough(groups, gate, panel.indicators, panel.metric.pooling)
            readings = panel.read(rows.X, rows.sigma, details=True)
            panel, reference = calibrate(
                panel, parts.schema, rows, groups, readings, untouched, parts.reference.in_sample
            )
            parts = attrs.evolve(parts, panel=panel, reference=reference)
        return assemble(parts, self._judge.aggregator, gate)

    def monitor(self, false_alarm: float = 0.01) -> DriftMonitor:
        """A drift monitor for this cage's verdicts.

        Behind a certified gate, its history starts with the rows that the certificate rests on.
        """
        reference, judge = self._parts.reference, self._judge
        _, first = np.unique(reference.groups[judge.tested], return_index=True)
        history = judge.risk(judge.scaled(reference.raw[judge.tested][first]))
        return DriftMonitor(false_alarm, seed=self._parts.seed, history=history)

    def in_distribution(self, X: Any) -> Array:
        """Whether each spectrum looks like the training spectra, as an explainer's probes should."""
        return self._parts.envelope.holds(self._parts.schema.align(X).X)

    def save(self, path: PathLike, *, allow_pickle: bool = False) -> None:
        """Write one file, atomically. A model that cannot travel is given again to ``load``."""
        from spectracage._store import save

        for warning in save(self._parts, self._judge, self.notes, path, allow_pickle):
            warn(warning)

    @classmethod
    def load(cls, path: PathLike, model: object = None, *, allow_pickle: bool = False) -> Cage:
        """Open a saved cage, and check on its probe rows that it still answers as it did.

        No code from the file is run, unless ``allow_pickle``.
        """
        from spectracage._store import load

        return cls(*load(path, model, allow_pickle))

    @property
    def model(self) -> Model:
        return self._parts.panel.model

    @property
    def indicators(self) -> dict[str, str]:
        """Each indicator's name, with what a high risk of it means."""
        indicators = self._parts.panel.indicators
        return {label: getattr(one.plugin, "meaning", "") for label, one in indicators.items()}

    @property
    def aggregator(self) -> str:
        return self._judge.aggregator.name

    @property
    def metric(self) -> MetricSpec:
        return self._parts.panel.metric.spec

    @property
    def gate(self) -> Gate:
        return self._judge.gate

    @property
    def threshold(self) -> float:
        return self._judge.threshold

    @property
    def certificate(self) -> Certificate | None:
        """What the gate promises. None for a ``Coverage`` gate."""
        return self._judge.certificate

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """None if the features had no names."""
        return self._parts.schema.feature_names if self._parts.schema.named else None

    @property
    def target_names(self) -> tuple[str, ...]:
        return self._parts.schema.target_names

    @property
    def axis(self) -> Array | None:
        return self._parts.schema.axis

    @property
    def sigma(self) -> Array:
        """The noise assumed for rows that bring none, ``(features,)``."""
        return self._parts.panel.sigma

    @property
    def background(self) -> Array:
        """A random sample of the training spectra."""
        return self._parts.background

    @property
    def held_out_error(self) -> Array | None:
        """Each output's root-mean-square error on the calibration rows, if they had labels."""
        return self._parts.reference.residual_rms

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how this cage was fitted, in sentences."""
        parts, judge = self._parts, self._judge
        notes = [*parts.notes, parts.sigma_note]
        if "novelty" not in judge.roles.values():
            notes.append("There is no novelty indicator, so shifted spectra may well be accepted.")
        notes += [
            f"{label} is constant on the calibration rows, so it cannot rank them."
            for label, scale in zip(judge.roles, judge.scales, strict=True)
            if len(scale["knots"]) == 1 and judge.roles[label] != "veto"
        ]
        if isinstance(judge.gate, Coverage):
            rows = len(parts.reference.raw)
            if not parts.reference.untouched.all():
                notes.append(f"The coverage is approximate: it is cross-fitted on {rows:,} rows.")
            share = judge.accepts(judge.risk(judge.scaled(parts.reference.raw))).mean()
            if abs(share - judge.gate.coverage) > 0.02 + 2 / rows:
                notes.append(
                    f"Ties or vetoes make the gate accept {share:.0%} of calibration rows."
                )
        return tuple(filter(None, notes))

    @cached_property
    def _accepted_background(self) -> Array:
        sample = self.background[:500]
        accepted = self.assess(sample).accepted
        return np.asarray(sample[accepted] if accepted.any() else sample)

    def __repr__(self) -> str:
        features, outputs = len(self.sigma), len(self.target_names)
        return (
            f"<Cage: {features} features → {outputs} output{'s' * (outputs > 1)}, "
            f"{len(self.indicators)} indicators fused by {self.aggregator}, {self.gate}>"
        )


def _sigma_of(data: Dataset, rows: Any) -> Array | None:
    return data.sigma[rows] if data.sigma is not None and data.sigma.ndim == 2 else data.sigma


def _read(cage: Cage, spectra: tuple[Array, Array | None]) -> list[tuple[Array, Readings | str]]:
    X, sigma = spectra
    return list(cage._parts.panel.read_safely(X, sigma, np.arange(len(X)), cage.background[:1]))


@attrs.frozen(eq=False)
class _Risk:
    """The fused risk as a model with one output. Vetoes, which have no slope, play no part."""

    panel: Panel
    judge: Judge
    sigma: Array | None

    def predict(self, X: Array) -> Array:
        return self.judge.fuse(self.judge.scaled(self.panel.read(X, self.sigma).raw))[:, None]
