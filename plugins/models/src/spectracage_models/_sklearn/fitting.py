"""Fitting a copy of an estimator, and what must be known of it beforehand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import spectracage as sc
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from spectracage_models import _columns, _lightgbm
from spectracage_models._sklearn import structure
from spectracage_models._sklearn.structure import kind
from spectracage_models._weights import Weights

_GROW_TREES = (
    *("DecisionTreeRegressor", "ExtraTreeRegressor", "RandomForestRegressor"),
    *("ExtraTreesRegressor", "GradientBoostingRegressor", "AdaBoostRegressor", "BaggingRegressor"),
)
# scikit-learn's trees take values within 1e-7 for equal, and a variance under 2e-16 for none.
_TOO_FINE_FOR_TREES = 1e-5


def fit_copy(
    estimator: Any,
    names: Sequence[str] | None,
    X: sc.Array,
    y: sc.Array,
    rng: np.random.Generator,
    weights: Weights,
) -> Any:
    """With ``names``, it is fitted on a DataFrame. Raises what the last way to fit it raised."""
    template = _seeded_clone(estimator, rng)
    if y.shape[1] == 1 and get_tags(structure.split(template)[1]).target_tags.single_output:
        y = y[:, 0]
    if weights is not None and weight_keyword(template) is None:
        raise ValueError("it takes no sample weights")
    *earlier, last = _ways_to_fit(template, several_targets=y[0].size > 1)
    for candidate in (*earlier, last):
        extra = {} if weights is None else {weight_keyword(candidate): np.array(weights)}
        try:
            candidate.fit(_columns.table(np.array(X), names), np.array(y), **extra)
            break
        except (ValueError, TypeError):
            if candidate is last:
                raise
    return candidate


def weight_keyword(estimator: Any) -> Any:
    """The argument of ``fit`` that brings weights to the regressor, or None if it takes none."""
    if kind(estimator) == "Pipeline":
        name, last = estimator.steps[-1]
        inner = weight_keyword(last)
        return inner and f"{name}__{inner}"
    if kind(estimator) in (*structure.SEARCHES, "MultiOutputRegressor"):
        return weight_keyword(estimator.estimator)
    if kind(estimator) == "TransformedTargetRegressor":
        return weight_keyword(estimator.regressor)
    return "sample_weight" if structure.takes(estimator, "fit", "sample_weight") else None


def can_be_refitted(estimator: Any) -> bool:
    try:
        copy = clone(estimator)
    except (TypeError, RuntimeError, AttributeError):
        return False
    # A frozen regressor survives cloning, and would have seen the rows that a fold leaves out.
    frozen = any(
        kind(part) == "FrozenEstimator" and not hasattr(part, "transform") for part in _nested(copy)
    )
    return hasattr(copy, "fit") and not frozen and not splits_its_own_rows(copy)


def splits_its_own_rows(estimator: Any) -> bool:
    """Whether it cross-validates by groups or by listed rows, which a refit cannot be given."""
    splitters = (getattr(part, "__dict__", {}).get("cv") for part in _nested(estimator))
    return any(
        isinstance(cv, list | tuple) or "Group" in kind(cv) or kind(cv) == "PredefinedSplit"
        for cv in splitters
    )


def picks_columns(estimator: Any) -> bool:
    return any(kind(part) == "ColumnTransformer" for part in _nested(estimator))


def grows_trees(estimator: Any) -> bool:
    return any(kind(part) in _GROW_TREES for part in _nested(structure.split(estimator)[1]))


def too_fine_for_trees(values: sc.Array) -> bool:
    spread = np.nan_to_num(np.nanstd(values, axis=0))
    varies = spread > 1e-12 * np.nan_to_num(np.abs(values)).max(axis=0)
    return bool(varies.any() and np.median(spread[varies]) < _TOO_FINE_FOR_TREES)


def in_unit_scale(estimator: Any, targets: bool) -> Any:
    """The same estimator, with its regressor given standardised inputs, and maybe targets."""
    copy = clone(estimator)
    if isinstance(copy, Pipeline):
        copy.steps[-1] = (copy.steps[-1][0], in_unit_scale(copy[-1], targets))
        return copy
    scaled = make_pipeline(StandardScaler(), copy)
    transformer = StandardScaler() if targets else None
    return TransformedTargetRegressor(scaled, transformer=transformer, check_inverse=False)


def solves_ridge(estimator: Any) -> bool:
    """Whether a refit gives just what the closed form gives. In a Pipeline the features move."""
    return (
        kind(estimator) == "Ridge"
        and estimator.fit_intercept
        and estimator.solver_ in ("cholesky", "svd")
        and np.ndim(estimator.alpha) == 0
        and bool(estimator.alpha > 0)
    )


def _nested(estimator: Any) -> list[Any]:
    return [estimator, *getattr(estimator, "get_params", dict)().values()]


def _seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    copy = clone(estimator)
    for part, original in zip(_nested(copy), _nested(estimator), strict=True):
        # Splitters have a random_state too, which set_params does not reach.
        held = getattr(part, "__dict__", {})
        is_random = hasattr(part, "fit") or held.get("shuffle", True)
        if held.get("random_state", 0) is None and is_random and not isinstance(part, type):
            part.random_state = int(rng.integers(2**31))
        if isinstance(part, StackingRegressor) and part.final_estimator is None:
            part.final_estimator = RidgeCV()  # its default, without which it cannot be wrapped
        if _lightgbm.is_estimator(part):
            _lightgbm.prepare_clone(part, original)
    return copy


def _ways_to_fit(template: Any, several_targets: bool) -> Iterator[Any]:
    """As it is, and then once per target. Tags miss many estimators that take several."""
    yield clone(template)
    if several_targets:
        if isinstance(template, Pipeline):
            innermost = shared = clone(template)
            while isinstance(innermost[-1], Pipeline):
                innermost = innermost[-1]
            name, final = innermost.steps[-1]
            innermost.set_params(**{name: MultiOutputRegressor(final)})
            yield shared
        yield MultiOutputRegressor(template)
