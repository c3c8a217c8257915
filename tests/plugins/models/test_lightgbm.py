import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from spectracage_models import load_model

pytestmark = pytest.mark.filterwarnings("error")

SETTINGS = {"learning_rate": 0.3, "min_child_samples": 5, "n_jobs": 1}


def train(X, y):
    return lightgbm.train(SETTINGS | {"verbosity": -1}, lightgbm.Dataset(X, y[:, 0]), 6)


def test_an_estimator_is_fitted_quietly_on_several_targets(fit, through_a_file, X, y, capfd):
    model = fit(make_pipeline(StandardScaler(), lightgbm.LGBMRegressor(n_estimators=6, **SETTINGS)))
    prediction = model.predict(X)
    assert capfd.readouterr() == ("", "")
    scaled = StandardScaler().fit_transform(X)
    assert_allclose(prediction[:, 1], train(scaled, y[:, 1:]).predict(scaled))
    assert_allclose(through_a_file(model).predict(X), prediction)


def test_an_estimator_that_stopped_early_can_be_refitted(X, y, rng):
    estimator = lightgbm.LGBMRegressor(n_estimators=6, early_stopping_round=0, verbose=-1)
    model = sc.as_model(estimator.fit(X, y[:, 0]).set_params(early_stopping_round=2))
    assert_allclose(model.refit(X, y[:, :1], rng).predict(X), model.predict(X))


def test_a_booster_is_saved_and_refits_with_its_own_settings(through_a_file, X, y, rng, tmp_path):
    booster = train(X, y)
    booster.save_model(tmp_path / "trees.txt")
    model = sc.as_model(booster)
    read = sc.as_model(load_model(str(tmp_path / "trees.txt")))
    for same in (model, read, through_a_file(model), pickle.loads(pickle.dumps(model))):
        assert_allclose(same.predict(X)[:, 0], booster.predict(X))
        refitted = same.refit(X[:50], y[:50, :1], rng)
        assert_allclose(refitted.predict(X)[:, 0], train(X[:50], y[:50]).predict(X))


def test_columns_are_matched_by_name(X, y):
    table = pd.DataFrame(X, columns=[f"wl {i}" for i in range(12)])
    estimator = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(table, y[:, 0])
    for original in (estimator, estimator.booster_, make_pipeline(estimator)):
        model = sc.as_model(original).for_features(12, list(table)[::-1])
        assert_allclose(model.predict(X[:, ::-1])[:, 0], original.predict(table))
    unnamed = sc.as_model(train(X, y))
    assert np.array_equal(unnamed.for_features(12, list(table)).predict(X), unnamed.predict(X))


@pytest.mark.parametrize(
    "damage", [lambda text: text[:1500], lambda text: text.replace("leaf_value=", "leaf=")]
)
def test_a_damaged_file_is_an_error(X, y, tmp_path, damage):
    (tmp_path / "trees.txt").write_text(damage(train(X, y).model_to_string()))
    with pytest.raises(sc.StoreError, match="LightGBM model"):
        load_model(str(tmp_path / "trees.txt"))


def with_lamps(X, y, **extra):
    table = pd.DataFrame(X).add_prefix("wl").assign(lamp=np.tile([30, 10, 20, 50], 20), **extra)
    return table.astype({"lamp": "category"}), y[:, 0] + np.tile([3, 0, 6, -3], 20)


def test_pandas_categories_are_given_as_their_values(through_a_file, X, y, rng):
    table, target = with_lamps(X, y)
    estimator = lightgbm.LGBMRegressor(n_estimators=6, verbose=-1, **SETTINGS).fit(table, target)
    for original in (estimator, estimator.booster_):
        model, values = sc.as_model(original), table.to_numpy(float)
        for same in (model, through_a_file(model), model.refit(values, target[:, None], rng)):
            assert_allclose(same.predict(values)[:, 0], estimator.predict(table))


def test_categories_that_cannot_be_placed_are_refused(X, y):
    table, target = with_lamps(X, y, wet=np.arange(80) % 2)
    booster = lightgbm.train(SETTINGS | {"verbosity": -1}, lightgbm.Dataset(table, target), 2)
    with pytest.raises(sc.ModelError, match="pandas categoricals"):
        sc.as_model(booster)


def test_the_saved_text_lacks_each_features_extremes(X, y):
    text = sc.as_model(train(X, y)).store()[1]["texts"][0].tobytes().decode()
    assert not re.search(r"feature_infos=.*\d", text)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-15, 1), (1, 1e-12)])
def test_learns_from_tiny_numbers(fit, X, y, x_unit, y_unit):
    model = fit("lightgbm", X * x_unit, y * y_unit, parameters=SETTINGS | {"n_estimators": 9})
    assert np.std(model.predict(X * x_unit) / y_unit - y) < 0.4 * y.std()


def test_a_missing_openmp_is_named(fit, monkeypatch):
    def fail(name):
        raise OSError("Library not loaded: @rpath/libomp.dylib")

    monkeypatch.setattr("spectracage_models._extras.import_module", fail)
    with pytest.raises(sc.ModelError, match="brew install libomp"):
        fit("lightgbm")


def test_a_refit_stops_where_the_original_did(X, y, rng):
    estimator = lightgbm.LGBMRegressor(n_estimators=500, verbose=-1, **SETTINGS)
    stop = lightgbm.early_stopping(2, verbose=False)
    estimator.fit(X[:50], y[:50, 0], eval_X=X[50:], eval_y=y[50:, 0], callbacks=[stop])
    refitted = sc.as_model(estimator).refit(X[:50], y[:50, :1], rng)
    assert_allclose(refitted.predict(X)[:, 0], estimator.predict(X))
