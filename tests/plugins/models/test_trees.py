import tracemalloc

import lightgbm
import numpy as np
import pytest
import spectracage as sc
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor
from spectracage.numerics import Trees

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 5))
y = X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 300)
FOREST = Trees.from_sklearn(ExtraTreesRegressor(3, max_depth=4, random_state=0).fit(X, y))


def probes(trees):
    """New rows, and rows on the thresholds and a hair to either side of them."""
    thresholds = trees.threshold[np.isfinite(trees.threshold)].astype(float)
    edges = np.random.default_rng(1).choice(np.r_[thresholds, 1.0], (400, X.shape[1]))
    return np.vstack([3 * X, edges, edges * (1 + 4e-8), np.nextafter(edges, np.inf)])


def boost(target, **settings):
    settings = {"verbosity": -1, "num_threads": 1, **settings}
    return lightgbm.train(settings, lightgbm.Dataset(X, target), 8)


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeRegressor(),
        DecisionTreeRegressor(min_samples_leaf=300),
        ExtraTreesRegressor(30),
        RandomForestRegressor(5, max_leaf_nodes=20),
    ],
)
def test_equals_scikit_learn_trees(estimator):
    trees = Trees.from_sklearn(estimator.set_params(random_state=0).fit(X, y))
    rows = probes(trees)
    np.testing.assert_allclose(trees.predict(rows)[:, 0], estimator.predict(rows), atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"max_features": 2}, {"max_samples": 2}])
def test_equals_isolation_forest(options):
    forest = IsolationForest(n_estimators=10, random_state=0, **options).fit(X)
    trees = Trees.from_isolation_forest(forest)
    rows = probes(trees)
    np.testing.assert_allclose(-(2 ** -trees.predict(rows)[:, 0]), forest.score_samples(rows))


def test_equals_histogram_boosting():
    models = [
        HistGradientBoostingRegressor(max_iter=5).fit(X, y),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=8).fit(X, y + 5),
    ]
    trees = Trees.from_histogram_boosting(models)
    rows = probes(trees)
    expected = np.column_stack([model.predict(rows) for model in models])
    np.testing.assert_allclose(trees.predict(rows), expected, atol=1e-12)


def test_equals_lightgbm():
    boosters = [boost(y + 5), boost(y, objective="quantile", alpha=0.9), boost(np.full(300, 2.0))]
    trees = Trees.from_lightgbm(boosters)
    rows = probes(trees)
    rows = rows[(np.abs(rows) > 1e-30).all(axis=1)]  # LightGBM reads anything smaller as zero
    expected = np.column_stack([booster.predict(rows) for booster in boosters])
    np.testing.assert_allclose(trees.predict(rows), expected, atol=1e-12)


@pytest.mark.parametrize(
    "convert",
    [
        lambda: Trees.from_sklearn(DecisionTreeRegressor().fit(X, X)),
        lambda: Trees.from_sklearn(GradientBoostingRegressor(n_estimators=2).fit(X, y)),
        lambda: Trees.from_lightgbm([boost(y, zero_as_missing=True)]),
        lambda: Trees.from_lightgbm([boost(y, linear_tree=True)]),
        lambda: Trees.from_lightgbm([boost(y > 0, objective="multiclass", num_class=2)]),
        lambda: Trees.from_histogram_boosting(
            [HistGradientBoostingRegressor(categorical_features=[2]).fit(np.abs(X).round(), y)]
        ),
    ],
)
def test_refuses_what_it_would_misread(convert):
    with pytest.raises(sc.ModelError, match="stored"):
        convert()


def test_refuses_a_tree_with_categorical_splits():
    if "categorical_features" not in DecisionTreeRegressor().get_params():
        pytest.skip("scikit-learn's trees take categories from 1.10 on")
    tree = DecisionTreeRegressor(categorical_features=[2]).fit(np.abs(X).round(), y)
    with pytest.raises(sc.ModelError, match="no categories"):
        Trees.from_sklearn(tree)


def test_survives_saving(tmp_path):
    sc.write_archive(tmp_path / "trees", "test", 1, {"trees": FOREST.state()})
    loaded = Trees(**sc.read_archive(tmp_path / "trees", "test", 1)["trees"])
    np.testing.assert_array_equal(loaded.predict(X), FOREST.predict(X))


def test_joined_ensembles_predict_side_by_side():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.normal(size=200)
    forests = [RandomForestRegressor(count, max_depth=count).fit(X, y) for count in (5, 1, 3)]
    joined = Trees.joined([Trees.from_sklearn(forest) for forest in forests])
    np.testing.assert_allclose(joined.predict(X).T, [forest.predict(X) for forest in forests])


def test_a_row_does_not_depend_on_its_batch():
    alone = np.vstack([FOREST.predict(row[None]) for row in X])
    np.testing.assert_array_equal(FOREST.predict(np.asfortranarray(X)), alone)
    assert FOREST.predict(X[:0]).shape == (0, 1)


def test_memory_does_not_grow_with_rows_times_trees():
    trees = Trees.from_sklearn(ExtraTreesRegressor(100, max_depth=2).fit(X, y))
    rows = np.tile(X, (100, 1))
    tracemalloc.start()
    trees.predict(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * len(rows) * 100 / 5


@given(node=st.integers(0, len(FOREST.child) - 1), child=st.integers(-5, len(FOREST.child) + 5))
def test_any_wrong_link_is_refused(node, child):
    links = FOREST.child.copy()
    links[node] = child + (child == links[node])
    with pytest.raises(sc.StoreError, match="damaged"):
        Trees(**{**FOREST.state(), "child": links})


@pytest.mark.parametrize(
    "damage",
    [
        {"value": FOREST.value[:-1]},
        {"feature": FOREST.feature - 1},
        {"threshold": np.zeros_like(FOREST.threshold)},
        {"sizes": np.array([2**40])},
        {"child": FOREST.child.astype(float)},
        {"offset": "text"},
    ],
)
def test_other_damage_is_refused(damage):
    with pytest.raises(sc.StoreError, match="damaged"):
        Trees(**{**FOREST.state(), **damage})


def test_too_few_features_are_refused():
    with pytest.raises(sc.DataError, match="got 1"):
        FOREST.predict(X[:, :1])
