"""scikit-learn regressors and Pipelines. The user's estimator is read, and never altered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc
from sklearn.base import clone, is_classifier
from sklearn.ensemble import StackingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators, get_tags
from sklearn.utils.validation import check_is_fitted

from spectracage_models import _columns, _lightgbm, _options, _skops
from spectracage_models import _sklearn_layers as layers


def from_sklearn(estimator: Any) -> SklearnModel | SklearnLearner:
    final = layers.split(estimator)[1]
    # Some estimators hide their predict until they are fitted, and some borrow another's.
    if not (hasattr(type(final), "predict") or hasattr(final, "predict")) or is_classifier(final):
        raise sc.ModelError(
            f"Expected a regressor, or a Pipeline that ends in one, got {_describe(estimator)}."
        )
    return SklearnModel(estimator) if _is_fitted(estimator, final) else SklearnLearner(estimator)


@attrs.frozen(eq=False, repr=False)
class SklearnLearner:
    """An unfitted estimator. With ``names``, it is fitted on a DataFrame with those columns."""

    estimator: Any
    names: Sequence[str] | None = None

    @property
    def capabilities(self) -> frozenset[str]:
        return _capabilities(self.estimator)

    def for_features(self, count: int, names: Sequence[str] | None) -> SklearnLearner:
        """A DataFrame slows every call, so only an estimator that picks columns is given one."""
        parts = [self.estimator, *self.estimator.get_params().values()]
        picks_columns = any(type(part).__name__ == "ColumnTransformer" for part in parts)
        return attrs.evolve(self, names=names) if picks_columns else self

    def fit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> SklearnModel:
        template = _seeded_clone(self.estimator, rng)
        if y.shape[1] == 1 and get_tags(template).target_tags.single_output:
            y = y[:, 0]
        failures = []
        for candidate in _ways_to_fit(template, several_targets=y[0].size > 1):
            try:
                candidate.fit(_table(np.array(X), self.names), np.array(y))
            except (ValueError, TypeError) as error:
                failures.append(error)
            else:
                return SklearnModel(candidate, exact=layers.solves_ridge(candidate))
        raise sc.ModelError(
            f"{self} cannot be fitted on {len(X)} rows: {failures[-1]}"
        ) from failures[-1]

    def __repr__(self) -> str:
        return _describe(self.estimator)


@attrs.frozen(eq=False, repr=False)
class SklearnModel:
    """A fitted estimator.

    ``columns`` says where its features are in the data. Only an estimator that was fitted here can
    be ``exact``: the user's may have had sample weights.
    """

    estimator: Any
    columns: sc.Array | None = None
    exact: bool = False

    @cached_property
    def capabilities(self) -> frozenset[str]:
        return _capabilities(self.estimator)

    @cached_property
    def feature_names(self) -> tuple[str, ...] | None:
        return _lightgbm.given_names(getattr(self.estimator, "feature_names_in_", None))

    @cached_property
    def head(self) -> sc.Head | None:
        final = layers.split(self.estimator)[1]
        return layers.head(final, self.exact) if "head" in self.capabilities else None

    def for_features(self, count: int, names: Sequence[str] | None) -> SklearnModel:
        """The same model, for arrays whose columns have these names."""
        if self.feature_names is None or names is None:
            return self
        if _lightgbm.is_estimator(self.estimator):
            names = _lightgbm.spelt(names)
        return attrs.evolve(self, columns=_columns.positions(self.feature_names, names))

    def predict(self, X: sc.Array) -> sc.Array:
        prediction = self.estimator.predict(self._inputs(X))
        return np.asarray(prediction, dtype=np.float64).reshape(len(X), -1)

    def head_features(self, X: sc.Array) -> sc.Array:
        return layers.head_features(*self._at_last_step(X))

    def activations(self, X: sc.Array) -> sc.Array:
        return layers.activations(*self._at_last_step(X))

    def refit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> SklearnModel:
        learner = SklearnLearner(self.estimator, self.feature_names)
        model = learner.fit(_columns.select(X, self.columns, None), y, rng)
        return attrs.evolve(model, columns=self.columns)

    def store(self) -> tuple[str, sc.State]:
        packed = np.frombuffer(_skops.dumps(self.estimator), np.uint8)
        return "sklearn", {"skops": packed, "columns": self.columns, "exact": self.exact}

    def __repr__(self) -> str:
        return _describe(self.estimator)

    def _inputs(self, X: Any) -> Any:
        columns = self.columns
        if hasattr(X, "columns"):
            columns = self.for_features(X.shape[1], [str(name) for name in X.columns]).columns
        expected = getattr(self.estimator, "n_features_in_", None)
        return _table(_columns.select(X, columns, expected), self.feature_names)

    def _at_last_step(self, X: sc.Array) -> tuple[Any, Any]:
        transformers, final = layers.split(self.estimator)
        values = self._inputs(X)
        for transformer in transformers:
            values = transformer.transform(values)
        return final, values


@attrs.frozen
class ScikitLearn:
    """Any regressor of scikit-learn's, by name.

    Parameters
    ----------
    estimator
        The name of its class, such as ``"ExtraTreesRegressor"``.
    parameters
        The arguments of that class.
    """

    api_version: ClassVar[int] = 1
    citation: ClassVar[str] = "Pedregosa et al. (2011), JMLR 12, 2825"

    estimator: str = "RandomForestRegressor"
    parameters: Mapping[str, Any] = attrs.field(factory=dict, validator=_options.table)

    def __attrs_post_init__(self) -> None:
        self._learner()

    @property
    def capabilities(self) -> frozenset[str]:
        return self._learner().capabilities

    def fit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> SklearnModel:
        return self._learner().fit(X, y, rng)

    @staticmethod
    def restore(state: sc.State) -> SklearnModel:
        estimator = _skops.loads(state["skops"].tobytes())
        return SklearnModel(estimator, state["columns"], state["exact"])

    def _learner(self) -> SklearnLearner:
        regressors = dict(all_estimators("regressor"))
        if self.estimator not in regressors:
            raise ValueError(f"estimator must be one of {', '.join(regressors)}.")
        return SklearnLearner(regressors[self.estimator](**self.parameters))


def _is_fitted(estimator: Any, final: Any) -> bool:
    if not hasattr(estimator, "fit"):
        return True
    # An unfitted Gaussian process passes scikit-learn's check, and predicts from its prior.
    if isinstance(final, GaussianProcessRegressor) and not hasattr(final, "X_train_"):
        return False
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _capabilities(estimator: Any) -> frozenset[str]:
    offered = layers.capabilities(layers.split(estimator)[1])
    if _can_be_refitted(estimator):
        offered |= {"refit"}
    if _skops.obstacle(estimator) is None:
        offered |= {"store"}
    return frozenset(offered)


def _can_be_refitted(estimator: Any) -> bool:
    try:
        copy = clone(estimator)
    except (TypeError, RuntimeError, AttributeError):
        return False
    # A frozen regressor survives cloning, and would have seen the rows that a fold leaves out.
    frozen = any(
        type(part).__name__ == "FrozenEstimator" and not hasattr(part, "transform")
        for part in (copy, *copy.get_params().values())
    )
    return hasattr(copy, "fit") and not frozen


def _seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    copy = clone(estimator)
    for part in (copy, *copy.get_params().values()):
        # Splitters have a random_state too, which set_params does not reach.
        unseeded = getattr(part, "__dict__", {}).get("random_state", 0) is None
        if unseeded and not isinstance(part, type):
            part.random_state = int(rng.integers(2**31))
        if isinstance(part, StackingRegressor) and part.final_estimator is None:
            part.final_estimator = RidgeCV()  # its default, without which it cannot be wrapped
        if _lightgbm.is_estimator(part):
            _lightgbm.prepare_clone(part)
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


def _table(X: sc.Array, names: Sequence[str] | None) -> Any:
    if names is None:
        return X
    import pandas as pd

    return pd.DataFrame(X, columns=list(names), copy=False)


def _describe(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return f"Pipeline({', '.join(_describe(step) for _, step in estimator.steps)})"
    return type(estimator).__name__
