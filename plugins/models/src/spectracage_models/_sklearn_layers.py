"""The linear head and the hidden layer of those scikit-learn estimators that have them.

Estimators are recognised by their exact class: a subclass may predict in some other way.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
import spectracage as sc

_LINEAR = {
    "ARDRegression",
    "BayesianRidge",
    "ElasticNet",
    "ElasticNetCV",
    "HuberRegressor",
    "Lars",
    "LarsCV",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LassoLarsCV",
    "LassoLarsIC",
    "LinearRegression",
    "LinearSVR",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "OrthogonalMatchingPursuit",
    "OrthogonalMatchingPursuitCV",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
    "TheilSenRegressor",
}


def split(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers and the final regressor, looking through Pipelines and searches."""
    if _kind(estimator) in ("GridSearchCV", "RandomizedSearchCV"):
        return split(getattr(estimator, "best_estimator_", estimator.estimator))
    if _kind(estimator) != "Pipeline":
        return [], estimator
    *before, last = (step for _, step in estimator.steps)
    inner, final = split(last)
    return [step for step in before if step not in (None, "passthrough")] + inner, final


def capabilities(final: Any) -> set[str]:
    if _kind(final) == "PLSRegression":
        return {"head", "activations"}
    if _kind(final) == "MLPRegressor" and np.size(final.hidden_layer_sizes):
        has_link = getattr(final, "loss", None) == "poisson"
        return {"activations"} if has_link else {"head", "activations"}
    single = final.estimator if _kind(final) == "MultiOutputRegressor" else final
    return {"head"} if _kind(single) in _LINEAR else set()


def solves_ridge(estimator: Any) -> bool:
    """Whether a refit gives just what the closed form gives. In a Pipeline the features move."""
    return (
        _kind(estimator) == "Ridge"
        and estimator.fit_intercept
        and estimator.solver_ in ("cholesky", "svd")
        and np.ndim(estimator.alpha) == 0
        and bool(estimator.alpha > 0)
    )


def head(final: Any, exact: bool) -> sc.Head:
    if _kind(final) == "MLPRegressor":
        return sc.Head(_dense(final.coefs_[-1]), _dense(final.intercepts_[-1]), final.alpha)
    if _kind(final) == "PLSRegression":
        count = final.x_rotations_.shape[1]
        spectra = final.inverse_transform(np.eye(count + 1, count))
        return sc.Head((spectra[:-1] - spectra[-1]) @ final.coef_.T, _dense(final.intercept_))
    if _kind(final) == "MultiOutputRegressor":
        heads = [head(single, exact) for single in final.estimators_]
        return sc.Head(
            np.hstack([one.weights for one in heads]),
            np.hstack([one.intercept for one in heads]),
            float(np.mean([one.penalty for one in heads])),
        )
    weights = np.atleast_2d(_dense(final.coef_)).T
    intercept = np.zeros(weights.shape[1]) + final.intercept_
    return sc.Head(weights, intercept, _ridge_penalty(final), exact=exact)


def head_features(final: Any, values: Any) -> sc.Array:
    if _kind(final) == "PLSRegression":
        return activations(final, values)
    if _kind(final) == "MLPRegressor":
        return _activate(final.activation, activations(final, values))
    return _dense(values)


def activations(final: Any, values: Any) -> sc.Array:
    """PLS scores, or the last hidden layer's pre-activations."""
    if _kind(final) == "PLSRegression":
        return _dense(final.transform(values))
    hidden = _dense(values) @ final.coefs_[0] + final.intercepts_[0]
    for weights, bias in zip(final.coefs_[1:-1], final.intercepts_[1:-1], strict=True):
        hidden = _activate(final.activation, hidden) @ weights + bias
    return np.asarray(hidden)


def _activate(name: str, values: sc.Array) -> sc.Array:
    if name == "logistic":
        return np.asarray(scipy.special.expit(values))
    return (
        np.maximum(values, 0) if name == "relu" else np.tanh(values) if name == "tanh" else values
    )


def _ridge_penalty(final: Any) -> float:
    match _kind(final):
        case "Ridge":
            return float(np.mean(final.alpha))
        case "RidgeCV":
            return float(np.mean(final.alpha_))
        case "BayesianRidge":
            return float(final.lambda_ / final.alpha_)
    return 0.0


def _kind(estimator: Any) -> str | None:
    cls = type(estimator)
    return cls.__name__ if cls.__module__.startswith("sklearn.") else None


def _dense(values: Any) -> sc.Array:
    return np.array(values.toarray() if hasattr(values, "toarray") else values, dtype=np.float64)
