"""From raw indicator values to a decision: the common scale, the fusion and the threshold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, cast

import attrs
import numpy as np

from spectracage._assess.scorer import Scorer
from spectracage._base import Array, ConfigError, PluginError, read_only
from spectracage._contracts import FusionContext
from spectracage._data import Metric, generator
from spectracage._plugins import Configured, Fitted, State, configure
from spectracage._risk import CLEARLY_FOREIGN, Gate, Sample, Scales, apply_scale, columns
from spectracage._risk.fusion import fit_scale
from spectracage.numerics import AnyArray, may_hold, namespace

if TYPE_CHECKING:
    from spectracage import Certificate

_MARGIN = 1e-12  # keeps a stopped row above the threshold, whatever the rounding


@attrs.frozen(eq=False)
class HeldOutReadings:
    """The held-out rows' readings. A cage keeps them, so that a new gate needs no new data.

    ``untouched`` marks rows that were read by the final model and indicators, which never saw
    them. The others were cross-fitted, and cannot certify. ``misses`` is the size of each row's
    residuals. ``in_sample`` holds the training rows' own readings, if the scale is to come from
    those. ``scatter`` is ``Cage.held_out_scatter``.
    ``own_sigma`` says that the rows brought another σ than the cage's default.
    """

    raw: Array
    groups: Array
    untouched: Array
    own_sigma: bool = attrs.field(converter=bool)
    in_sample: Array | None
    error: Array | None = None
    misses: Array | None = None
    residual_rms: Array | None = None
    scatter: Array | None = None


@attrs.frozen(eq=False)
class DecisionRule:
    """``roles`` holds each indicator's role by label. ``tested`` marks the rows that certified.

    A row is rejected if an indicator is past its entry in ``limits``, on the common scale. No
    fusion, gate or further indicator can undo that, so protections only ever add up.
    """

    roles: Mapping[str, str]
    scales: Sequence[State]
    aggregator: Fitted
    gate: Gate
    tested: Array
    limits: Array
    threshold: float = -np.inf
    certificate: Certificate | None = None

    @classmethod
    def fit(
        cls,
        reference: HeldOutReadings,
        scorer: Scorer,
        aggregator: Configured,
        gate: Gate,
        seed: int,
    ) -> DecisionRule:
        """The scale and the fusion, behind a gate that stays shut until ``fit_threshold``."""
        roles, pooling = scorer.roles, scorer.guarded.metric.pooling
        ceilings = [one.described.ceiling for one in scorer.indicators.values()]
        if gate.screens and not {"novelty", "veto"} & {*roles.values()}:
            raise ConfigError(f"{gate} needs an indicator of novelty. Add one, or use a preset.")
        tested = configure("gates", gate).described.test_rows(
            reference.groups, reference.untouched, generator(seed, "certify")
        )
        design = ~tested & np.isfinite(reference.raw).all(axis=1)
        values = reference.raw[design] if reference.in_sample is None else reference.in_sample
        scales = [*map(fit_scale, values.T, ceilings)]
        limits = np.array([*map(_limit, roles.values(), scales, ceilings)])
        rule = cls(roles, scales, Fitted(aggregator, {}), gate, tested, limits)
        if not rule.fused.any():
            return rule
        fusion = aggregator.described.fit(rule.fusion_context(reference, pooling))
        return attrs.evolve(rule, aggregator=Fitted(aggregator, fusion))

    def fit_threshold(self, reference: HeldOutReadings, metric: Metric) -> DecisionRule:
        scaled = self._held_out_scaled(reference)
        if self.gate.certifies:  # the promise is about the rows that pass everything
            risk = np.where((scaled > self.limits).any(axis=1), np.inf, self.risk(scaled))
            counted = np.ones(len(risk), dtype=bool)
        else:  # rows that are stopped in any case must not use up the gate's share of rejections
            risk = self.risk(np.where(np.isinf(scaled), 0, scaled))
            counted = np.isfinite(risk)
        error = np.full(len(risk), np.nan) if reference.error is None else reference.error
        design, test = (
            Sample(
                risk[rows],
                error[rows],
                np.unique(reference.groups[rows], return_inverse=True)[1],
                None if reference.misses is None else reference.misses[rows],
            )
            for rows in (counted & ~self.tested, self.tested)
        )
        threshold, certificate = self.gate.open(design, test, metric)
        return attrs.evolve(self, threshold=threshold, certificate=certificate)

    def held_out_risk(self, reference: HeldOutReadings) -> Array:
        return self.risk(self._held_out_scaled(reference))

    def _held_out_scaled(self, reference: HeldOutReadings) -> Array:
        scaled = self.scaled(reference.raw)
        # A screen works in the far tail, where new rows pass each scale's end and its own rows
        # cannot. So the row that ends a scale is ranked among the others, as a new one would be.
        for column in np.flatnonzero(self.having("novelty")) if self.gate.screens else ():
            values = reference.raw[:, column]
            top = reference.groups == reference.groups[np.nanargmax(values)]
            others = fit_scale(values[~top & np.isfinite(values)])
            scaled[top, column] = np.fmax(scaled[top, column], apply_scale(others, values[top]))
        return scaled

    @cached_property
    def worst(self) -> float | None:
        return cast("float | None", configure("gates", self.gate).described.worst)

    def having(self, *roles: str) -> Array:
        return _having(tuple(self.roles.values()), roles)

    @cached_property
    def fused(self) -> Array:
        return self.having("error", "novelty")

    def fusion_context(self, reference: HeldOutReadings, pooling: str) -> FusionContext:
        rows = ~self.tested & np.isfinite(reference.raw).all(axis=1)
        return FusionContext(
            self.scaled(reference.raw[rows])[:, self.fused],
            None if reference.error is None else reference.error[rows],
            reference.groups[rows],
            tuple(role for role in self.roles.values() if role in ("error", "novelty")),
            pooling,
        )

    def scaled(self, raw: Array) -> Array:
        """On the common scale. A veto is 0, or infinite if breached; an unusable value is NaN."""
        xp = namespace(raw)
        with np.errstate(all="ignore"):
            scaled = self._scales(raw)
        if "veto" in self.roles.values():
            breach = xp.where(raw > 0, np.inf, xp.zeros_like(raw))
            scaled = xp.where(xp.asarray(self.having("veto")), breach, scaled)
        return cast("Array", xp.where(xp.isfinite(raw), scaled, np.nan))

    @cached_property
    def _scales(self) -> Scales:
        return Scales(self.scales)

    def risk(self, scaled: Array, excess_error: Array | None = None) -> Array:
        """Infinite for a row that is vetoed or cannot be judged, and never NaN.

        It is above the threshold for a row past a limit, or with a positive ``excess_error``.
        """
        xp = namespace(scaled)
        usable = xp.where(finite := xp.isfinite(scaled), scaled, 0.5)
        risk, excess = self.fuse(usable), xp.max(usable - xp.asarray(self.limits), axis=1)
        excess = excess if excess_error is None else xp.maximum(excess, excess_error)
        if may_hold(excess > 0) and np.isfinite(self.threshold):
            stopped = self.threshold + xp.maximum(excess, _MARGIN * (1 + abs(self.threshold)))
            risk = xp.where(excess > 0, xp.maximum(risk, stopped), risk)
        return cast("Array", xp.where(xp.all(finite, axis=1) & xp.isfinite(risk), risk, np.inf))

    def fuse(self, scaled: Array) -> AnyArray:
        """The risk with no regard to vetoes: the aggregator's, or a screen's highest novelty."""
        if self.gate.screens or not self.fused.any():
            return self.novelty(scaled)
        aggregator, chosen = self.aggregator, columns(scaled, self.fused.nonzero()[0])
        fused: Array = namespace(scaled).asarray(aggregator.plugin.fuse(aggregator.working, chosen))
        if fused.shape != scaled.shape[:1]:
            raise PluginError(
                f"The aggregator {aggregator.configured.name!r} must return one risk per row, "
                f"shape {scaled.shape[:1]}, got {fused.shape}."
            )
        return fused

    def novelty(self, scaled: Array) -> AnyArray:
        xp = namespace(scaled)
        return xp.max(xp.where(xp.asarray(self.having("novelty")), scaled, 0.0), axis=1)

    def accepts(self, risk: Array) -> Array:
        return cast("Array", (risk < np.inf) & (risk <= self.threshold))


@cache
def _having(roles: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
    return read_only(np.array([role in wanted for role in roles]))


def _limit(role: str, scale: State, ceiling: float) -> float:
    if role != "novelty":
        return np.inf
    if scale["knots"][-1] < ceiling < np.inf:  # or else held-out rows reach it all the time
        return min(CLEARLY_FOREIGN, apply_scale(scale, np.array([ceiling])).item() - 1e-9)
    return CLEARLY_FOREIGN
