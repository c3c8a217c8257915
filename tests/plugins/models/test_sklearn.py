import pickle

import numpy as np
import pandas as pd
import pytest
import spectracage as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import SVR

pytestmark = pytest.mark.filterwarnings("error", "ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def table(X):
    return pd.DataFrame(X, columns=[f"wl {400 + i}" for i in range(X.shape[1])])


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LinearRegression(fit_intercept=False),
        linear_model.RidgeCV(),
        linear_model.BayesianRidge(),
        linear_model.MultiTaskLasso(0.01),
        PLSRegression(3),
        make_pipeline(StandardScaler(), "passthrough", PLSRegression(3, scale=False)),
        make_pipeline(PCA(4), make_pipeline(StandardScaler(), linear_model.HuberRegressor())),
        make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(6, 5), max_iter=5)),
        MLPRegressor(hidden_layer_sizes=(5,), activation="logistic", max_iter=5),
        MLPRegressor(hidden_layer_sizes=(5, 4), activation="tanh", max_iter=5),
        GridSearchCV(PLSRegression(), {"n_components": [2, 3]}, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_head_gives_the_estimators_own_prediction(fit, X, y, estimator, outputs):
    model = fit(estimator, y=y[:, :outputs])
    assert "head" in model.capabilities
    assert not model.head.exact
    expected = model.estimator.predict(X).reshape(len(X), outputs)
    assert_allclose(model.head.predict(model.head_features(X)), expected, atol=1e-10)


def test_only_a_bare_ridge_that_was_fitted_here_is_exact(fit, X, y):
    ridge = linear_model.Ridge(0.5)
    assert fit(ridge).head.exact
    assert fit(ridge).head.penalty == 0.5
    assert not fit(make_pipeline(PCA(3), ridge)).head.exact
    assert not fit(linear_model.Ridge(positive=True)).head.exact
    assert not sc.as_model(ridge.fit(X, y, sample_weight=X[:, 0] ** 2)).head.exact


def test_links_and_subclasses_have_no_head(fit):
    class Clipped(linear_model.Ridge):
        def predict(self, X):
            return super().predict(X).clip(4)

    assert "head" not in fit(linear_model.PoissonRegressor()).capabilities
    assert fit(Clipped()).capabilities == {"refit", "sample-weights"}


@pytest.mark.parametrize(
    "estimator",
    [SVR(), make_pipeline(PCA(3), SVR()), make_pipeline(SelectKBest(f_regression, k=3), SVR())],
)
def test_single_output_estimators_take_several_targets(fit, X, y, estimator):
    each = [clone(estimator).fit(X, target).predict(X) for target in y.T]
    assert_allclose(fit(estimator).predict(X), np.transpose(each))


def test_the_users_estimator_and_arrays_are_never_altered(fit, X, y, rng):
    search = GridSearchCV(
        ensemble.ExtraTreesRegressor(2), {"max_depth": [2, 3]}, cv=KFold(2, shuffle=True)
    )
    pipeline = make_pipeline(StandardScaler(copy=False), search)
    original, before = X.copy(), pickle.dumps(pipeline)
    first, again, other = (fit(pipeline, seed=seed).predict(X) for seed in (0, 0, 1))
    assert pickle.dumps(pipeline) == before
    assert_array_equal(first, again)
    assert not np.allclose(first, other)

    before = pickle.dumps(pipeline.fit(X.copy(), y))
    sc.as_model(pipeline).refit(X[:40], y[:40], rng).predict(X)
    assert pickle.dumps(pipeline) == before
    assert_array_equal(X, original)


def test_a_given_seed_is_kept(fit, X, y):
    forest = ensemble.ExtraTreesRegressor(2, random_state=5)
    assert_array_equal(fit(forest).predict(X + 0.1), forest.fit(X, y).predict(X + 0.1))


def test_a_frozen_regressor_cannot_be_refitted(X, y):
    frozen = FrozenEstimator(linear_model.Ridge().fit(X, y))
    assert "refit" not in sc.as_model(frozen).capabilities
    assert "refit" not in sc.as_model(make_pipeline(frozen)).capabilities


def test_columns_are_matched_by_name(table, y, rng, through_a_file):
    picker = make_column_transformer((StandardScaler(), list(table.columns[2:6])))
    pipeline = make_pipeline(picker, linear_model.Ridge()).fit(table, y)
    expected = pipeline.predict(table)
    assert_allclose(sc.as_model(pipeline).predict(table.to_numpy()), expected)

    shuffled = table.iloc[:, ::-1].assign(extra=1.0)
    assert_allclose(sc.as_model(pipeline).predict(shuffled), expected)
    X, model = shuffled.to_numpy(), sc.as_model(pipeline).for_features(13, list(shuffled))
    for same in (model.refit(X, y, rng), pickle.loads(pickle.dumps(model)), through_a_file(model)):
        assert_allclose(same.predict(X), expected)
    assert_allclose(model.head.predict(model.head_features(X)), expected)

    learner = sc.hooks().hook.spectracage_adapt_model(model=clone(pipeline))
    assert_allclose(learner.for_features(13, list(shuffled)).fit(X, y, rng).predict(X), expected)


def test_other_columns_are_refused(table, y):
    model = sc.as_model(linear_model.Ridge().fit(table, y))
    with pytest.raises(sc.DataError, match=r"lacks 1 of its 12 \(wl 400\)"):
        model.for_features(12, ["wl 399", *table.columns[1:]])
    with pytest.raises(sc.ModelError, match="fitted on 12 features, and the data has 3"):
        model.predict(np.ones((2, 3)))


@pytest.mark.parametrize("estimator", [linear_model.LogisticRegression(), StandardScaler()])
def test_only_regressors_are_taken(estimator):
    with pytest.raises(sc.ModelError, match="Expected a regressor"):
        sc.as_model(estimator)


def test_a_failure_to_fit_names_its_cause(fit):
    with pytest.raises(sc.ModelError, match=r"PLSRegression cannot be fitted.*n_components"):
        fit(PLSRegression(50))


def test_numbers_match_as_labels_however_they_are_written(X, y):
    table = pd.DataFrame(X, columns=[f"{850 + 2 * i}.0" for i in range(12)])
    ridge, names = linear_model.Ridge().fit(table, y), [str(872 - 2 * i) for i in range(12)]
    model = sc.as_model(ridge).for_features(12, names)
    assert_allclose(model.predict(X[:, ::-1]), ridge.predict(table))


def test_a_pipeline_shows_what_its_last_step_is_given(fit, through_a_file, X):
    model = fit(make_pipeline(Normalizer(), PCA(4), linear_model.Ridge()))
    assert "linear" not in model.capabilities
    for same in (model, through_a_file(model)):
        assert_allclose(same.inputs(X), model.estimator[:-1].transform(X), atol=1e-12)
        assert_allclose(same.regressor.predict(same.inputs(X)), model.predict(X))
        assert "linear" in same.regressor.capabilities


@pytest.mark.parametrize("last", [PLSRegression(2), linear_model.HuberRegressor()])
def test_linear_steps_and_a_linear_regressor_make_one_map(table, y, last):
    pipeline = make_pipeline(StandardScaler(), PCA(4), last).fit(table, y[:, 0])
    wider = table.iloc[:, ::-1].assign(unused=2.0)
    model = sc.as_model(pipeline).for_features(13, list(wider))
    W, b = model.linear_map()
    assert_allclose((wider.to_numpy() @ W + b)[:, 0], pipeline.predict(table))
    assert_array_equal(model.gradients(wider.to_numpy())[5], W)


@pytest.mark.parametrize(
    "last",
    [
        linear_model.BayesianRidge(),
        linear_model.ARDRegression(),
        GaussianProcessRegressor(alpha=0.01, optimizer=None),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_return_std_gives_quantiles(fit, through_a_file, X, y, last):
    pipeline = make_pipeline(Normalizer(), last)
    model, levels = fit(pipeline), np.array([0.1, 0.5, 0.975])
    mean, sigma = pipeline.fit(X, y[:, 1]).predict(X + 0.2, return_std=True)
    for same in (model, through_a_file(model)):
        assert "quantiles" in same.capabilities
        assert_allclose(
            same.quantiles(X + 0.2, levels)[..., 1].T, norm(mean, sigma).ppf(levels[:, None]).T
        )


def test_weights_reach_the_regressor(X, y, rng):
    weights = rng.uniform(0.1, 3, len(X))
    pipeline = make_pipeline(StandardScaler(), SVR())
    learner = sc.hooks().hook.spectracage_adapt_model(model=pipeline)
    model = learner.fit(X, y, rng, weights)
    expected = clone(pipeline).fit(X, y[:, 1], svr__sample_weight=weights).predict(X)
    for same in (model, model.refit(X, y, rng, weights=weights)):
        assert_allclose(same.predict(X)[:, 1], expected)
    assert "sample-weights" not in sc.as_model(PLSRegression().fit(X, y)).capabilities


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-15, 1), (1, 1e-12)])
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(3, max_depth=3),
        make_pipeline(PCA(3), ensemble.GradientBoostingRegressor(n_estimators=30)),
        ensemble.HistGradientBoostingRegressor(max_iter=30, min_samples_leaf=5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_trees_learn_from_tiny_numbers(fit, X, y, rng, estimator, x_unit, y_unit):
    X, y = X * x_unit, y[:, :1] * y_unit
    model = fit(estimator, X, y)
    for same in (model, model.refit(X, y, rng)):
        assert np.std(same.predict(X) - y) < 0.4 * y.std()


def test_a_fitted_forest_that_saw_no_difference_is_refused(X, y):
    with pytest.raises(sc.ModelError, match=r"predicts a constant.*rescale"):
        sc.as_model(ensemble.RandomForestRegressor(2).fit(X, y * 1e-12))


def test_a_search_by_group_is_not_refitted(fit, X, y):
    search = GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]}, cv=GroupKFold(2))
    with pytest.raises(sc.ModelError, match=r"Fit it yourself.*calibration"):
        fit(search)
    assert "refit" not in sc.as_model(search.fit(X, y, groups=np.arange(80) // 4)).capabilities


def test_a_refit_that_fails_points_to_calibration(X, y, rng):
    model = sc.as_model(PLSRegression(10).fit(X, y))
    with pytest.raises(sc.ModelError, match=r"refit=False.*calibration"):
        model.refit(X[:5], y[:5], rng)


def test_a_row_outside_a_steps_domain_fails_alone(fit, through_a_file, X):
    steps = FunctionTransformer(np.log), PolynomialFeatures(1), linear_model.Ridge()
    X = np.abs(X)
    model = fit(make_pipeline(*steps), X)
    expected, X[3, 0] = model.predict(X), -1
    expected[3] = np.nan
    for same in (model, through_a_file(model)):
        with np.errstate(invalid="ignore"):
            assert_allclose(same.predict(X), expected)
            assert np.isnan(same.inputs(X)).any(axis=1).sum() == 1


def test_a_last_step_gets_its_input_in_the_form_that_it_had(X, y):
    class OfImages(linear_model.Ridge):
        def fit(self, X, y):
            return super().fit(X[:, 0], y)

        def predict(self, X):
            return super().predict(X[:, 0])

    pipeline = make_pipeline(FunctionTransformer(lambda X: X.reshape(-1, 2, 6)), OfImages())
    cage = sc.Runner(pipeline.fit(X, y), ["applicability.q"]).fit(sc.Dataset(X, y))
    assert_allclose(cage.assess(X).prediction, pipeline.predict(X))


def test_a_pickle_holds_no_row_and_opens_under_its_first_name(fit, X):
    model = fit(linear_model.Ridge())
    expected = model.predict(X)
    assert X[0].tobytes() not in pickle.dumps(model)
    as_it_was = pickle.dumps(model, protocol=2).replace(b"_sklearn.adapter", b"_sklearn")
    assert_array_equal(pickle.loads(as_it_was).predict(X), expected)
