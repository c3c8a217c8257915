"""A model with its fitted indicators: from spectra to predictions and raw indicator values."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from spectracage._base.errors import ModelError, PluginError, SpectracageError
from spectracage._contracts.context import Batch, Members
from spectracage._contracts.protocols import HeldOut, Model, State
from spectracage._data.dataset import Array
from spectracage._data.metrics import Metric
from spectracage._plugins.config import Configured

MODEL = "model"  # its key among the timings
Details = Mapping[str, Mapping[str, Array]]


@attrs.frozen(eq=False)
class Readings:
    """``raw`` is ``(n, indicators)``; ``seconds`` is the time that each part took."""

    prediction: Array
    raw: Array
    details: Details = attrs.field(factory=dict)
    seconds: Mapping[str, float] = attrs.field(factory=dict)

    @classmethod
    def gather(cls, parts: Sequence[tuple[Any, Readings]], shape: tuple[int, int, int]) -> Readings:
        """Put parts at their rows, in ``(rows, outputs, indicators)``. Other rows stay blank."""
        rows, outputs, indicators = shape
        details: dict[str, dict[str, Array]] = {}
        for name, arrays in (parts[0][1].details if parts else {}).items():
            details[name] = {
                key: _scatter([(at, part.details[name][key]) for at, part in parts], rows)
                for key in arrays
            }
        prediction, raw = np.full((rows, outputs), np.nan), np.full((rows, indicators), np.nan)
        seconds: Counter[str] = Counter()
        for at, part in parts:
            prediction[at], raw[at] = part.prediction, part.raw
            seconds.update(part.seconds)
        return cls(prediction, raw, details, dict(seconds))


def _scatter(parts: Sequence[tuple[Any, Array]], rows: int) -> Array:
    dtype = np.result_type(*{values.dtype for _, values in parts})
    blank = {"f": np.nan, "i": -1, "U": ""}.get(dtype.kind, 0)
    whole = np.full((rows, *parts[0][1].shape[1:]), blank, dtype=dtype)
    for at, values in parts:
        whole[at] = values
    return whole


class _NotFinite(ModelError):
    """The model failed on the rows of the mask ``bad`` alone."""

    bad: Array


def role_of(indicator: Configured) -> str:
    return str(getattr(indicator.plugin, "role", "error"))


def needs_of(indicator: Configured) -> frozenset[str]:
    needs = getattr(indicator.plugin, "needs", ())
    return frozenset([needs] if isinstance(needs, str) else needs)


@attrs.frozen(eq=False)
class FittedIndicators:
    """``indicators`` and ``states`` are keyed by label. ``sigma`` serves rows that bring none."""

    model: Model
    members: Members
    metric: Metric
    sigma: Array
    indicators: Mapping[str, Configured]
    states: Mapping[str, State]
    _prepared: Mapping[str, State] = attrs.field(init=False)

    @_prepared.default
    def _prepare(self) -> Mapping[str, State]:
        return {
            label: getattr(self.indicators[label].plugin, "prepare", lambda same: same)(state)
            for label, state in self.states.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        # Working objects are rebuilt where the panel arrives, so they need not be picklable.
        fields = (self.model, self.members, self.metric, self.sigma, self.indicators, self.states)
        return FittedIndicators, fields

    @property
    def chunk_rows(self) -> int:
        return int(np.clip(2**21 // len(self.sigma), 16, 1024))

    def shape(self, rows: int) -> tuple[int, int, int]:
        return rows, len(self.metric.spread), len(self.indicators)

    def read(self, X: Array, sigma: Array | None = None, *, details: bool = False) -> Readings:
        """Read any number of rows, and raise if anything goes wrong."""
        sigma = np.broadcast_to(self.sigma if sigma is None else sigma, X.shape)
        chunks = [slice(at, at + self.chunk_rows) for at in range(0, len(X), self.chunk_rows)]
        parts = [(rows, self._read_chunk(X[rows], sigma[rows], details)) for rows in chunks]
        return Readings.gather(parts, self.shape(len(X)))

    def read_safely(
        self, X: Array, sigma: Array | None, rows: Array, known_good: Array
    ) -> Iterator[tuple[Array, Readings | str]]:
        """Yield parts of ``rows`` with their readings, or with the reason why there are none.

        A failure is narrowed down to the rows that cause it, so that the others do not suffer.
        """
        try:
            noise = self.sigma if sigma is None else sigma[rows] if sigma.ndim == 2 else sigma
            with np.errstate(all="ignore"):
                readings = self._read_chunk(X[rows], noise, details=True)
        except _NotFinite as error:
            yield rows[error.bad], "the model returned NaN or infinity"
            if not error.bad.all():
                yield from self.read_safely(X, sigma, rows[~error.bad], known_good)
        except SpectracageError as error:
            if len(rows) == 1 or self._fails_on(known_good):
                yield rows, str(error)[0].lower() + str(error)[1:].removesuffix(".")
            else:
                for half in np.array_split(rows, 2):
                    yield from self.read_safely(X, sigma, half, known_good)
        else:
            yield rows, readings

    def calibrated(self, held_out: HeldOut, details: Details) -> FittedIndicators:
        states = dict(self.states)
        for label, indicator in self.indicators.items():
            if hasattr(indicator.plugin, "calibrate"):
                own = attrs.evolve(held_out, details=details.get(label, {}))
                states[label] = indicator.plugin.calibrate(states[label], own)
        return attrs.evolve(self, states=states)

    def is_another_sigma(self, sigma: Array | None) -> bool:
        return sigma is not None and not np.allclose(sigma, self.sigma, rtol=1e-3, atol=0)

    def moved_by_sigma(self, background: Array) -> list[str]:
        """The indicators whose values change with σ, found by trying."""
        noisier = 2 * self.sigma + background.std(axis=0) / 100
        try:
            before, after = (self.read(background[:4], noise).raw for noise in (None, noisier))
        except SpectracageError:
            return []
        same = np.isclose(before, after, rtol=1e-6, atol=0, equal_nan=True).T
        return [label for label, rows in zip(self.indicators, same, strict=True) if not rows.all()]

    def _fails_on(self, X: Array) -> bool:
        try:
            self._read_chunk(X, self.sigma, details=True)
        except SpectracageError:
            return True
        return False

    def _read_chunk(self, X: Array, sigma: Array, details: bool) -> Readings:
        X = X.view()
        X.flags.writeable = False
        batch = Batch(X, sigma, self.model, self.metric, self.members)
        started = time.perf_counter()
        prediction = self._predict(batch)
        seconds = {MODEL: time.perf_counter() - started}
        raw, extras = np.empty((len(X), len(self.indicators))), {}
        for column, (label, indicator) in enumerate(self.indicators.items()):
            started, state = time.perf_counter(), self._prepared[label]
            try:
                raw[:, column] = _per_row(indicator.plugin.risk(state, batch), (len(X),), "risk")
                if details and hasattr(indicator.plugin, "details"):
                    extras[label] = {
                        key: _per_row(values, (len(X), *np.shape(values)[1:]), key)
                        for key, values in indicator.plugin.details(state, batch).items()
                    }
            except Exception as error:
                raise PluginError(
                    f"The indicator {label} failed: {type(error).__name__}: {error}"
                ) from error
            seconds[label] = time.perf_counter() - started
        return Readings(prediction, raw, extras, seconds)

    def _predict(self, batch: Batch) -> Array:
        try:
            prediction = batch.prediction
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"The model failed: {type(error).__name__}: {error}") from error
        if prediction.shape[1] != len(self.metric.spread):
            raise ModelError(
                f"The model must return {len(self.metric.spread)} outputs per row, one for each "
                f"target, but it returned {prediction.shape[1]}."
            )
        bad = np.asarray(~np.isfinite(prediction).all(axis=1))
        if bad.any():
            failure = _NotFinite(f"The model returned NaN or infinity for {bad.sum()} rows.")
            failure.bad = bad
            raise failure
        return prediction


def _per_row(values: Any, shape: tuple[int, ...], what: str) -> Array:
    if np.shape(values) != shape:
        raise ValueError(f"its {what} must have shape {shape}, got {np.shape(values)}")
    return np.asarray(values)
