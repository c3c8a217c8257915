"""What a Runner was asked for, as one frozen value."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
from attrs.converters import optional

from spectracage._base import ConfigError, suggest
from spectracage._contracts import is_file_name
from spectracage._data import MetricSpec, as_repeats, as_seed, check_metric
from spectracage._plugins import PRESETS, Configured, configure, listed
from spectracage._risk import Gate, Routine

_SCALES = ("held-out", "in-sample")

#: A preset's name, or presets' names and configured indicators.
Choice = str | tuple[str | Configured, ...]


def _as_model(model: object) -> object:
    if isinstance(model, str | Mapping) and not is_file_name(model):
        configure("models", model)  # a misspelling should not wait for the data
    return model


def _as_choice(indicators: object) -> Choice:
    specs = listed("standard" if indicators is None else indicators)
    if not specs:
        raise ConfigError("A cage needs an indicator. Name one, or omit the list for the preset.")
    chosen = tuple(
        spec if isinstance(spec, str) and spec in PRESETS else configure("indicators", spec)
        for spec in specs
    )
    for one in chosen:
        if isinstance(one, Configured):
            _ = one.described  # a slip in a plugin should not wait for the data
    return chosen[0] if len(chosen) == 1 and isinstance(chosen[0], str) else chosen


def _as_aggregator(spec: object) -> Configured:
    return configure("aggregators", spec)


def as_gate(spec: object) -> Gate:
    if not isinstance(spec, str | Mapping | type) and not hasattr(spec, "certifies"):
        raise ConfigError(f"gate must be a gate, such as Routine(), or its name, got {spec!r}.")
    gate: Gate = configure("gates", spec).plugin
    return gate


def _as_explainers(specs: object) -> tuple[Configured, ...]:
    return tuple(configure("explainers", spec) for spec in listed(specs))


def _as_steps(specs: object) -> tuple[Configured, ...]:
    return tuple(configure("preprocessors", spec) for spec in listed(specs))


def _as_scale(scale: str) -> str:
    if scale not in _SCALES:
        raise ConfigError(f"There is no scale called {scale!r}. {suggest(str(scale), _SCALES)}")
    return scale


@attrs.frozen(eq=False, repr=False)
class Settings:
    """``Runner`` describes the fields."""

    model: object = attrs.field(default="auto", converter=_as_model)
    indicators: Choice = attrs.field(default=None, converter=_as_choice)
    aggregator: Configured = attrs.field(default="auto", converter=_as_aggregator)  # type: ignore[assignment]
    gate: Gate = attrs.field(default=Routine(), converter=as_gate)
    metric: MetricSpec | None = attrs.field(default=None, converter=optional(check_metric))
    explainers: tuple[Configured, ...] = attrs.field(default=(), converter=_as_explainers)
    seed: int = attrs.field(default=0, converter=as_seed)
    preprocess: tuple[Configured, ...] = attrs.field(default=(), converter=_as_steps, kw_only=True)
    repeats: str = attrs.field(default="auto", converter=as_repeats, kw_only=True)
    scale: str = attrs.field(default="held-out", converter=_as_scale, kw_only=True)
    exclude: Mapping[Any, str] | None = attrs.field(default=None, kw_only=True)
    keep_bad_rows: bool | None = attrs.field(default=None, kw_only=True)
    memory_gb: float | None = attrs.field(default=None, kw_only=True)


def gate_for(spec: object, targets: Sequence[str], metric_is_named: bool) -> Gate:
    """The gate, told which targets its limits are for."""
    gate: Gate = configure("gates", as_gate(spec)).described.for_targets(targets, metric_is_named)
    return gate
