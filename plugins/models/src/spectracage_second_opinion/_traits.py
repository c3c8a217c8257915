"""The few numbers that describe a row to the forecast of its error."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np
import spectracage as sc
from spectracage.numerics import PCA, AnyArray, namespace, row_means, spread, steady_rows
from spectracage_models.blend import Scores

from spectracage_second_opinion._sizes import at_least

SHAPE_TRAITS, _INPUT_TRAITS, _MODELLED = 10, 25, 10
_MOST_SHAPE_ROWS = 2000
_NEGLIGIBLE = 1e-6  # far above rounding, so that an empty residual stays a constant
_BLANK = 1e-9  # of the features' spread


class Seen(NamedTuple):
    """Rows as principal scores, their squared distance from the mean, and scores after SNV.

    ``shift`` leads from the prediction to the second opinion. It and the blend's ``disagreement``,
    a square, are in units of ``scale``.
    """

    scores: AnyArray
    energy: AnyArray
    shapes: AnyArray
    prediction: AnyArray
    scale: AnyArray
    shift: AnyArray
    disagreement: AnyArray


def traits(seen: Seen, inputs: PCA, outputs: PCA) -> AnyArray:
    """Leading scores, T², Q, both predictions, and how far the opinions differ."""
    xp, modelled = namespace(seen.scores), _leading(seen.scores, _MODELLED)
    distances = inputs.t2_from(modelled), PCA.q_from(modelled, seen.energy)
    parts = [
        _leading(seen.scores, _INPUT_TRAITS),
        seen.shapes,
        *(xp.log(at_least(distance, _NEGLIGIBLE))[:, None] for distance in distances),
        outputs.scores(seen.prediction),
        outputs.scores(seen.prediction + seen.shift * seen.scale),
        rms(seen.shift)[:, None],
        row_means(seen.disagreement)[:, None] ** 0.25,
    ]
    return xp.concat(parts, axis=1)


def _leading(scores: AnyArray, most: int) -> AnyArray:
    return scores[:, : min(most, scores.shape[1])]  # the standard has no slice past the end


def rms(values: AnyArray) -> AnyArray:
    return namespace(values).sqrt(row_means(values * values))


def fit_shapes(X: sc.Array) -> PCA:
    """The leading principal components of the spectra after SNV."""
    sample = X[steady_rows(X)[:: -(-len(X) // _MOST_SHAPE_ROWS)]]
    sample = sample - sample.mean(axis=1, keepdims=True)
    sample /= np.hypot(rms(sample), _least_size(spread(X)))[:, None]
    return PCA.fit(sample, min(SHAPE_TRAITS, -(-len(X) // 3)), standardise=True)


def principal_scores(pca: PCA) -> Scores:
    loadings = pca.loadings / pca.scale[:, None]
    return Scores(loadings, pca.mean @ loadings)


def shape_scores(pca: PCA, inputs: PCA) -> Scores:
    """The scores of a PCA after SNV, from the spectra as they come."""
    plain = principal_scores(pca)
    loadings = plain.loadings - plain.loadings.mean(axis=0)
    return attrs.evolve(
        plain, loadings=loadings, size="spread", least_size=_least_size(inputs.scale)
    )


def _least_size(spreads: sc.Array) -> float:
    return _BLANK * float(np.median(spreads))
