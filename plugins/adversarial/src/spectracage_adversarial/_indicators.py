"""Three summaries of the predictions on a cloud."""

from abc import ABC, abstractmethod

import attrs
import numpy as np
import spectracage as sc
from attrs import validators
from spectracage.numerics import AnyArray, namespace, row_means, steady_rows

from spectracage_adversarial._cloud import Cloud, draw_steps, kept_positive

_REFERENCE_ROWS = 256
_ROUNDING = 1e-10  # of the output scale: a smaller move is no move


@attrs.frozen
class _CloudIndicator(sc.Indicator, ABC):
    portable = True
    role = sc.Role.ERROR
    wants = (sc.Need.LINEAR, sc.Need.CLOUD, sc.Need.GRADIENTS)
    citation = (
        "Operational Range Bounding in Spectroscopy: "
        "A Safety Cage Framework for Machine Learning Models, arXiv:2609.13514"
    )

    points: int = attrs.field(default=32, validator=[validators.instance_of(int), validators.ge(2)])

    @abstractmethod
    def _summary(self, deviation: sc.Array) -> AnyArray:
        """From ``(points, n, outputs)`` to ``(n, outputs)``."""

    def fit(self, context: sc.FitContext) -> sc.State:
        uncertain = np.atleast_2d(context.sigma).max(axis=0) > 0
        steps = draw_steps(self.points, uncertain, np.random.default_rng(0))
        cloud = {"steps": steps, "positive": kept_positive(context)}
        return {**cloud, "usual": self._usual(Cloud(**cloud), context)}

    def prepare(self, state: sc.State) -> sc.State:
        return {**state, "cloud": Cloud(state["steps"], state["positive"])}

    def risk(self, state: sc.State, batch: sc.Batch) -> AnyArray:
        # A linear model is equally steep at every row. That must be a tie, not a ranking by noise.
        return batch.xp.round(self._measure(state["cloud"], batch) * (1e8 / state["usual"])) / 1e8

    def _usual(self, cloud: Cloud, context: sc.FitContext) -> float:
        """The risk's unit: its median over training rows.

        It makes a fold's model and the final one comparable, though one may be steeper everywhere.
        """
        rows = steady_rows(context.X, most=_REFERENCE_ROWS)
        median = float(np.median(self._measure(cloud, context.batch(rows))))
        return median if median > _ROUNDING else 1.0

    def _measure(self, cloud: Cloud, batch: sc.Batch) -> AnyArray:
        return cloud.measure(batch, lambda deviation: row_means(self._summary(deviation)))


@attrs.frozen
class Sensitivity(_CloudIndicator):
    """``adversarial``: the mean over outputs of (cloud std + abs(cloud mean − ŷ)) / output scale.

    The cloud has ``points`` inputs, each with a random subset of features moved by their σ. The
    risk is in units of its median over training rows, as is that of ``adversarial.drift``.
    Around ``auto``, the cloud's predictions are taken from the model's slope.

    With a linear model and one σ for all rows it is constant, and the cage says so.

    Parameters
    ----------
    points : int
        The number of noisy copies of each spectrum in the cloud.
    """

    meaning = "the noise in this spectrum moves the value more than usual"

    def _summary(self, deviation: sc.Array) -> AnyArray:
        xp, points = namespace(deviation), deviation.shape[0]
        mean = xp.sum(deviation, axis=0) / points
        return xp.sqrt(xp.sum(xp.square(deviation - mean), axis=0) / points) + abs(mean)


@attrs.frozen
class Drift(_CloudIndicator):
    """``adversarial.drift``: the mean over outputs of abs(cloud mean − ŷ) / output scale.

    Parameters
    ----------
    points : int
        The number of noisy copies of each spectrum in the cloud.
    """

    meaning = "the noise in this spectrum pushes the value one way"

    def _summary(self, deviation: sc.Array) -> AnyArray:
        return abs(namespace(deviation).mean(deviation, axis=0))


@attrs.frozen
class Percentile(_CloudIndicator):
    """``adversarial.percentile``: the mean over outputs of 2 abs(share of the cloud below ŷ − ½).

    A point that ties with ŷ counts as half below.

    Parameters
    ----------
    points : int
        The number of noisy copies of each spectrum in the cloud.
    """

    meaning = "nearly any noise would move the value the same way"

    def _usual(self, cloud: Cloud, context: sc.FitContext) -> float:
        return 1.0  # a share needs no unit

    def _summary(self, deviation: sc.Array) -> AnyArray:
        xp = namespace(deviation)
        return abs(xp.mean(xp.where(abs(deviation) > _ROUNDING, xp.sign(deviation), 0.0), axis=0))
