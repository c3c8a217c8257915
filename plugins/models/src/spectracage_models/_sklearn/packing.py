"""scikit-learn estimators as bytes that can be opened without running code.

skops builds only the estimators of scikit-learn and chemotools, numpy's values and the types listed
here. It does not look inside them, so trees, which compiled code walks unchecked, are checked after
loading.
"""

from __future__ import annotations

import copy
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import spectracage as sc

from spectracage_models._sklearn import forests, records
from spectracage_models._sklearn.records import parts, qualified_name
from spectracage_models._sklearn.structure import kind

_LOSSES = (
    "CyAbsoluteError CyHalfGammaLoss CyHalfPoissonLoss CyHalfSquaredError CyHalfTweedieLoss "
    "CyHalfTweedieLossIdentity CyHuberLoss CyPinballLoss"
)
_ALLOWED_BY_MODULE = {
    "collections": "OrderedDict defaultdict",
    "builtins": "dict float int list slice",
    "chemotools.utils._whittaker_solvers": "BandedSolver SparseSolver",
    "ikpls.numpy": "PLS",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMRegressor",
    "numpy": "dtype float32 float64 mean median",
    "scipy.sparse._csc": "csc_array csc_matrix",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "scipy.sparse._dia": "dia_array dia_matrix",
    "sklearn._loss.link": "IdentityLink Interval LogLink",
    "sklearn._loss.loss": "AbsoluteError HalfGammaLoss HalfPoissonLoss HalfSquaredError "
    "HalfTweedieLoss HalfTweedieLossIdentity HuberLoss PinballLoss",
    "sklearn._loss._loss": _LOSSES,
    "_loss": _LOSSES,  # as that module names itself in scikit-learn 1.6 to 1.8
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.feature_selection._mutual_info": "mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "f_regression r_regression",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct ExpSineSquared Exponentiation "
    "Matern Product RBF RationalQuadratic Sum WhiteKernel",
    "sklearn.impute._iterative": "_ImputerTriplet",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64 "
    "MinkowskiDistance64 newObj",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score "
    "root_mean_squared_error",
    "sklearn.metrics._scorer": "_PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "KFold LeaveOneOut RepeatedKFold ShuffleSplit",
    "sklearn.neighbors._ball_tree": "BallTree newObj",
    "sklearn.neighbors._kd_tree": "KDTree newObj",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
}
ALLOWED = frozenset(
    [f"{module}.{name}" for module, names in _ALLOWED_BY_MODULE.items() for name in names.split()]
    + [forests.TREE, forests.HISTOGRAM_TREE]
)
#: Estimators that come to hold something else once they are fitted.
_NEVER_STORED = ("Birch", "BisectingKMeans", "SplineTransformer")
#: Attributes that no prediction reads. Most have a value for each training row.
_UNUSED = (
    *("x_scores_", "y_scores_", "_x_scores", "_y_scores", "x_scores_orth_", "T", "oob_prediction_"),
    *("_sample_weight", "inlier_mask_", "outliers_", "scores_", "cv_values_", "cv_results_"),
    "R_Y",
)
#: Attributes that are training rows, or each feature's extremes, which may all be one row's.
_MADE_OF_ROWS = (
    *("_fit_X", "X_fit_", "X_train_", "support_vectors_", "component_indices_", "X_thresholds_"),
    *("quantiles_", "data_min_", "max_abs_", "bin_edges_", "categories_"),
)


class UntrustedError(sc.StoreError):
    """The archive names something that could run code."""


def obstacle(estimator: Any) -> str | None:
    """The first thing in an estimator that may not be stored, now or once it is fitted."""
    for part in parts(estimator, skip=_UNUSED):
        name = qualified_name(part)
        is_data = isinstance(part, dict | list | tuple | set | np.ndarray)
        if not (name in ALLOWED or is_data or is_estimator(part)) or kind(part) in _NEVER_STORED:
            return name
        marked = getattr(part, "__dict__", {}).get("categorical_features")
        if forests.has_categories(part) or not (marked is None or isinstance(marked, str)):
            return "categorical splits"
    return None


def is_estimator(value: Any) -> bool:
    is_ours = qualified_name(value).startswith(("sklearn.", "chemotools."))
    return is_ours and hasattr(value, "get_params") and hasattr(value, "fit")


def estimator_class(name: str) -> type | None:
    """The estimator of that library and name, whichever private module has it in this version."""
    library, *_, last = name.split(".")
    return _estimators(library).get(last) if library in ("sklearn", "chemotools") else None


@cache
def _estimators(library: str) -> dict[str, type]:
    with warnings.catch_warnings(action="ignore"):
        try:
            return dict(import_module(f"{library}.utils.discovery").all_estimators())
        except ImportError:
            return {}


def holds_rows(estimator: Any) -> bool:
    """Whether a training spectrum or lab value can be read out of the estimator as it is stored."""
    for part in parts(estimator):
        name = qualified_name(part)
        if name in (forests.TREE, forests.HISTOGRAM_TREE):
            nodes = forests.nodes_of(part)
            if (nodes.rows[nodes.left == -1] == 1).any():
                return True
        held = part.saved if isinstance(part, records.Record) else getattr(part, "__dict__", {})
        if held.keys() & _MADE_OF_ROWS and not hasattr(part, "__qualname__"):
            return True
    return False


def dumps(estimator: Any) -> bytes:
    import skops.io

    unknown = obstacle(estimator)
    if unknown is None:
        packed: bytes = skops.io.dumps(_without_rows(estimator))
        unknown = ", ".join(_audit(packed)[1])
        if not unknown:
            return packed
    raise sc.StoreError(
        f"The estimator holds {unknown}, which cannot be stored safely. "
        "Keep the estimator yourself, and pass it as model= when you load the cage."
    )


def _without_rows(estimator: Any) -> Any:
    bare = copy.deepcopy(estimator)
    for part in parts(bare):
        if not hasattr(part, "__qualname__"):
            held = getattr(part, "__dict__", {})
            held.update(dict.fromkeys(held.keys() & _UNUSED))
    return bare


def loads(packed: bytes) -> Any:
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    try:
        records.read(packed)  # which holds it to the memory budget
        trusted, unknown = _audit(packed)
        if unknown:
            raise UntrustedError(
                f"The stored estimator holds {', '.join(unknown)}, and opening that could run "
                "code. If you trust it, load it yourself with skops and pass the object."
            )
        # The callers check what another version makes of it.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            estimator = skops.io.loads(packed, trusted=trusted)
        for part in parts(estimator):
            _check_trees(part)
    except sc.SpectracageError:
        raise
    except Exception as error:
        raise sc.StoreError(f"The stored estimator is damaged: {error}") from error
    return estimator


def _audit(packed: bytes) -> tuple[list[str], list[str]]:
    """The types in the archive that skops does not know: those that we trust, and the others."""
    import skops.io

    def is_trusted(name: str) -> bool:
        if name.startswith("chemotools.") and not _estimators("chemotools"):
            raise ImportError("it needs chemotools, which is not installed")
        return name in ALLOWED or qualified_name(estimator_class(name)) == name

    names = skops.io.get_untrusted_types(data=packed)
    return [name for name in names if is_trusted(name)], [n for n in names if not is_trusted(n)]


def _check_trees(owner: Any) -> None:
    """Check the trees that ``owner`` walks against the width that it demands of its input."""
    held = getattr(owner, "__dict__", {})
    trees = [held["tree_"]] if "tree_" in held else []
    if qualified_name(owner).startswith("sklearn.ensemble._gb."):
        stages = held.get("estimators_", np.empty((0, 1)))
        if not stages.shape[1] == held.get("n_trees_per_iteration_", 1) == 1:
            raise ValueError("a boosted regressor has one tree in each stage")
        trees += [stage.tree_ for stage in stages.flat]
    if any(not 0 < tree.node_count <= tree.capacity or not tree.value[0].size for tree in trees):
        raise ValueError("a tree miscounts its nodes")
    histograms = [tree for stage in held.get("_predictors", ()) for tree in stage]
    if (
        any(tree.nodes["is_categorical"].any() for tree in histograms)
        or (trees + histograms and held.get("_preprocessor") is not None)
        or forests.has_categories(owner)
    ):
        raise ValueError("categorical splits are not supported")
    for tree in trees + histograms:
        forests.check(forests.nodes_of(tree), owner.n_features_in_)
