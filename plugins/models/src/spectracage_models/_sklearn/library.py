"""A step with no plain form. Its library runs it, and only that library's version is sure to."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import attrs
import numpy as np
import spectracage as sc

from spectracage_models import _columns
from spectracage_models._sklearn import packing, records, structure
from spectracage_models._sklearn.steps import Step

_DISTRIBUTIONS = {"sklearn": "scikit-learn", "chemotools": "chemotools", "lightgbm": "lightgbm"}


@attrs.frozen(eq=False)
class Library(Step):
    """``method`` of a fitted ``estimator``: ``"transform"`` or ``"predict"``."""

    estimator: Any
    method: str

    @classmethod
    def of(cls, estimator: Any, method: str) -> Library:
        if not isinstance(estimator, records.Record):
            return cls(estimator, method)
        written_by = getattr(estimator, "_sklearn_version", None)
        versions = {"scikit-learn": written_by} if written_by else {}
        return cls.build(
            skops=np.frombuffer(estimator.packed(), np.uint8), method=method, versions=versions
        )

    def apply(self, X: sc.Array) -> sc.Array:
        """A row that an earlier step could not take stays NaN, and does not fail the others."""
        try:
            return _as_rows(getattr(self.estimator, self.method)(self._given(X)), len(X))
        except ValueError:
            if (sound := np.isfinite(X).all(axis=1, keepdims=True)).all():
                raise
        stand_in = X[sound.argmax()] if sound.any() else np.linspace(1, 2, X.shape[1])
        return np.where(sound, self.apply(np.where(sound, X, stand_in)), np.nan)

    def spread(self, X: sc.Array) -> sc.Array:
        return _as_rows(self.estimator.predict(self._given(X), return_std=True)[1], len(X))

    def state(self) -> dict[str, Any]:
        used = {records.qualified_name(p).partition(".")[0] for p in records.parts(self.estimator)}
        names = [name for module, name in _DISTRIBUTIONS.items() if module in used]
        answer = None
        with suppress(Exception):  # a made-up row may lie outside the step's domain
            answer = self._answer()
        return {
            "step": "Library",
            "skops": np.frombuffer(packing.dumps(self.estimator), np.uint8),
            "method": self.method,
            "versions": {name: version(name) for name in names},
            "answer": answer,
        }

    @classmethod
    def build(cls, **fields: Any) -> Library:
        """Under another version, a step must run, and answer a made-up row as it did."""
        wanted = _other_versions(fields["versions"])
        try:
            step = cls(packing.loads(fields["skops"].tobytes()), fields["method"])
            if wanted:
                step._require_answer(fields.get("answer"))
        except Exception as error:
            if not wanted or isinstance(error, packing.UntrustedError | sc.ConfigError):
                raise
            name = structure.describe(records.read(fields["skops"].tobytes()))
            raise sc.StoreError(
                f"The model's {name} was saved with another version of its library, and does not "
                f"work with what is installed here. Run: pip install {wanted}. Or fit it again."
            ) from error
        return step

    def _require_answer(self, then: sc.Array | None) -> None:
        if then is None:
            with suppress(ValueError):  # that is about the row; other errors are about the version
                self._answer()
        elif not np.allclose(self._answer(), then, 1e-6, 1e-6 * np.abs(then).max(), equal_nan=True):
            raise ValueError("it gives other values")

    def _answer(self) -> sc.Array:
        row = 1.5 + np.sin(np.arange(self.estimator.n_features_in_))
        with warnings.catch_warnings(action="ignore"):
            return self.apply(row[None])

    def _given(self, X: sc.Array) -> object:
        """A copy, since a step may work in place."""
        return _columns.table(
            np.array(X), _columns.given_names(structure.feature_names(self.estimator))
        )


def _as_rows(output: Any, rows: int) -> sc.Array:
    dense = output.toarray() if hasattr(output, "toarray") else output
    return np.asarray(dense, dtype=np.float64).reshape(rows, -1)


def _other_versions(versions: Mapping[str, str]) -> str:
    """The requirements, as pip takes them, that this environment does not meet."""
    unmet = []
    for name in _DISTRIBUTIONS.values():
        with suppress(PackageNotFoundError):
            if name not in versions or version(name) == versions[name]:
                continue
        unmet.append(f"{name}=={versions[name]}")
    return " ".join(unmet)
