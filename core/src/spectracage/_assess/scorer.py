"""A model with its fitted indicators: from spectra to predictions and raw indicator values."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, cast

import attrs
import numpy as np
from array_api_compat import is_array_api_obj

from spectracage import _elsewhere
from spectracage._base import Array, Finding, ModelError, PluginError, SpectracageError, briefly
from spectracage._contracts import PER_OUTPUT, Access, Batch, GuardedModel, blaming_the_model, reads
from spectracage._contracts.adapting import taken_apart
from spectracage._contracts.rows import Projections, Rows
from spectracage._data import Dataset, sigma_of
from spectracage._plugins import Fitted
from spectracage.numerics import AnyArray, like, namespace

MODEL = "model"  # its key among the timings
Seconds = defaultdict[str, float]


@attrs.frozen(eq=False)
class Readings:
    """``raw`` is ``(n, indicators)``. ``findings`` is keyed by row, and then by indicator."""

    prediction: Array
    raw: Array
    details: Mapping[str, Mapping[str, Array]] = attrs.field(factory=dict)
    findings: Mapping[int, Mapping[str, Finding]] = attrs.field(factory=dict)
    seconds: Mapping[str, float] = attrs.field(factory=dict)

    def variances(self, usual: Array) -> tuple[Array, Array]:
        """The first indicator's error variance, or else the ``usual``, and all added variance."""
        details, zero = self.details.values(), 0 * self.prediction  # which keeps blank rows blank
        own = next((one["error_variance"] for one in details if "error_variance" in one), None)
        added = sum((one["added_variance"] for one in details if "added_variance" in one), zero)
        return zero + namespace(zero).asarray(usual) if own is None else own, added

    @classmethod
    def gather(cls, parts: Sequence[tuple[Array, Readings]], shape: tuple[int, ...]) -> Readings:
        """Put parts at their rows, in ``(rows, outputs, indicators)``. Other rows stay blank."""
        rows, outputs, indicators = shape
        if len(parts) == 1 and len(parts[0][0]) == rows:
            return parts[0][1]
        details = {
            name: {
                key: _scatter([(at, one.details[name][key]) for at, one in parts], rows)
                for key in keys
            }
            for name, keys in (parts[0][1].details if parts else {}).items()
        }
        prediction, raw = np.full((rows, outputs), np.nan), np.full((rows, indicators), np.nan)
        seconds: Counter[str] = Counter()
        for at, part in parts:
            prediction[at], raw[at] = part.prediction, part.raw
            seconds.update(part.seconds)
        findings = {int(at[row]): found for at, one in parts for row, found in one.findings.items()}
        return cls(prediction, raw, details, findings, dict(seconds))


def _scatter(parts: Sequence[tuple[Array, Array]], rows: int) -> Array:
    dtype = np.result_type(*{values.dtype for _, values in parts})
    blank = {"f": np.nan, "i": -1, "U": ""}.get(dtype.kind, 0)
    whole = np.full((rows, *parts[0][1].shape[1:]), blank, dtype=dtype)
    for at, values in parts:
        whole[at] = values
    return whole


class _SomeRowsFail(ModelError):
    """The rows of the mask ``bad`` fail, and the others need not."""

    bad: Array
    finding: Finding


@attrs.frozen(eq=False)
class Scorer:
    """``indicators`` is keyed by label. Those in ``raw`` see spectra before any preprocessing."""

    guarded: GuardedModel
    indicators: Mapping[str, Fitted]
    raw: frozenset[str]
    probing: bool = False

    @cached_property
    def roles(self) -> dict[str, str]:
        return {label: str(one.described.role) for label, one in self.indicators.items()}

    @cached_property
    def access(self) -> dict[str, Access]:
        items = self.indicators.items()
        return {name: Access(name, reads(one.configured), name in self.raw) for name, one in items}

    @cached_property
    def projections(self) -> dict[bool, Projections]:
        """Those of the preprocessed spectra and, under True, of the raw ones."""
        own = self.guarded.projection
        matrices: dict[bool, list[Array]] = {False: [] if own is None else [own], True: []}
        for label, one in self.indicators.items():
            is_raw = label in self.raw and self.guarded.has_steps
            matrices[is_raw] += one.described.projections(one.working)
        return {is_raw: Projections(some) for is_raw, some in matrices.items()}

    @cached_property
    def names_faults(self) -> bool:
        """Whether an indicator can be sure of a fault, and the plugin that names one is there."""
        is_sure = any(one.described.ceiling < np.inf for one in self.indicators.values())
        return is_sure and "with_named_faults" in dir(_elsewhere)

    @cached_property
    def _with_details(self) -> list[str]:
        return [key for key, one in self.indicators.items() if one.configured.defines("details")]

    @cached_property
    def _with_findings(self) -> list[str]:
        return [key for key, one in self.indicators.items() if one.configured.defines("findings")]

    def with_alarms(self, values: Array) -> Scorer:
        """After ``set_alarm`` on held-out rows' values, ``(n, indicators)``."""
        indicators = {
            label: one.with_state(one.described.set_alarm(one.state, column[np.isfinite(column)]))
            for (label, one), column in zip(self.indicators.items(), values.T, strict=True)
        }
        return attrs.evolve(self, indicators=indicators)

    def shape(self, rows: int) -> tuple[int, int, int]:
        return rows, len(self.guarded.metric.spread), len(self.indicators)

    def chunks(self, rows: Array) -> list[Array]:
        size = min(max(2**21 // len(self.guarded.sigma), 16), 1024)
        return [rows[at : at + size] for at in range(0, len(rows), size)]

    def read(self, data: Dataset, *, details: bool = False) -> Readings:
        """Read any number of rows, and raise if anything goes wrong."""
        chunks = self.chunks(np.arange(len(data)))
        parts = [(rows, self.read_rows(self.rows(data, rows), details)) for rows in chunks]
        return Readings.gather(parts, self.shape(len(data)))

    def read_safely(
        self, data: Dataset, rows: Array, known_good: Array, details: bool = True
    ) -> Iterator[tuple[Array, Readings | Finding]]:
        """Yield parts of ``rows`` with their readings, or with the reason why there are none.

        A failure is narrowed down to the rows that cause it, so that the others do not suffer.
        """
        try:
            with np.errstate(all="ignore"):
                chunk, bare = self.rows(data, rows), taken_apart(self.guarded.model)[1]
                on_device = details and getattr(bare, "score_on_device", None)
                readings = (on_device and on_device(self, chunk)) or self.read_rows(chunk, details)
        except _SomeRowsFail as error:
            yield rows[error.bad], error.finding
            if not error.bad.all():
                yield from self.read_safely(data, rows[~error.bad], known_good, details)
        except SpectracageError as error:
            if len(rows) == 1 or self._fails_on(known_good):
                code = "model-failed" if isinstance(error, ModelError) else "indicator-failed"
                yield rows, Finding(code, str(error)[0].lower() + str(error)[1:].removesuffix("."))
            else:
                for half in np.array_split(rows, 2):
                    yield from self.read_safely(data, half, known_good, details)
        else:
            yield rows, readings

    def rows(self, data: Dataset, chosen: Array) -> Rows:
        at = as_slice(chosen)
        return Rows(self.guarded, data.X[at], sigma_of(data, at), data.covariance, self.projections)

    def is_another_sigma(self, sigma: Array | None) -> bool:
        return sigma is not None and not np.allclose(sigma, self.guarded.sigma, rtol=1e-3, atol=0)

    def moved_by_sigma(self, background: Array) -> list[str]:
        """The indicators whose values change with σ, found by trying."""
        noisier = 2 * self.guarded.sigma + background.std(axis=0) / 100
        try:
            before = self.read(Dataset(background[:4])).raw
            after = self.read(Dataset(background[:4], sigma=noisier)).raw
        except SpectracageError:  # then none of them is known to be steady
            return [*self.indicators]
        same = np.isclose(before, after, rtol=1e-6, atol=0, equal_nan=True).T
        return [label for label, rows in zip(self.indicators, same, strict=True) if not rows.all()]

    def _fails_on(self, X: Array) -> bool:
        try:
            self.read_rows(Rows(self.guarded, X), details=True)
        except SpectracageError:
            return True
        return False

    def score(self, rows: Rows, details: bool = True) -> Readings:
        """All that the verdict rests on. With portable parts, this runs on any array library."""
        seconds: Seconds = defaultdict(float)
        risks = self._ask(self.indicators, _risk, rows, seconds).values()
        raw = namespace(rows.given).concat([*risks] or [rows.prediction[:, :0]], axis=1)
        if not details:
            return Readings(rows.prediction, raw, seconds=seconds)
        extras = self._ask(self._with_details, _details, rows, seconds)
        extras = {label: own for label, own in extras.items() if own}
        if self.guarded.filler is not None:
            extras[MODEL] = {"added_variance": _elsewhere.masking_variance(rows)}
        regressor: Any = self.guarded.regressor
        if "limits" in getattr(regressor, "capabilities", ()):
            least, most = (0 * rows.prediction + like(end, rows.given) for end in regressor.limits)
            extras.setdefault(MODEL, {}).update(least=least, most=most)
        return Readings(rows.prediction, raw, extras, seconds=seconds)

    def read_rows(self, rows: Rows, details: bool) -> Readings:
        """``score`` on NumPy, with the prediction checked first and the findings after it."""
        started = time.perf_counter()
        self._predict(rows)
        seconds = defaultdict(float, {MODEL: time.perf_counter() - started})
        scored, findings = self.score(rows, details), dict[int, dict[str, Finding]]()
        seconds.update(scored.seconds)
        asked = self._with_findings if details else ()
        for label, found in self._ask(asked, _findings, rows, seconds).items():
            for row, finding in found:
                findings.setdefault(row, {})[label] = finding
        return Readings(scored.prediction, scored.raw, scored.details, findings, dict(seconds))

    def _ask(self, labels: Iterable[str], what: Any, rows: Rows, seconds: Seconds) -> Any:
        answers = {}
        for label in labels:
            given = self.indicators[label], Batch(rows, self.access[label], self.probing)
            answers[label] = timed_and_blamed(partial(what, *given), label, seconds)
        return answers

    def _predict(self, rows: Rows) -> None:
        if self.guarded.has_steps and not np.isfinite(rows.inputs).all():
            for name, X in _elsewhere.step_by_step(self.guarded.model, rows.raw):
                _require_finite(X, "preprocessing-failed", name)
        with blaming_the_model("failed"):
            prediction = rows.prediction
        if prediction.shape[1] != (outputs := len(self.guarded.metric.spread)):
            raise ModelError(
                f"The model must return {outputs} outputs per row, one for each target, but it "
                f"returned {prediction.shape[1]}."
            )
        _require_finite(prediction, "model-failed", "the model")


def _risk(indicator: Fitted, batch: Batch) -> AnyArray:
    risk = _shaped(indicator.described.risk(indicator.working, batch), batch.X.shape[:1], "risk")
    return (risk if risk.dtype == batch.X.dtype else batch.xp.astype(risk, batch.X.dtype))[:, None]


def _details(indicator: Fitted, batch: Batch) -> dict[str, Array]:
    details = indicator.described.details(indicator.working, batch)
    return checked_details(details or {}, batch.prediction.shape)


def _findings(indicator: Fitted, batch: Batch) -> list[tuple[int, Finding]]:
    found = indicator.described.findings(indicator.working, batch)
    return [(int(row), finding) for row, finding in found.items()]


def timed_and_blamed(call: Any, label: str, seconds: Seconds, what: str = "failed") -> Any:
    """Call a method of an indicator, count its time, and name it in any error."""
    started = time.perf_counter()
    try:
        answer = call()
    except PluginError:
        raise
    except Exception as error:
        if isinstance(error, SpectracageError) and what != "failed":  # a refusal to fit
            raise
        raise PluginError(f"The indicator {label} {what}: {briefly(error)}") from error
    seconds[label] += time.perf_counter() - started
    return answer


def as_slice(rows: Array) -> Array | slice:
    """Rising positions, as a slice if they are unbroken, since that copies nothing."""
    unbroken = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return slice(rows[0], rows[-1] + 1) if unbroken else rows


def _require_finite(values: Array, code: str, what: str) -> None:
    if not np.isfinite(values).all():
        bad, problem = np.asarray(~np.isfinite(values).all(axis=1)), "returned NaN or infinity"
        failure = _SomeRowsFail(f"{what.capitalize()} {problem} for {bad.sum()} rows.")
        failure.bad, failure.finding = bad, Finding(code, f"{what} {problem}")
        raise failure


def checked_details(details: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Array]:
    """An indicator's details as arrays. ``shape`` is that of the prediction."""
    shapes = dict.fromkeys(PER_OUTPUT, shape) | {"interval_level": shape[:1]}
    return {
        key: _shaped(values, shapes.get(key) or (shape[0], *np.shape(values)[1:]), key)
        for key, values in details.items()
    }


def _shaped(values: Any, shape: tuple[int, ...], what: str) -> Array:
    values = values if type(values) is np.ndarray or is_array_api_obj(values) else np.array(values)
    if values.shape != shape:
        raise ValueError(f"its {what} must have shape {shape}, got {values.shape}")
    return cast("Array", values)
