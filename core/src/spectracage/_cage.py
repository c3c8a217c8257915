"""A fitted cage: it judges and explains its model's predictions, and never changes."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from spectracage._assess.assessing import RiskModel, assess, sigma_mismatch
from spectracage._assess.indicators import role_of
from spectracage._assess.monitor import DriftMonitor
from spectracage._assess.parts import Parts
from spectracage._assess.rule import DecisionRule
from spectracage._assess.verdict import Verdict
from spectracage._base.errors import CertificationError, ConfigError, DataError, warn
from spectracage._base.files import PathLike
from spectracage._contracts.explanation import Explanation
from spectracage._contracts.protocols import Model
from spectracage._data.dataset import Array, Dataset
from spectracage._data.metrics import MetricSpec
from spectracage._data.splits import group_codes
from spectracage._explain.explaining import Job, configure_explainer, with_sigma
from spectracage._fit.calibration import calibrate, require_dataset, require_enough, unseen_rows
from spectracage._fit.fidelity import require_unchanged
from spectracage._fit.notes import UNLABELLED, notes
from spectracage._plugins.config import Configured
from spectracage._plugins.presets import DEFAULT_EXPLAINER, RISK_EXPLAINER
from spectracage._risk.gates import Certificate, Gate, as_gate


def assemble(parts: Parts, aggregator: Configured, gate: Gate) -> Cage:
    roles = {label: role_of(indicator) for label, indicator in parts.panel.indicators.items()}
    metric = parts.panel.metric
    judge = DecisionRule.fit(parts.reference, roles, aggregator, gate, metric.pooling, parts.seed)
    try:
        return Cage(parts, judge.opened(parts.reference, metric))
    except CertificationError as error:
        error.cage = Cage(parts, judge)
        raise


@attrs.frozen(eq=False, repr=False)
class Cage:
    """Made by ``Runner.fit`` or ``Cage.load``. One cage can serve several threads at once."""

    _parts: Parts
    _judge: DecisionRule

    def assess(self, X: Any, *, sigma: ArrayLike | None = None, workers: Any = 1) -> Verdict:
        """Predict, and accept or reject each row. A row that cannot be judged is rejected.

        Parameters
        ----------
        X : (n, features) or (features,); arrays, pandas or a ``Dataset``
            Named columns are matched by name.
        sigma : scalar, (features,) or (n, features)
            The noise of ``X``. Give it if and only if the calibration rows had their own. Its
            columns are matched by name, or else taken to be in the cage's order.
        workers : threads, an Executor or a Dask client
        """
        parts = self._parts
        data = parts.schema.align(X, sigma)
        require_unchanged(parts)
        if (mismatch := sigma_mismatch(parts, data)) and self._reading_sigma:
            promise = "coverage" if self.certificate is None else "certificate"
            warn(f"The {promise} may not hold, as σ moves {self._reading_sigma}. {mismatch}")
        return assess(parts, self._judge, self.indicators, data, workers)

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
        if faults := schema.faults(data):
            row, fault = min(faults.items())
            raise DataError(f"Row {row} cannot be explained: {fault}. Correct it or leave it out.")
        assumed = (parts.sigma_note,) if data.sigma is None and parts.sigma_note else ()
        if data.sigma is None:
            data = with_sigma(data, self.sigma)
        if background is not None:
            background = require_dataset(schema.align(background), "background").X
        elif of_risk:
            background = self._accepted_background
        if explainer is None:
            explainer = RISK_EXPLAINER if of_risk else (*parts.explainers, DEFAULT_EXPLAINER)[0]
        job = Job(
            RiskModel.near(data, parts.panel, self._judge) if of_risk else self.model,
            configure_explainer(explainer, options),
            background=self.background if background is None else background,
            output_names=("risk",) if of_risk else schema.target_names,
            seed=parts.seed if seed is None else seed,
            of=of,
            envelope=parts.envelope,
            notes=assumed,
        )
        return job.run(data, workers)

    def recalibrate(
        self, calibration: Dataset | None = None, *, gate: object = None, metric: Any = None
    ) -> Cage:
        """A cage with another gate, other calibration rows or both. Nothing is refitted.

        ``metric`` hands your own metric function back to a cage that was loaded from a file.
        """
        parts, gate = self._parts, self.gate if gate is None else as_gate(gate)
        require_unchanged(parts)
        own_metric = parts.panel.metric.with_function(metric, required=calibration is not None)
        if calibration is not None:
            rows = parts.schema.align(require_dataset(calibration, "calibration"))
            panel = attrs.evolve(parts.panel, metric=own_metric)
            rows = unseen_rows(rows, parts.seen, gate, panel.metric.spec)
            if rows.y is None and parts.reference.error is not None:
                warn(UNLABELLED)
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
        """Whether each row is like the training spectra, as an explainer's probes must be."""
        return self._parts.envelope.holds(self._parts.schema.align(X).X)

    def save(self, path: PathLike, *, allow_pickle: bool = False) -> None:
        """Write one file, atomically. A model that cannot travel is given again to ``load``."""
        from spectracage._store.cage_file import save

        require_unchanged(self._parts)
        for warning in save(self._parts, self._judge, self.notes, path, allow_pickle):
            warn(warning)

    @classmethod
    def load(cls, path: PathLike, model: object = None, *, allow_pickle: bool = False) -> Cage:
        """Open a saved cage, and check on its probe rows that it still answers as it did.

        No code from the file is run, unless ``allow_pickle``.
        """
        from spectracage._store.cage_file import load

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
    def axis_unit(self) -> str | None:
        return self._parts.schema.axis_unit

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
        return tuple(notes(self._parts, self._judge))

    @cached_property
    def _reading_sigma(self) -> str:
        return ", ".join(self._parts.panel.moved_by_sigma(self.background))

    @cached_property
    def _accepted_background(self) -> Array:
        sample = self.background[:500]
        accepted = self.assess(sample, sigma=self.sigma).accepted
        return np.asarray(sample[accepted] if accepted.any() else sample)

    def __repr__(self) -> str:
        features, outputs = len(self.sigma), len(self.target_names)
        return (
            f"<Cage: {features} features → {outputs} output{'s' * (outputs > 1)}, "
            f"{len(self.indicators)} indicators fused by {self.aggregator}, {self.gate}>"
        )
