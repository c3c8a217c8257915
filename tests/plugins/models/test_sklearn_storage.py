import numpy as np
import pytest
import skops.io
import spectracage as sc
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from spectracage_models import load_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RIDGE = linear_model.Ridge()
TREES = [
    DecisionTreeRegressor(max_depth=2),
    ensemble.RandomForestRegressor(2),
    ensemble.GradientBoostingRegressor(n_estimators=2),
    ensemble.HistGradientBoostingRegressor(max_iter=2),
]


def kind(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize(
    "estimator",
    [
        *TREES,
        ensemble.AdaBoostRegressor(n_estimators=2),
        ensemble.BaggingRegressor(n_estimators=2, max_features=0.5),
        ensemble.GradientBoostingRegressor(n_estimators=2, loss="huber"),
        ensemble.StackingRegressor([("a", RIDGE), ("b", SVR())], cv=2),
        linear_model.ElasticNetCV(cv=2),
        linear_model.SGDRegressor(),
        linear_model.TweedieRegressor(),
        GaussianProcessRegressor(2 * RBF() + WhiteKernel(), optimizer=None),
        GridSearchCV(PLSRegression(), {"n_components": [2]}, cv=KFold(2)),
        GridSearchCV(RIDGE, {"alpha": [1]}, cv=2, scoring="neg_mean_squared_error"),
        KernelRidge(kernel="rbf"),
        KNeighborsRegressor(),
        MLPRegressor(hidden_layer_sizes=(4,), max_iter=3),
        TransformedTargetRegressor(RIDGE, func=np.log, inverse_func=np.exp),
        make_pipeline(SimpleImputer(), preprocessing.RobustScaler(), PCA(3), SVR()),
        make_pipeline(preprocessing.PolynomialFeatures(), SelectKBest(f_regression), RIDGE),
        make_pipeline(preprocessing.PowerTransformer(), preprocessing.MinMaxScaler(), RIDGE),
        make_pipeline(make_column_transformer((PCA(2), slice(5)), remainder="passthrough"), RIDGE),
    ],
    ids=kind,
)
def test_ordinary_estimators_travel(fit, through_a_file, X, estimator):
    model = fit(estimator)
    assert "store" in model.capabilities
    assert_allclose(through_a_file(model).predict(X), model.predict(X))


def double(X):
    return 2 * X


def test_the_users_own_function_neither_travels_nor_loads(fit, tmp_path):
    model = fit(make_pipeline(preprocessing.FunctionTransformer(double), RIDGE))
    assert model.capabilities == {"refit", "head"}
    with pytest.raises(sc.StoreError, match="double"):
        model.store()
    skops.io.dump(model.estimator, tmp_path / "model.skops")
    with pytest.raises(sc.StoreError, match=r"double.*could run code"):
        load_model(str(tmp_path / "model.skops"))


@pytest.mark.parametrize("estimator", TREES, ids=kind)
@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [("child", 10**6, "outside"), ("child", 0, "outside"), ("feature", 12, "does not exist")],
)
def test_a_damaged_tree_is_refused(fit, through_a_file, y, estimator, field, value, complaint):
    model = fit(estimator, y=y[:, :1])
    if hasattr(model.estimator, "_predictors"):
        nodes = model.estimator._predictors[1][0].nodes
        nodes["right" if field == "child" else "feature_idx"][0] = value
    else:
        tree = np.ravel(getattr(model.estimator, "estimators_", model.estimator))[-1].tree_
        (tree.children_right if field == "child" else tree.feature)[0] = value
    with pytest.raises(sc.StoreError, match=complaint):
        through_a_file(model)
