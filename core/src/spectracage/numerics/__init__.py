"""Mathematics that several plugins share, in plain numpy and with storable states."""

from spectracage._base.arrays import in_feature_order
from spectracage.numerics._conformal import conformal_quantile, conformal_rows_needed
from spectracage.numerics._noise import estimate_sigma
from spectracage.numerics._pca import PCA, spread, steady_rows
from spectracage.numerics._pooling import is_discrete, pooled_means, pooled_rows, stand_ins
from spectracage.numerics._ridge import RidgeSystem
from spectracage.numerics._trees import Trees

__all__ = [
    "PCA",
    "RidgeSystem",
    "Trees",
    "conformal_quantile",
    "conformal_rows_needed",
    "estimate_sigma",
    "in_feature_order",
    "is_discrete",
    "pooled_means",
    "pooled_rows",
    "spread",
    "stand_ins",
    "steady_rows",
]
