"""scikit-learn estimators as bytes that can be opened without running code.

skops builds only scikit-learn's own estimators, numpy's values and the types listed here. It does
not look inside them, so trees, which compiled code walks unchecked, are checked after loading.
"""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
import spectracage as sc

_TREE = "sklearn.tree._tree.Tree"
_HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"

_ALLOWED_BY_MODULE = {
    "collections": "OrderedDict defaultdict",
    "builtins": "dict float int list slice",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMRegressor",
    "numpy": "dtype float32 float64 mean median",
    "sklearn._loss.link": "IdentityLink Interval LogLink",
    "sklearn._loss.loss": "AbsoluteError HalfGammaLoss HalfPoissonLoss HalfSquaredError "
    "HalfTweedieLoss HalfTweedieLossIdentity HuberLoss PinballLoss",
    "sklearn._loss._loss": "CyAbsoluteError CyHalfGammaLoss CyHalfPoissonLoss CyHalfSquaredError "
    "CyHalfTweedieLoss CyHalfTweedieLossIdentity CyHuberLoss CyPinballLoss",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.feature_selection._mutual_info": "mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "f_regression r_regression",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct ExpSineSquared Exponentiation "
    "Matern Product RBF RationalQuadratic Sum WhiteKernel",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64 newObj",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score "
    "root_mean_squared_error",
    "sklearn.metrics._scorer": "_PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "KFold LeaveOneOut RepeatedKFold ShuffleSplit",
    "sklearn.neighbors._kd_tree": "KDTree newObj",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
}
_ALLOWED = frozenset(
    [f"{module}.{name}" for module, names in _ALLOWED_BY_MODULE.items() for name in names.split()]
    + [_TREE, _HISTOGRAM_TREE]
)
_PLAIN = (str, bytes, int, float, slice, np.generic, np.dtype, np.ufunc)
_RANDOM = (np.random.RandomState, np.random.Generator)
_CONTAINERS = (dict, list, tuple, set, np.ndarray)


def obstacle(estimator: Any) -> str | None:
    """The first thing in an estimator that may not be stored. Far cheaper than trying to."""
    for part in _parts(estimator):
        name = _name(part)
        is_estimator = name.startswith("sklearn.") and hasattr(part, "get_params")
        is_data = isinstance(part, _CONTAINERS) or scipy.sparse.issparse(part)
        if not (name in _ALLOWED or is_data or (is_estimator and hasattr(part, "fit"))):
            return name
        if name == _HISTOGRAM_TREE and part.nodes["is_categorical"].any():
            return "categorical splits"
    return None


def dumps(estimator: Any) -> bytes:
    import skops.io

    unknown = obstacle(estimator)
    if unknown is None:
        packed: bytes = skops.io.dumps(estimator)
        unknown = ", ".join(_unknown_types(packed))
        if not unknown:
            return packed
    raise sc.StoreError(
        f"The estimator holds {unknown}, which cannot be stored safely. "
        "Keep the estimator yourself, and pass it as model= when you load the cage."
    )


def loads(packed: bytes) -> Any:
    import skops.io

    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        sc.require_memory(size, "Unpacking the estimator", "use a smaller model")
        if unknown := _unknown_types(packed):
            raise sc.StoreError(
                f"The stored estimator holds {', '.join(unknown)}, and opening that could run "
                "code. If you trust it, load it yourself with skops and pass the object."
            )
        estimator = skops.io.loads(packed, trusted=sorted(_ALLOWED))
        for part in _parts(estimator):
            _check_trees(part)
    except sc.SpectracageError:
        raise
    except Exception as error:
        raise sc.StoreError(
            f"The stored estimator is damaged, or does not suit this scikit-learn: {error}"
        ) from error
    return estimator


def _unknown_types(packed: bytes) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=packed)) - _ALLOWED)


def _name(value: Any) -> str:
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def _parts(root: Any) -> Iterator[Any]:
    """Every object within ``root`` but the plain values, once each."""
    seen, pending = set(), [root]
    while pending:
        value = pending.pop()
        if value is None or isinstance(value, _PLAIN + _RANDOM) or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, np.ndarray):
            pending.extend(value.flat if value.dtype == object else ())
        elif isinstance(value, _CONTAINERS):
            pending.extend(value)
        elif _name(value) == "lightgbm.basic.Booster":  # it is stored as text, less its handles
            pending.append(value.params)
        elif not hasattr(value, "__qualname__"):
            pending.extend(getattr(value, "__dict__", {}).values())


def _check_trees(owner: Any) -> None:
    """Check the trees that ``owner`` walks against the width that it demands of its input."""
    held = getattr(owner, "__dict__", {})
    trees = [held["tree_"]] if "tree_" in held else []
    if _name(owner).startswith("sklearn.ensemble._gb."):
        stages = held.get("estimators_", np.empty((0, 1)))
        if (
            stages.shape[1] != owner.__dict__.get("n_trees_per_iteration_", 1)
            or stages.shape[1] > 1
        ):
            raise ValueError("a boosted regressor has one tree in each stage")
        trees += [stage.tree_ for stage in stages.flat]
    for tree in trees:
        if not 0 < tree.node_count <= tree.capacity or tree.value[0].size == 0:
            raise ValueError("a tree miscounts its nodes")
        left, right = tree.children_left, tree.children_right
        _check_nodes(left != -1, left, right, tree.feature, owner.n_features_in_)
    for stage in held.get("_predictors", ()):
        for nodes in (tree.nodes for tree in stage):
            if nodes["is_categorical"].any() or held.get("_preprocessor") is not None:
                raise ValueError("categorical splits are not supported")
            links = nodes["left"], nodes["right"], nodes["feature_idx"]
            _check_nodes(nodes["is_leaf"] == 0, *links, owner.n_features_in_)


def _check_nodes(
    splits: sc.Array, left: sc.Array, right: sc.Array, feature: sc.Array, width: int
) -> None:
    # Children that follow their parent rule out cycles as well.
    count, parents = len(splits), np.flatnonzero(splits)
    children, feature = np.stack([left[parents], right[parents]]), feature[parents]
    if count == 0 or ((children <= parents) | (children >= count)).any():
        raise ValueError("a tree points outside its own nodes")
    if ((feature < 0) | (feature >= width)).any():
        raise ValueError("a tree splits on a feature that does not exist")
