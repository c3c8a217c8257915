"""The user's own estimator as a learner or a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from spectracage_models import _columns, _lightgbm
from spectracage_models._columns import is_foreign
from spectracage_models._refits import cannot_refit
from spectracage_models._sklearn import convert, fitting, forests, packing, records, structure
from spectracage_models._sklearn.library import Library
from spectracage_models._sklearn.plain import PlainModel
from spectracage_models._weights import Weights

_WITNESSES = 16
_AGREEMENT = 1e-6


def from_sklearn(estimator: Any) -> SklearnModel | SklearnLearner:
    final, name = structure.split(estimator)[1], structure.describe(estimator)
    # Some estimators hide their predict until they are fitted, and some borrow another's.
    if not (hasattr(type(final), "predict") or hasattr(final, "predict")) or is_classifier(final):
        raise sc.ModelError(f"Expected a regressor, or a Pipeline that ends in one, got {name}.")
    if not _is_fitted(estimator, final):
        if fitting.splits_its_own_rows(estimator):
            raise sc.ModelError(
                f"{name} splits its rows by groups or by a list, which the cage cannot give it. "
                "Fit it yourself, and give rows that it never saw as `calibration`."
            )
        return SklearnLearner(estimator)
    trees = [part for part in records.parts(final) if records.qualified_name(part) == forests.TREE]
    if trees and all(tree.node_count == 1 for tree in trees):
        raise sc.ModelError(
            f"{name} predicts a constant: none of its trees has a split. scikit-learn's trees take "
            "values within 1e-7 for equal, so rescale tiny spectra or targets, or give it unfitted."
        )
    return SklearnModel(estimator)


@attrs.frozen(eq=False, repr=False)
class SklearnLearner:
    """An unfitted estimator. With ``names``, it is fitted on a DataFrame with those columns."""

    estimator: Any
    names: Sequence[str] | None = None

    @cached_property
    def capabilities(self) -> frozenset[str]:
        return _capabilities(self.estimator)

    def for_features(self, count: int, names: Sequence[str] | None) -> SklearnLearner:
        """A DataFrame slows every call, so only an estimator that picks columns is given one."""
        return attrs.evolve(self, names=names) if fitting.picks_columns(self.estimator) else self

    def with_components(self, *, scaled: int, unscaled: int) -> SklearnLearner:
        """A bare PLS takes the count that suits it. Any other estimator stays as it is."""
        if structure.kind(self.estimator) not in structure.PLS:
            return self
        count = scaled if self.estimator.scale else unscaled
        return attrs.evolve(self, estimator=clone(self.estimator).set_params(n_components=count))

    def fit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> SklearnModel:
        def fit(estimator: Any) -> SklearnModel:
            try:
                return _fitted(fitting.fit_copy(estimator, self.names, X, y, rng, weights), weights)
            except Exception as error:
                raise sc.ModelError(f"{self} cannot be fitted on {len(X)} rows: {error}") from error

        model = fit(self.estimator)
        if fitting.grows_trees(self.estimator):
            inputs, targets = map(fitting.too_fine_for_trees, (model.inputs(X), y))
            if inputs or targets:
                return fit(fitting.in_unit_scale(self.estimator, targets))
        return model

    def __repr__(self) -> str:
        return structure.describe(self.estimator)


@attrs.frozen(eq=False, repr=False)
class SklearnModel:
    """A fitted estimator. It predicts by itself, and the rest comes from its plain steps.

    ``columns`` says where its features are among the data's ``data_width``. Only an estimator that
    was fitted here can be ``exact``: the user's may have had sample weights.
    """

    estimator: Any
    columns: sc.Array | None = None
    data_width: int | None = None
    exact: bool = False
    _form: Mapping[str, Any] = attrs.field(factory=dict)
    _handover: dict[str, Any] = attrs.field(factory=dict, init=False)
    #: A few rows that it was asked about, on which the plain steps are tried before they are saved.
    _witnesses: list[sc.Array] = attrs.field(factory=list, init=False)

    @cached_property
    def capabilities(self) -> frozenset[str]:
        return _capabilities(self.estimator)

    @cached_property
    def feature_names(self) -> tuple[str, ...] | None:
        return _columns.given_names(structure.feature_names(self.estimator))

    @cached_property
    def holds_rows(self) -> bool:
        boosters = (p.booster_ for p in records.parts(self.estimator) if hasattr(p, "booster_"))
        return packing.holds_rows(self.estimator) or any(map(_lightgbm.holds_rows, boosters))

    @cached_property
    def regressor(self) -> SklearnModel:
        final = structure.split(self.estimator)[1]
        return self if final is self.estimator else SklearnModel(final, form=self._handover)

    @property
    def head(self) -> sc.Head:
        return self._plain.head

    def for_features(self, count: int, names: Sequence[str] | None) -> SklearnModel:
        """The same model, for arrays whose columns have these names."""
        if self.feature_names is None or names is None:
            return self
        columns = _columns.positions(self.feature_names, names)
        return attrs.evolve(self, columns=columns, data_width=count)

    def predict(self, X: sc.Array) -> sc.Array:
        if is_foreign(X):
            return self._plain.predict(X)
        try:
            prediction = self.estimator.predict(self._given(X))
        except ValueError:
            if "steps" not in self.capabilities or np.isfinite(inputs := self.inputs(X)).all():
                raise
            prediction = Library(self.regressor.estimator, "predict").apply(inputs)
        return np.asarray(prediction, dtype=np.float64).reshape(len(X), -1)

    def inputs(self, X: sc.Array) -> sc.Array:
        if is_foreign(X):
            return self._plain.inputs(X)
        values = self._given(X)
        for transformer in structure.split(self.estimator)[0]:
            try:
                values = transformer.transform(values)
            except ValueError:
                values = Library(transformer, "transform").apply(convert.dense(values))
        # Core passes on plain rows, and the last step gets them back in the form that it expects.
        self._handover.update(shape=np.shape(values)[1:], names=getattr(values, "columns", None))
        return convert.dense(values).reshape(len(X), -1)

    def sources(self, features: int) -> sc.Array:
        return self._plain.sources(features)

    def latent(self) -> sc.State | None:
        return self._plain.latent()

    def head_features(self, X: sc.Array) -> sc.Array:
        return self._plain.head_features(X)

    def activations(self, X: sc.Array) -> sc.Array:
        return self._plain.activations(X)

    def linear_map(self) -> tuple[sc.Array, sc.Array]:
        return self._plain.linear_map()

    def gradients(self, X: sc.Array) -> sc.Array:
        return self._plain.gradients(X)

    def quantiles(self, X: sc.Array, levels: sc.Array) -> sc.Array:
        return self._plain.quantiles(X, levels)

    def refit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> SklearnModel:
        return refit(self.estimator, self, X, y, rng, weights)

    def store(self) -> tuple[str, sc.State]:
        if self._plain_agrees():
            return attrs.evolve(self._plain, holds_rows=self.holds_rows).store()
        whole = Library(self.estimator, "predict").state()
        return "sklearn", {"whole": whole, "columns": self.columns, "data_width": self.data_width}

    def __repr__(self) -> str:
        return structure.describe(self.estimator)

    def __getstate__(self) -> dict[str, Any]:
        """Without the witnesses, which are training rows: a cage file may hold this pickle."""
        return attrs.asdict(self, recurse=False, filter=lambda field, _: field.name[0] != "_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        SklearnModel.__init__(self, **state)

    @cached_property
    def _plain(self) -> PlainModel:
        placing = {"columns": self.columns, "data_width": self.data_width}
        return PlainModel.of(self.estimator, set(self.capabilities), exact=self.exact, **placing)

    def _plain_agrees(self) -> bool:
        """A version of scikit-learn that came after this code may predict in a new way."""
        try:
            plain, rows = self._plain, np.array(self._witnesses)
            ours, its = (plain.predict(rows), self.predict(rows)) if len(rows) else (0, 0)
        except (AttributeError, KeyError, TypeError, ValueError):
            return False
        return np.allclose(ours, its, 0, _AGREEMENT * np.abs(its).max(), equal_nan=True)

    def _given(self, X: Any) -> Any:
        is_table, columns = hasattr(X, "columns"), self.columns
        if is_table:
            columns = self.for_features(X.shape[1], [str(name) for name in X.columns]).columns
        if len(shape := self._form.get("shape", ())) > 1:
            return np.array(X).reshape(-1, *shape)
        chosen = _columns.select(X, columns, getattr(self.estimator, "n_features_in_", None))
        if not is_table and (wanted := _WITNESSES - len(self._witnesses)) > 0:
            self._witnesses.extend(X[:wanted][np.isfinite(X[:wanted]).all(axis=1)])
        return _columns.table(chosen, self.feature_names or self._form.get("names"))


def refit(
    estimator: Any,
    like: SklearnModel | PlainModel,
    X: sc.Array,
    y: sc.Array,
    rng: np.random.Generator,
    weights: Weights,
) -> SklearnModel:
    """A copy of ``estimator``, fitted on the columns that ``like`` reads."""
    chosen = _columns.select(X, like.columns, None)
    with cannot_refit(like):
        fitted = fitting.fit_copy(estimator, like.feature_names, chosen, y, rng, weights)
    return attrs.evolve(_fitted(fitted, weights), columns=like.columns, data_width=X.shape[1])


def _fitted(fitted: Any, weights: Weights) -> SklearnModel:
    return SklearnModel(fitted, exact=weights is None and fitting.solves_ridge(fitted))


def _is_fitted(estimator: Any, final: Any) -> bool:
    if not hasattr(estimator, "fit"):
        return True
    # An unfitted Gaussian process passes scikit-learn's check, and predicts from its prior.
    if hasattr(final, "log_marginal_likelihood") and not hasattr(final, "X_train_"):
        return False
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _capabilities(estimator: Any) -> frozenset[str]:
    offered = structure.capabilities(estimator)
    if fitting.can_be_refitted(estimator):
        offered |= {"refit", "sample-weights"} if fitting.weight_keyword(estimator) else {"refit"}
    if packing.obstacle(structure.split(estimator)) is None:
        offered |= {"store"}
    return frozenset(offered)
