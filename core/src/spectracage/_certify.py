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
_LARGEST_STAKE = 0.95  # of the wealth, on one group


@attrs.frozen(eq=False)
class Sample:
    """Held-out rows, with integer group codes."""

    risk: Array
    error: Array
    groups: Array = attrs.field(converter=lambda codes: np.unique(codes, return_inverse=True)[1])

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
    means, sizes = np.array(
        [_moments(design.margins(design_loss, target, at)) for at in thresholds]
    ).T
    evidence, needed = means / sizes, math.log(1 / (1 - confidence))
    best = evidence.max()
    # A little short of the strongest evidence, since the sequence only moves up from its start.
    start = int(np.argmax(evidence >= best - 0.15 * abs(best)))
    certified = None
    for threshold, size in zip(thresholds[start:], sizes[start:], strict=True):
        if binary and not test.grouped:
            accepted = test_loss[test.risk <= threshold]
            passes = scipy.special.bdtr(accepted.sum(), len(accepted), target) <= 1 - confidence
        else:
            # The wealth of a fixed bet on the margins has a mean of at most 1 if the promise fails.
            stake = math.sqrt(2 * needed / test.group_count) / size
            stake = min(stake, _LARGEST_STAKE / (1 - target))
            passes = np.log1p(stake * test.margins(test_loss, target, threshold)).sum() >= needed
        if not passes:
            break
        certified = float(threshold)
    if best <= 0:
        return Outcome(certified, None)
    return Outcome(certified, max(math.ceil(4 * needed / best**2), 2 * test.group_count))


def _moments(margins: Array) -> tuple[float, float]:
    return float(margins.mean()), max(float(np.sqrt(np.square(margins).mean())), 1e-12)
