"""Gradient boosting by either library, with the same settings, returned as stored trees."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import spectracage as sc
from spectracage.numerics import Trees

#: A column to predict, with the quantile to fit, or None for the mean.
Task = tuple[sc.Array, float | None]

_DEPTH = 4
_BINS = 31
_FEATURE_SHARE = 0.5
_UNLEARNED = 0.025  # the share of a pattern that is left when all rounds are done


def learning_rate(trees: int) -> float:
    """Fewer rounds take longer steps, and so get as far."""
    return float(1 - _UNLEARNED ** (1 / trees))


def _leaf_rows(rows: int) -> int:
    return int(np.clip(rows // 20, 2, 30))


def _lightgbm(features: sc.Array, tasks: Sequence[Task], trees: int, rate: float) -> Trees:
    try:
        import lightgbm
    except OSError:  # its wheels for macOS need an OpenMP library that is often missing
        return _scikit_learn(features, tasks, trees, rate)

    settings = {
        "learning_rate": rate,
        "max_depth": _DEPTH,
        "num_leaves": 2**_DEPTH,
        "min_data_in_leaf": _leaf_rows(len(features)),
        "max_bin": _BINS,
        "feature_fraction": _FEATURE_SHARE,
        "feature_pre_filter": False,
        "seed": 0,
        "num_threads": 1,  # the same trees on every machine
        "force_col_wise": True,
        "verbosity": -1,
    }
    table = lightgbm.Dataset(features, tasks[0][0], params=settings, free_raw_data=False)
    boosters = []
    for target, quantile in tasks:
        loss = {"objective": "quantile", "alpha": quantile} if quantile else {"objective": "l2"}
        table.set_label(target)
        boosters.append(lightgbm.train(settings | loss, table, trees, keep_training_booster=True))
    return Trees.from_lightgbm(boosters)


def _scikit_learn(features: sc.Array, tasks: Sequence[Task], trees: int, rate: float) -> Trees:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return Trees.from_histogram_boosting(
        [
            HistGradientBoostingRegressor(
                loss="quantile" if quantile else "squared_error",
                quantile=quantile,
                learning_rate=rate,
                max_iter=trees,
                max_depth=_DEPTH,
                min_samples_leaf=_leaf_rows(len(features)),
                max_bins=_BINS,
                max_features=_FEATURE_SHARE,
                early_stopping=False,
                random_state=0,
            ).fit(features, target)
            for target, quantile in tasks
        ]
    )


BOOSTERS = {"lightgbm": _lightgbm, "scikit-learn": _scikit_learn}
