"""Around a model that takes NaN: filling masked bins for whatever does not."""

import attrs
import numpy as np
from spectracage import Array, DataError, Dataset, Model
from spectracage.engine import Rows, predict
from spectracage.numerics import PCA


def fit_filler(X: Array) -> PCA:
    X = X[:: -(-len(X) // 2000)]
    if np.isnan(X).all(axis=0).any():
        raise DataError(f"Feature {np.isnan(X).all(axis=0).argmax()} is never measured. Drop it.")
    guess, components = np.where(np.isnan(X), np.nanmean(X, axis=0), X), min(X.shape) // 4 + 1
    for _ in range(5):
        guess = (filler := PCA.fit(guess, min(components, 20), standardise=True)).filled(X)
    return filler


def filled_in(pca: PCA, X: Array) -> Array:
    """``PCA.filled``."""
    X, basis = np.array(X), pca.loadings * np.sqrt(pca.variances)
    noise = pca.variances[-1] * np.eye(len(pca.variances))  # what is left out is no larger
    for row in np.flatnonzero(np.isnan(X).any(axis=1)):
        known = ~np.isnan(X[row])
        centred = ((X[row] - pca.mean) / pca.scale)[known]
        scores = np.linalg.solve(basis[known].T @ basis[known] + noise, centred @ basis[known])
        X[row, ~known] = (pca.mean + pca.scale * (basis @ scores))[~known]
    return X


def masking_variance(rows: Rows) -> Array:
    """How much the masked bins matter: the square of what filling them in would change."""
    filled = predict(rows.guarded.model, rows.raw) if rows.is_masked else rows.prediction
    return np.asarray(np.square(rows.prediction - filled))


def with_masks(model: Model, row: Dataset, filler: PCA | None) -> tuple[Model, Array, Array | None]:
    """For explaining a row with NaN: a model that keeps it, the row filled in, and its σ."""
    bins = np.isnan(row.X[0])
    x = np.nan_to_num(row.X[0]) if filler is None else filler.filled(row.X)[0]
    return (
        _Masked(model, bins),
        x,
        None if row.sigma is None else np.where(bins, 0, row.sigma.ravel()),
    )


@attrs.frozen(eq=False)
class _Masked:
    """A model that is always given NaN in these bins, so that nothing rests on them."""

    model: Model
    bins: Array

    def predict(self, X: Array) -> Array:
        return predict(self.model, np.where(self.bins, np.nan, X))
