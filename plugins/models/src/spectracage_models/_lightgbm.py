"""LightGBM's Boosters, and what its scikit-learn estimators need beyond the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import spectracage as sc

from spectracage_models import _columns, _options

_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "n_estimators", "max_iter"),
)
_EARLY_STOPPING = ("early_stopping_round", "early_stopping_rounds", "early_stopping")
# A refit runs here and now, whatever cluster the original was trained on.
_CLUSTER = ("machines", "machine_list_filename", "num_machines", "tree_learner")


@attrs.frozen(eq=False, repr=False)
class BoosterModel:
    """A trained Booster for each target. ``columns`` says where their features are in the data."""

    boosters: Sequence[Any]
    columns: sc.Array | None = None

    @property
    def capabilities(self) -> frozenset[str]:
        objective = self.boosters[0].params.get("objective", "regression")
        is_custom = callable(objective) or objective in ("custom", "none")
        return frozenset({"store"} if is_custom else {"store", "refit"})

    def for_features(self, count: int, names: Sequence[str] | None) -> BoosterModel:
        """The same model, for arrays whose columns have these names."""
        own = given_names(self.boosters[0].feature_name())
        if own is None or names is None:
            return self
        return attrs.evolve(self, columns=_columns.positions(own, spelt(names)))

    def predict(self, X: sc.Array) -> sc.Array:
        X = _columns.select(X, self.columns, self.boosters[0].num_feature())
        return np.column_stack([booster.predict(X) for booster in self.boosters])

    def refit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> BoosterModel:
        """Train with the same parameters, for as many rounds as this one predicts with."""
        if y.shape[1] != len(self.boosters):
            raise sc.ModelError(
                f"The model predicts {len(self.boosters)} of the targets, and the data has "
                f"{y.shape[1]}. Give one target for each Booster."
            )
        X = _columns.select(X, self.columns, None)
        boosters = [
            _train(
                old.params, max(old.best_iteration, 0) or old.current_iteration(), X, target, rng
            )
            for old, target in zip(self.boosters, y.T, strict=True)
        ]
        return attrs.evolve(self, boosters=boosters)

    def store(self) -> tuple[str, sc.State]:
        texts = [np.frombuffer(each.model_to_string().encode(), np.uint8) for each in self.boosters]
        return "lightgbm", {"texts": texts, "columns": self.columns}

    def __repr__(self) -> str:
        return f"lightgbm(trees={sum(booster.num_trees() for booster in self.boosters)})"


@attrs.frozen
class LightGBM:
    """Gradient-boosted trees, one ensemble for each target.

    Parameters
    ----------
    parameters
        LightGBM's own, such as ``n_estimators`` and ``learning_rate``.
    """

    api_version: ClassVar[int] = 1
    capabilities: ClassVar[frozenset[str]] = frozenset({"refit", "store"})
    citation: ClassVar[str] = "Ke et al. (2017), NeurIPS 30"

    parameters: Mapping[str, Any] = attrs.field(factory=dict, validator=_options.table)

    def fit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> BoosterModel:
        rounds = next((self.parameters[name] for name in _ROUNDS if name in self.parameters), 100)
        return BoosterModel([_train(self.parameters, rounds, X, target, rng) for target in y.T])

    @staticmethod
    def restore(state: sc.State) -> BoosterModel:
        return BoosterModel([parse(text.tobytes()) for text in state["texts"]], state["columns"])


def _train(
    parameters: Mapping[str, Any], rounds: int, X: sc.Array, y: sc.Array, rng: np.random.Generator
) -> Any:
    import lightgbm

    dropped = (*_ROUNDS, *_EARLY_STOPPING, *_CLUSTER, "verbose")
    given = {name: value for name, value in parameters.items() if name not in dropped}
    if not given.keys() & {"seed", "random_seed", "random_state"}:
        given["seed"] = int(rng.integers(2**31))
    return lightgbm.train(given | {"verbosity": -1}, lightgbm.Dataset(X, np.array(y)), rounds)


def parse(text: bytes) -> Any:
    """A Booster from the text that ``save_model`` writes."""
    import lightgbm

    # LightGBM aborts the whole process on a model that is cut off among its trees.
    if not text.startswith(b"tree") or b"end of trees" not in text:
        raise sc.StoreError("Expected a whole LightGBM model, from 'tree' to 'end of trees'.")
    try:
        # Without the table of sizes it reads the trees in turn, and can report a bad one.
        lines = [line for line in text.decode().splitlines() if not line.startswith("tree_sizes=")]
        return lightgbm.Booster(model_str="\n".join(lines) + "\n")
    except (lightgbm.basic.LightGBMError, ValueError) as error:
        raise sc.StoreError(f"The LightGBM model is damaged: {error}") from error


def is_estimator(value: Any) -> bool:
    return type(value).__module__ == "lightgbm.sklearn"


def prepare_clone(estimator: Any) -> None:
    """Keep a clone quiet, and from stopping early on a validation set that it will not get."""
    given = estimator.get_params()
    estimator.set_params(**{name: 0 for name in _EARLY_STOPPING if name in given})
    if not given.keys() & {"verbose", "verbosity"}:
        estimator.set_params(verbosity=-1)


def given_names(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """Feature names, unless they are the ones that LightGBM makes up for an array."""
    if names is None or all(name == f"Column_{place}" for place, name in enumerate(names)):
        return None
    return tuple(map(str, names))


def spelt(names: Sequence[str]) -> list[str]:
    """Feature names as LightGBM keeps them."""
    return [name.replace(" ", "_") for name in names]
