"""Learn-then-Test: the largest threshold at which the accepted rows' mean loss is under a target.

Losses lie in [0, 1]. The thresholds, their order and the size of each bet come from the design
rows. The test rows are then used once, in that fixed sequence, up to the first failure.
"""

from __future__ import annotations

import math

import attrs
import numpy as np
import scipy

from spectracage._data import Array

_COVERAGES = np.linspace(0.02, 1, 99)
_HEADROOM = 5  # times the evidence needed, as the design rows foresee it
_LARGEST_STAKE = 0.95  # of the wealth, on one group


def _renumbered(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


@attrs.frozen(eq=False)
class Sample:
    """Held-out rows, with integer group codes."""

    risk: Array
    error: Array
    groups: Array = attrs.field(converter=_renumbered)

    @property
    def group_count(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def grouped(self) -> bool:
        return self.group_count < len(self.risk)

    def margins(self, loss: Array, target: float, threshold: float) -> Array:
        """Per group, the mean of ``accepted * (target − loss)``: positive if the promise holds."""
        margin = np.where(self.risk <= threshold, target - loss, 0.0)
        return np.asarray(np.bincount(self.groups, margin) / np.bincount(self.groups))


@attrs.frozen
class Outcome:
    """``threshold`` is None if none passed. ``groups_needed`` is what the design rows suggest."""

    threshold: float | None
    groups_needed: int | None


def fewest_groups(target: float, confidence: float) -> int:
    """How many accepted groups it takes even if none has any loss."""
    return math.ceil(math.log(1 - confidence) / math.log1p(-target))


def learn_then_test(
    design: Sample,
    design_loss: Array,
    test: Sample,
    test_loss: Array,
    *,
    target: float,
    confidence: float,
    binary: bool,
) -> Outcome:
    finite = design.risk[np.isfinite(design.risk)]
    if not finite.size:
        return Outcome(None, None)
    thresholds = np.unique(np.quantile(finite, _COVERAGES))
    needed = math.log(1 / (1 - confidence))
    stakes, growth, potential = np.array(
        [
            _plan_bet(design.margins(design_loss, target, at), target, needed / test.group_count)
            for at in thresholds
        ]
    ).T
    exact = binary and not test.grouped
    # The sequence only moves up, so it starts as low as it safely can, or else near its best bet.
    safe = min(_HEADROOM * needed / test.group_count, growth.max() - 0.15 * abs(growth.max()))
    start = int(np.argmax(growth >= safe))
    certified = None
    for threshold, stake in zip(thresholds[start:], stakes[start:], strict=True):
        if exact:
            accepted = test_loss[test.risk <= threshold]
            passes = scipy.special.bdtr(accepted.sum(), len(accepted), target) <= 1 - confidence
        else:
            # The wealth of a fixed bet on the margins has a mean of at most 1 if the promise fails.
            passes = np.log1p(stake * test.margins(test_loss, target, threshold)).sum() >= needed
        if not passes:
            break
        certified = float(threshold)
    if potential.max() <= 0:
        return Outcome(certified, None)
    return Outcome(certified, max(math.ceil(2 * needed / potential.max()), 2 * test.group_count))


def _plan_bet(margins: Array, target: float, needed_growth: float) -> tuple[float, float, float]:
    """The stake, its growth of log wealth per group, and the growth that the best stake gives.

    The stake is the one that reaches ``needed_growth`` on the thinnest margin.
    """
    most, power = _LARGEST_STAKE / (1 - target), max(float(np.square(margins).mean()), 1e-24)
    stake = min(math.sqrt(2 * needed_growth / power), most)
    best_stake = np.clip(margins.mean() / power, 0, most)
    return stake, np.log1p(stake * margins).mean(), np.log1p(best_stake * margins).mean()
