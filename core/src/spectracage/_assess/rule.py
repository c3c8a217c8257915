"""From raw indicator values to a decision: the common scale, the fusion and the threshold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from spectracage._base.errors import CertificationError, PluginError
from spectracage._contracts.protocols import FusionContext, State
from spectracage._data.dataset import Array
from spectracage._data.metrics import Metric
from spectracage._data.splits import choose_groups, count, generator
from spectracage._plugins.config import Configured
from spectracage._risk.certify import Sample
from spectracage._risk.gates import Certificate, Coverage, Gate
from spectracage._risk.scale import apply_scale, fit_scale

#: Of the calibration groups, under a certified gate: they fit the scale and the fusion.
DESIGN_SHARE = 0.25


@attrs.frozen(eq=False)
class Reference:
    """The held-out rows' readings. A cage keeps them, so that a new gate needs no new data.

    ``untouched`` marks rows that were read by the final model and indicators, which never saw
    them. The others were cross-fitted, and cannot certify. ``in_sample`` holds the training rows'
    own readings, if the scale is to come from those. ``own_sigma`` says that the rows brought
    another σ than the cage's default.
    """

    raw: Array
    error: Array | None
    groups: Array
    untouched: Array
    residual_rms: Array | None = None
    in_sample: Array | None = None
    own_sigma: bool = False


@attrs.frozen(eq=False)
class DecisionRule:
    """``roles`` holds each indicator's role by label. ``tested`` marks the rows that certified."""

    roles: Mapping[str, str]
    scales: Sequence[State]
    aggregator: Configured
    fusion: State
    gate: Gate
    tested: Array
    threshold: float = -np.inf
    certificate: Certificate | None = None

    @classmethod
    def fit(
        cls,
        reference: Reference,
        roles: Mapping[str, str],
        aggregator: Configured,
        gate: Gate,
        pooling: str,
        seed: int,
    ) -> DecisionRule:
        """The scale and the fusion, behind a gate that stays shut until ``opened``."""
        tested = _reserve(reference, gate, seed)
        design = ~tested & np.isfinite(reference.raw).all(axis=1)
        values = reference.raw[design] if reference.in_sample is None else reference.in_sample
        judge = cls(roles, [fit_scale(column) for column in values.T], aggregator, {}, gate, tested)
        if not judge.fused_labels:
            return judge
        fusion = aggregator.plugin.fit(judge.fusion_context(reference, pooling))
        return attrs.evolve(judge, fusion=fusion)

    def opened(self, reference: Reference, metric: Metric) -> DecisionRule:
        risk = self.risk(self.scaled(reference.raw))
        if isinstance(self.gate, Coverage):
            return attrs.evolve(self, threshold=self.gate.threshold(risk))
        if reference.error is None or not self.tested.any():
            raise CertificationError(
                f"{self.gate} needs labelled rows that neither the model nor an indicator was "
                "fitted on, and this cage kept none. Give them as calibration."
            )
        design, test = (
            Sample(risk[rows], reference.error[rows], reference.groups[rows])
            for rows in (~self.tested, self.tested)
        )
        threshold, certificate = self.gate.certify(design, test, metric)
        return attrs.evolve(self, threshold=threshold, certificate=certificate)

    @property
    def vetoes(self) -> Array:
        return np.array([role == "veto" for role in self.roles.values()])

    @property
    def fused_labels(self) -> list[str]:
        return [label for label, role in self.roles.items() if role != "veto"]

    def fusion_context(self, reference: Reference, pooling: str) -> FusionContext:
        rows = ~self.tested & np.isfinite(reference.raw).all(axis=1)
        return FusionContext(
            self.scaled(reference.raw[rows])[:, ~self.vetoes],
            None if reference.error is None else reference.error[rows],
            reference.groups[rows],
            tuple(self.roles[label] for label in self.fused_labels),
            pooling,
        )

    def scaled(self, raw: Array) -> Array:
        """On the common scale. A veto is 0, or infinite if breached; an unusable value is NaN."""
        scaled = np.empty(raw.shape)
        with np.errstate(all="ignore"):
            for column, role in enumerate(self.roles.values()):
                if role == "veto":
                    scaled[:, column] = np.where(raw[:, column] > 0, np.inf, 0)
                else:
                    scaled[:, column] = apply_scale(self.scales[column], raw[:, column])
        scaled[~np.isfinite(raw)] = np.nan
        return scaled

    def risk(self, scaled: Array) -> Array:
        """Infinite for a row that is vetoed or cannot be judged, and never NaN."""
        risk = np.full(len(scaled), np.inf)
        sound = np.isfinite(scaled).all(axis=1)
        if sound.any():
            risk[sound] = self.fuse(scaled[sound])
        return np.where(np.isfinite(risk), risk, np.inf)

    def fuse(self, scaled: Array) -> Array:
        """The aggregator's risk alone, with no regard to vetoes."""
        if not self.fused_labels:
            return np.zeros(len(scaled))
        fused = np.asarray(self.aggregator.plugin.fuse(self.fusion, scaled[:, ~self.vetoes]))
        if fused.shape != (len(scaled),):
            raise PluginError(
                f"The aggregator {self.aggregator.name!r} must return one risk per row, shape "
                f"({len(scaled)},), got {fused.shape}."
            )
        return fused

    def accepts(self, risk: Array) -> Array:
        return np.asarray(np.isfinite(risk) & (risk <= self.threshold))


def _reserve(reference: Reference, gate: Gate, seed: int) -> Array:
    """The rows that a certified gate keeps for its test."""
    if isinstance(gate, Coverage):
        return np.zeros(len(reference.raw), dtype=bool)
    free, total = reference.untouched, count(reference.groups)
    most = total - max(round(DESIGN_SHARE * total), 1)
    tested = free.copy()
    tested[free] = choose_groups(reference.groups[free], most, generator(seed, "certify"))
    return tested
