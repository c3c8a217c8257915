"""Tree ensembles as plain arrays, so that they are saved safely and scored without a library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from spectracage import Array, DataError, ModelError, StoreError
from spectracage.numerics import AnyArray, like, namespace

from spectracage_models._chunks import in_chunks
from spectracage_models._interpolation import gather

_WALKS_AT_ONCE = 2**15  # (row, tree) pairs whose working arrays fit the cache


#: ``(left, right, feature, threshold, value)``. Node 0 is the root; a leaf's ``left`` is negative.
_Tree = tuple[Array, Array, Array, Array, Array]


@attrs.frozen(eq=False)
class Trees:
    """Sums of regression trees. Keep ``state()``; ``Trees(**state)`` checks and rebuilds.

    Nodes are numbered level by level, so the first ``sizes.sum()`` are the roots. A row goes from
    a node to ``child``, or to ``child + 1`` if its ``feature`` is above ``threshold``. A leaf is
    its own child. The converters take one-output regressors without categorical features, and
    rows must have no missing values.

    Attributes
    ----------
    child, feature, threshold, value : (nodes,)
        Rows are rounded to the dtype of ``threshold``, as the library that grew the trees does.
        A ``value`` of ``(nodes, k)`` gives k columns for each output.
    sizes, offset : (outputs,)
        An output is its ``offset`` plus the leaf values of the next ``sizes`` trees.
    """

    child: Array
    feature: Array
    threshold: Array
    value: Array
    sizes: Array
    offset: Array
    _depth: int = attrs.field(init=False)
    _width: int = attrs.field(init=False)
    _links: Array = attrs.field(init=False)
    _owners: Array = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        try:
            object.__setattr__(self, "_depth", self._checked_depth())
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            raise StoreError(f"The stored trees are damaged: {error}. Fit them anew.") from error
        object.__setattr__(self, "_width", int(self.feature.max()) + 1)
        # numpy converts narrower indices at every use.
        object.__setattr__(self, "_links", np.stack([self.child, self.feature]).astype(np.intp))
        object.__setattr__(self, "_owners", np.repeat(np.eye(len(self.sizes)), self.sizes, axis=1))

    def state(self) -> Mapping[str, Any]:
        return attrs.asdict(self, recurse=False, filter=lambda field, _: field.init)

    def predict(self, X: Array) -> Array:
        """Add up the trees' values for each row.

        Parameters
        ----------
        X : (n, features)
            The rows.

        Returns
        -------
        (n, outputs)
            The predictions.
        """
        if X.shape[1] < self._width:
            raise DataError(f"The trees read {self._width} features, but got {X.shape[1]}.")
        with np.errstate(over="ignore"):
            return in_chunks(self._sums, X, max(1, _WALKS_AT_ONCE // self._owners.shape[1]))

    @classmethod
    def from_sklearn(cls, estimator: Any) -> Trees:
        """Copy the trees of a scikit-learn regressor.

        Parameters
        ----------
        estimator : estimator
            A fitted decision tree, random forest or extra-trees regressor with one output.

        Returns
        -------
        Trees
            They predict what the estimator does.
        """
        if hasattr(estimator, "learning_rate") or hasattr(estimator, "estimators_features_"):
            raise ModelError("Only plain averages of trees can be stored by from_sklearn.")
        trees = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
        if trees[0].value[0].size > 1 or getattr(estimator, "is_categorical_", None) is not None:
            raise ModelError("Only regression trees of one output and no categories can be stored.")
        nodes = [_sklearn_tree(tree, tree.value.ravel() / len(trees)) for tree in trees]
        return cls.from_nodes([nodes], [0.0], np.float32)

    @classmethod
    def from_isolation_forest(cls, forest: Any) -> Trees:
        """Copy the trees of an Isolation Forest.

        Parameters
        ----------
        forest : IsolationForest
            A fitted forest of scikit-learn's.

        Returns
        -------
        Trees
            The forest's ``score_samples(X)`` is ``-2 ** -predict(X)``.
        """
        unit = len(forest.estimators_) * _mean_search_length(np.array(forest.max_samples_))
        trees = []
        for member, features in zip(forest.estimators_, forest.estimators_features_, strict=True):
            tree = member.tree_
            length = tree.compute_node_depths() - 1 + _mean_search_length(tree.n_node_samples)
            read = features if len(features) < forest.n_features_in_ else None
            trees.append(_sklearn_tree(tree, length / (unit or 1.0), read))
        return cls.from_nodes([trees], [0.0], np.float32)

    @classmethod
    def from_histogram_boosting(cls, estimators: Sequence[Any]) -> Trees:
        """Copy the trees of scikit-learn's histogram gradient boosting.

        Parameters
        ----------
        estimators : sequence of HistGradientBoostingRegressor
            A fitted one for each output.

        Returns
        -------
        Trees
            They predict the estimators' raw scores.
        """
        if any(estimator.is_categorical_ is not None for estimator in estimators):
            raise ModelError("Trees with categorical features cannot be stored.")
        return cls.from_nodes(
            [[_histogram_tree(stage[0].nodes) for stage in e._predictors] for e in estimators],
            [estimator._baseline_prediction.item() for estimator in estimators],
        )

    @classmethod
    def from_lightgbm(cls, boosters: Sequence[Any]) -> Trees:
        """Copy the trees of LightGBM.

        Parameters
        ----------
        boosters : sequence of Booster
            A trained one for each output.

        Returns
        -------
        Trees
            They predict the boosters' raw scores.
        """
        texts = [booster.model_to_string().partition("end of trees")[0] for booster in boosters]
        if any("num_class=1\n" not in text or "\naverage_output" in text for text in texts):
            raise ModelError("Only boosters that add their trees into one score can be stored.")
        outputs = [[_lightgbm_tree(block) for block in text.split("\nTree=")[1:]] for text in texts]
        return cls.from_nodes(outputs, [0.0] * len(outputs))

    @classmethod
    def from_nodes(
        cls, outputs: Sequence[Sequence[_Tree]], offset: Sequence[float], dtype: type = np.float64
    ) -> Trees:
        """Build from the arrays in which libraries keep their trees.

        Parameters
        ----------
        outputs : sequence of sequences
            Each output's trees. A tree is five arrays with an entry for each node: the left child,
            which is negative at a leaf, the right child, the feature, the threshold and the value.
        offset : (outputs,)
            What is added to each output's sum.
        dtype : type
            The precision to which the library rounds rows before it compares them.

        Returns
        -------
        Trees
            The same trees.
        """
        trees = [tree for output in outputs for tree in output]
        left, right, feature, threshold, value = map(np.concatenate, zip(*trees, strict=True))
        counts = np.array([len(tree[0]) for tree in trees])
        roots = np.cumsum(counts) - counts
        children = np.column_stack([left, right]) + np.repeat(roots, counts)[:, None]
        order, child = _level_by_level(roots, children, left >= 0)
        splits = left[order] >= 0
        # Comparing a rounded row with a finer threshold is comparing it with that rounded down.
        exact = np.minimum(threshold[order], np.finfo(dtype).max)
        near: Array = exact.astype(dtype)
        return cls(
            child,
            np.where(splits, feature[order], 0).astype(np.int32),
            np.where(splits, np.where(near > exact, np.nextafter(near, -np.inf), near), np.inf),
            np.where(splits, 0.0, value[order].T).T.copy(),
            np.array([len(output) for output in outputs]),
            np.array(offset),
        )

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        """Put ensembles that read the same rows side by side, so that one walk serves all.

        Parameters
        ----------
        parts : sequence of Trees
            Their thresholds must have one dtype.

        Returns
        -------
        Trees
            Its outputs are those of the parts, in their order.
        """
        whole = {key: np.concat([one.state()[key] for one in parts]) for key in parts[0].state()}
        starts = np.cumsum([0, *(len(one.child) for one in parts)])
        roots = [
            start + np.arange(one.sizes.sum()) for start, one in zip(starts, parts, strict=False)
        ]
        left = whole["child"] + starts[:-1].repeat(np.diff(starts))
        splits = left != np.arange(len(left))
        order, child = _level_by_level(np.concat(roots), np.column_stack([left, left + 1]), splits)
        moved = {key: whole[key][order] for key in ("feature", "threshold", "value")}
        return cls(**{**whole, **moved, "child": child})

    def _sums(self, X: AnyArray) -> AnyArray:
        xp, values = namespace(X), gather(self.value, self._leaves(X))
        owners = like(self._owners, X)
        sums = values @ owners.T if values.ndim == 2 else owners @ values
        return xp.reshape(sums, (-1, self.offset.size)) + like(self.offset, X)

    def _leaves(self, X: AnyArray) -> AnyArray:
        xp, (child, feature), trees = namespace(X), self._links, self._owners.shape[1]
        X = xp.astype(X, getattr(xp, self.threshold.dtype.name), copy=False)
        above = xp.take(X, like(feature[:trees], X), axis=1) > like(self.threshold[:trees], X)
        nodes = like(child[:trees], X) + xp.astype(above, xp.int64)
        cells = _cells_of(X)
        for _ in range(1, self._depth):
            above = cells(gather(feature, nodes)) > gather(self.threshold, nodes)
            nodes = gather(child, nodes) + (above if xp is np else xp.astype(above, xp.int64))
        return nodes

    def _checked_depth(self) -> int:
        """The longest walk. Only a true forest passes, so no walk can loop or leave the arrays."""
        nodes, trees = len(self.child), int(self.sizes.sum())
        if not (
            all(a.shape == (nodes,) for a in (self.child, self.feature, self.threshold))
            and (len(self.value), self.sizes.ndim) == (nodes, 1)
            and self.offset.shape == (len(self.sizes) * self.value[0].size,)
            and all(a.dtype.kind == "i" for a in (self.child, self.feature, self.sizes))
            and all(a.dtype.kind == "f" for a in (self.threshold, self.value, self.offset))
            and 0 < self.sizes.min() <= self.sizes.max() <= nodes
            and self.feature.min() >= 0
        ):
            raise ValueError("their arrays do not fit together")
        is_leaf = self.child == np.arange(nodes)
        splits = np.flatnonzero(~is_leaf)
        if not (
            nodes == trees + 2 * len(splits)
            and np.array_equal(self.child[splits], np.arange(trees, nodes, 2))
            and (self.child[splits] > splits).all()
            and np.isposinf(self.threshold[is_leaf]).all()
        ):
            raise ValueError("their nodes do not form trees")
        depth, node = 0, nodes - 1
        while node >= trees:
            depth, node = depth + 1, splits[(node - trees) // 2]
        return depth


def _level_by_level(roots: Array, children: Array, splits: Array) -> tuple[Array, Array]:
    """The nodes in that order, and the place in it of each one's first child."""
    levels = [roots]
    while len(level := levels[-1]):
        levels.append(children[level[splits[level]]].ravel())
    order = np.concatenate(levels)
    first = len(roots) + 2 * (np.cumsum(splits[order]) - 1)
    return order, np.where(splits[order], first, np.arange(len(order))).astype(np.int32)


def _cells_of(X: AnyArray) -> Callable[[AnyArray], AnyArray]:
    """A function that picks some columns from each row."""
    if not isinstance(X, np.ndarray):
        return partial(namespace(X).take_along_axis, X, axis=1)
    flat, starts = X.ravel(), np.arange(0, X.size, X.shape[1])[:, None]
    return lambda columns: flat.take(columns + starts)  # twice as fast


def _sklearn_tree(tree: Any, value: Array, features: Array | None = None) -> _Tree:
    feature = tree.feature if features is None else features[np.maximum(tree.feature, 0)]
    return tree.children_left, tree.children_right, feature, tree.threshold, value


def _mean_search_length(rows: Array) -> Array:
    """The mean depth at which a random tree isolates one of ``rows`` (Liu et al. 2008, eq. 1)."""
    n = np.maximum(rows, 2)
    return np.where(rows > 2, 2 * (np.log(n - 1) + np.euler_gamma - (n - 1) / n), rows - 1.0)


def _histogram_tree(nodes: Array) -> _Tree:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
    return left, nodes["right"], nodes["feature_idx"], nodes["num_threshold"], nodes["value"]


def _lightgbm_tree(block: str) -> _Tree:
    fields = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
    left, right, feature, decision = (
        np.array(fields[name].split(), dtype=int)
        for name in ("left_child", "right_child", "split_feature", "decision_type")
    )
    if (decision & 0b101).any() or fields["is_linear"] != "0":
        raise ModelError(
            "Trees with categories, zero as missing or linear leaves cannot be stored."
        )
    threshold, value = (np.array(fields[k].split(), float) for k in ("threshold", "leaf_value"))
    # LightGBM numbers its leaves apart, as ~leaf. Here they follow the splits.
    left, right = (np.where(side < 0, len(side) + ~side, side) for side in (left, right))
    blank = np.full(len(value), -1)
    left, right, feature, threshold = (
        np.concatenate([part, blank]) for part in (left, right, feature, threshold)
    )
    return left, right, feature, threshold, np.concatenate([np.zeros(len(decision)), value])
