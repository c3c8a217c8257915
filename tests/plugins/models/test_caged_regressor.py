import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from spectracage_models import CagedRegressor

CHEAP = {"indicators": ["applicability.t2"], "aggregator": "mean"}


def test_passes_scikit_learns_checks():
    check_estimator(CagedRegressor(**CHEAP), on_skip=None)


def test_is_tuned_at_the_end_of_a_pipeline(X, y):
    pipeline = make_pipeline(StandardScaler(), CagedRegressor(Ridge(), **CHEAP))
    grid = {"cagedregressor__model__alpha": [0.1, 1e4]}
    best = GridSearchCV(pipeline, grid, cv=2).fit(X, y[:, 0]).best_estimator_
    expected = make_pipeline(StandardScaler(), Ridge(0.1)).fit(X, y[:, 0]).predict(X)
    assert_allclose(best.predict(X), expected)
    assert_allclose(best[-1].assess(best[:-1].transform(X)).prediction[:, 0], expected)


def test_names_and_ids_reach_the_verdict(X, y):
    table = pd.DataFrame(X, index=np.arange(len(X)) + 100).add_prefix("wl")
    targets = pd.DataFrame(y, table.index, ["fat", "water"])
    regressor = CagedRegressor(**CHEAP).fit(table, targets, groups=np.arange(len(X)) // 2)
    table.iloc[1, 3] = np.nan
    verdict = regressor.assess(table)
    assert (verdict.target_names, verdict.ids[1]) == (("fat", "water"), 101)
    assert verdict.accepted.any()
    assert "wl3 is missing" in verdict.reasons[1]
