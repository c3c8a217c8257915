"""From a fitted estimator, or a record of one, to plain steps.

Only attributes are read, since a record has no methods. What has no plain form stays with its
library, as a ``Library`` step.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import spectracage as sc

from spectracage_models import _lightgbm
from spectracage_models._sklearn import forests, steps, structure
from spectracage_models._sklearn.library import Library
from spectracage_models._sklearn.records import Record, qualified_name
from spectracage_models._sklearn.regressors import Latent, Linear, Network
from spectracage_models._sklearn.steps import Beside, Chain, Function, Project, Scale, Select, Step
from spectracage_models._sklearn.structure import kind

_FORESTS = ("RandomForestRegressor", "ExtraTreesRegressor")
_LINKED = ("PoissonRegressor", "GammaRegressor", "TweedieRegressor")


def all_steps(estimator: Any) -> list[Step]:
    transformers, final = structure.split(estimator)
    return [*map(transformer, transformers), regressor(final)]


def regressor(fitted: Any) -> Step:
    plain = _layers(fitted) or _trees(fitted) or _composite(fitted)
    return plain or Library.of(fitted, "predict")


def transformer(fitted: Any) -> Step:
    return _scaler(fitted) or _other_transformer(fitted) or Library.of(fitted, "transform")


def _layers(fitted: Any) -> Step | None:
    name = kind(fitted)
    if name in structure.LINEAR:
        return _linear(fitted)
    if name in _LINKED:
        return _linked(_linear(fitted), fitted._base_loss)
    if name in structure.PLS:
        centre, scale = _pls_standardisation(fitted)
        weights = (fitted.x_loadings_.T * scale) @ fitted.coef_.T
        rotation = fitted.x_rotations_ / scale[:, None]
        intercept, components = dense(fitted.intercept_), _pls_components(fitted, weights)
        return Latent(weights, intercept, 0.0, (), components, centre=centre, rotation=rotation)
    if name == "MLPRegressor":
        *hidden, last = zip(map(dense, fitted.coefs_), map(dense, fitted.intercepts_), strict=True)
        positive, activation = fitted.out_activation_ == "exp", fitted.activation
        return Network(*last, fitted.alpha, layers=hidden, activation=activation, positive=positive)
    return None


def _linear(fitted: Any) -> Linear:
    weights = np.atleast_2d(dense(fitted.coef_)).T
    penalty, posteriors = 0.0, []
    match kind(fitted):
        case "Ridge":
            penalty = np.mean(fitted.alpha)
        case "RidgeCV":
            penalty = np.mean(fitted.alpha_)
        case "BayesianRidge":
            penalty = fitted.lambda_ / fitted.alpha_
    if structure.takes(fitted, "predict", "return_std"):
        posteriors.append(_posterior(fitted, len(weights)))
    intercept = np.zeros(weights.shape[1]) + fitted.intercept_
    return Linear(weights, intercept, float(penalty), posteriors)


def _posterior(fitted: Any, width: int) -> sc.State:
    kept = fitted.lambda_ < getattr(fitted, "threshold_lambda", np.inf)
    centre, noise = np.zeros(width) + fitted.X_offset_, 1 / fitted.alpha_
    # Older versions measure a row from zero, and newer ones from the training mean.
    at_centre = Library.of(fitted, "predict").spread(centre[None]).item()
    return {
        "centre": centre * np.isclose(at_centre**2, noise, rtol=1e-9, atol=0),
        "columns": np.flatnonzero(np.broadcast_to(kept, width)),
        "covariance": dense(fitted.sigma_),
        "noise": noise,
    }


def _pls_standardisation(fitted: Any) -> tuple[sc.Array, sc.Array]:
    if kind(fitted) == "PLSRegression":
        return fitted._x_mean, fitted._x_std
    centre, scale = dense(fitted.inner_.X_mean).ravel(), fitted.inner_.X_std
    return centre, np.ones_like(centre) if scale is None else dense(scale).ravel()


def _pls_components(fitted: Any, slopes: sc.Array) -> sc.State | None:
    if not hasattr(fitted, "x_scores_"):
        return None
    spread, weights = dense(fitted.x_scores_).std(axis=0, ddof=1), dense(fitted.x_weights_)
    return {
        "weights": weights,
        "slopes": slopes * spread[:, None],
        "correlations": fitted.x_loadings_ * spread if fitted.scale else None,
    }


def _linked(score: Step, loss: Any) -> Step:
    return Chain([score, Function("exp")]) if kind(loss.link) == "LogLink" else score


def _trees(fitted: Any) -> Step | None:
    if forests.has_categories(fitted):
        return None
    name, width = kind(fitted), getattr(fitted, "n_features_in_", 0)
    if name in ("DecisionTreeRegressor", "ExtraTreeRegressor"):
        return forests.forest([fitted.tree_], width, 1.0)
    if name in _FORESTS:
        trees = [member.tree_ for member in fitted.estimators_]
        return forests.forest(trees, width, 1 / len(trees))
    if name == "GradientBoostingRegressor" and fitted.init in (None, "zero"):
        start = 0.0 if fitted.init == "zero" else np.ravel(fitted.init_.constant_)[0]
        trees = [member.tree_ for (member,) in fitted.estimators_]
        return forests.forest(trees, width, fitted.learning_rate, start)
    if name == "HistGradientBoostingRegressor":
        trees, start = [tree for (tree,) in fitted._predictors], fitted._baseline_prediction.item()
        return _linked(forests.forest(trees, width, 1.0, start), fitted._loss)
    if name == "lightgbm.LGBMRegressor" and not isinstance(fitted, Record):
        return forests.Booster(_lightgbm.text_of(fitted.booster_))
    return None


def _composite(fitted: Any) -> Step | None:
    def whole(member: Any) -> Step:
        return Chain(all_steps(member))

    match kind(fitted):
        case "MultiOutputRegressor" if kind(fitted.estimator) in structure.LINEAR:
            each = list(map(_linear, fitted.estimators_))
            return Linear(
                np.hstack([one.weights for one in each]),
                np.hstack([one.intercept for one in each]),
                float(np.mean([one.penalty for one in each])),
                [posterior for one in each for posterior in one.posteriors],
            )
        case "MultiOutputRegressor":
            return Beside(list(map(whole, fitted.estimators_)))
        case "BaggingRegressor":
            pairs = zip(fitted.estimators_features_, fitted.estimators_, strict=True)
            members = [Chain([Select(columns), whole(member)]) for columns, member in pairs]
            return steps.Vote(members, np.ones(len(members)))
        case "AdaBoostRegressor":
            voters = list(map(whole, fitted.estimators_))
            return steps.Vote(voters, fitted.estimator_weights_[: len(voters)], median=True)
        case "VotingRegressor":
            kept = [member != "drop" for _, member in fitted.estimators]
            weights = np.ones(len(kept)) if fitted.weights is None else dense(fitted.weights)
            return steps.Vote(list(map(whole, fitted.estimators_)), weights[kept])
        case "StackingRegressor":
            first = [whole(member) for member in fitted.estimators_ if member != "drop"]
            first += [Chain([])] * bool(fitted.passthrough)
            return Chain([Beside(first), whole(fitted.final_estimator_)])
        case "TransformedTargetRegressor" if back := _inverse(fitted.transformer_):
            return Chain([whole(fitted.regressor_), back])
        case "RANSACRegressor":
            return whole(fitted.estimator_)
        case "FrozenEstimator":
            return whole(fitted.estimator)
    return None


def _inverse(fitted: Any) -> Step | None:
    if kind(fitted) == "FunctionTransformer":
        return _function(fitted.inverse_func, fitted.inv_kw_args)
    scale = _scaler(fitted)
    return scale.inverse() if isinstance(scale, Scale) else None


def _function(function: Any, arguments: Any) -> Step | None:
    if function is None:
        return Chain([])
    library, *_, name = qualified_name(function).split(".")
    known = library == "numpy" and name in steps.FUNCTIONS and not arguments
    return Function(name) if known else None


def _scaler(fitted: Any) -> Step | None:
    limits = None
    match kind(fitted):
        case "StandardScaler":
            centre = fitted.mean_ if fitted.with_mean else 0
            scale = fitted.scale_ if fitted.with_std else 1
        case "RobustScaler":
            centre = fitted.center_ if fitted.with_centering else 0
            scale = fitted.scale_ if fitted.with_scaling else 1
        case "MinMaxScaler":
            centre, scale = -fitted.min_ / fitted.scale_, 1 / fitted.scale_
            limits = fitted.feature_range
        case "MaxAbsScaler":
            centre, scale, limits = 0, fitted.scale_, (-1, 1)
        case _:
            return None
    step = Scale(*(np.zeros(fitted.n_features_in_) + values for values in (centre, scale)))
    return Chain([step, steps.Clip(*limits)]) if limits and getattr(fitted, "clip", 0) else step


def _other_transformer(fitted: Any) -> Step | None:
    match kind(fitted):
        case "PCA":
            spread = np.sqrt(fitted.explained_variance_)
            scale = np.maximum(spread, np.finfo(spread.dtype).eps) if fitted.whiten else 1
            return Project(dense(fitted.mean_), dense(fitted.components_).T / scale)
        case "TruncatedSVD":
            return Project(np.zeros(fitted.n_features_in_), dense(fitted.components_).T)
        case "Normalizer":
            return steps.Normalise({"l1": 1, "l2": 2, "max": np.inf}[fitted.norm])
        case "FunctionTransformer":
            return _function(fitted.func, fitted.kw_args)
        case "SimpleImputer" if _only_fills_nan(fitted):
            return steps.Fill(dense(fitted.statistics_))
        case "Pipeline":
            inner = (step for _, step in fitted.steps if step not in (None, "passthrough"))
            return Chain(list(map(transformer, inner)))
        case "FrozenEstimator":
            return transformer(fitted.estimator)
        case "ColumnTransformer" if not fitted.transformer_weights:
            return Beside(
                [
                    Chain([Select(np.array(columns)), transformer(part)])
                    for name, part, _ in fitted.transformers_
                    if part != "drop" and len(columns := fitted._transformer_to_input_indices[name])
                ]
            )
    if qualified_name(fitted).startswith("sklearn.") and hasattr(fitted, "get_support"):
        return Select(fitted.get_support(indices=True))
    return None


def _only_fills_nan(imputer: Any) -> bool:
    marks_nan = isinstance(imputer.missing_values, float) and np.isnan(imputer.missing_values)
    keeps_all = np.isfinite(dense(imputer.statistics_)).all()
    return bool(marks_nan and keeps_all and not imputer.add_indicator)


def dense(values: Any) -> sc.Array:
    return np.array(values.toarray() if hasattr(values, "toarray") else values, dtype=np.float64)
