"""What the speed benchmark compares with: the bare model, and a cage glued together by hand."""

import logging

import numpy as np
import shap
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

logging.disable(logging.INFO)  # MAPIE reports every call in which two quantiles cross


class Baseline:
    """The same ELM in float64, from ``scipy.special.expit`` and scikit-learn's ``Ridge``."""

    def __init__(self, X, y, units, layer=None):

        rng, features = np.random.default_rng(0), X.shape[1]
        weights = rng.normal(0, 3 / np.sqrt(features), (features, units))
        self.layer = layer or (
            X.mean(axis=0),
            X.std(axis=0),
            weights,
            rng.normal(size=units),
        )
        self.ridge = Ridge(1.0).fit(self.features(X), y**0.25)

    def activations(self, X):
        mean, scale, weights, bias = self.layer
        return (X - mean) / scale @ weights + bias

    def features(self, X):

        return np.hstack([expit(self.activations(X)), (X - self.layer[0]) / self.layer[1]])

    def predict(self, X):
        return self.ridge.predict(self.features(X)) ** 4


class Glued:
    """The six indicators under ``mean-p3`` from scikit-learn, shap and MAPIE, with real refits.

    Like the cage, it trains on some groups and calibrates on others, ``held``.
    """

    def __init__(self, train, held, units):

        X, y = train.X, train.y
        self.model, self.members, errors = Baseline(X, y, units), [], np.empty(y.shape)
        for kept, out in GroupKFold(5).split(X, y, train.groups):
            self.members.append(Baseline(X[kept], y[kept], units, self.model.layer))
            errors[out] = y[out] / self.members[-1].predict(X[out]) - 1

        self.scaler = StandardScaler().fit(X)
        inputs = self.scaler.transform(X)
        self.shap = shap.LinearExplainer(Ridge().fit(inputs, self.model.predict(X)), inputs[::70])
        self.forest = make_pipeline(PCA(30), IsolationForest()).fit(self.shap_values(X))
        self.hidden = make_pipeline(StandardScaler(), PCA(50, whiten=True))
        self.hidden.fit(self.model.activations(X))

        self.modes, self.inputs, self.intervals = PCA(3).fit(errors), PCA(30).fit(inputs), []
        held_errors = self.modes.transform(held.y / self.model.predict(held.X) - 1)
        for target, held_target in zip(self.modes.transform(errors).T, held_errors.T, strict=True):
            cqr = ConformalizedQuantileRegressor(
                LGBMRegressor(objective="quantile", alpha=0.5, n_jobs=0, verbose=-1)
            )
            cqr.fit(self.describe(X), target).conformalize(self.describe(held.X), held_target)
            self.intervals.append(cqr)

        features = self.model.features(X)
        self.centre, self.squares = (
            features.mean(axis=0),
            (y**0.25 - self.model.predict(X) ** 0.25) ** 2,
        )
        features -= self.centre
        self.pull = np.linalg.solve(features.T @ features + np.eye(len(self.centre)), features.T)
        rng, shape = np.random.default_rng(0), (32, X.shape[1])
        self.steps = rng.normal(size=shape) * rng.integers(2, size=shape)
        self.reference = np.sort(self.indicators(held))

    def shap_values(self, X):
        return np.median(self.shap.shap_values(self.scaler.transform(X)), axis=2)

    def describe(self, X):
        return np.hstack([self.inputs.transform(self.scaler.transform(X)), self.model.predict(X)])

    def indicators(self, data):
        X, prediction, described = data.X, self.model.predict(data.X), self.describe(data.X)
        widths = [np.ptp(cqr.predict_interval(described)[1], axis=(1, 2)) for cqr in self.intervals]
        members = np.array([member.predict(X) for member in self.members])
        cloud = np.array([self.model.predict(X + data.sigma * step) for step in self.steps])
        variance = ((self.model.features(X) - self.centre) @ self.pull) ** 2 @ self.squares
        return [
            -self.forest.score_samples(self.shap_values(X)),
            (np.transpose(widths) @ np.abs(self.modes.components_)).mean(axis=1),
            (members.std(axis=0) / members.mean(axis=0)).mean(axis=1),
            ((cloud.std(axis=0) + np.abs(cloud.mean(axis=0) - prediction)) / prediction).mean(
                axis=1
            ),
            np.sqrt((variance / np.sqrt(prediction)).mean(axis=1)),
            np.linalg.norm(self.hidden.transform(self.model.activations(X)), axis=1),
        ]

    def risk(self, data):
        ranks = list(map(np.searchsorted, self.reference, self.indicators(data)))
        return np.mean(np.power(ranks, 3.0), axis=0)
