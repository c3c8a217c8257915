"""What a Runner was asked for, as one frozen value, and that value as TOML."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from spectracage._base.errors import ConfigError, suggest
from spectracage._base.files import PathLike
from spectracage._contracts.adapt import is_file_name
from spectracage._contracts.declared import role_of
from spectracage._data.metrics import MetricSpec, check_metric
from spectracage._data.repeats import as_repeats
from spectracage._data.splits import as_seed
from spectracage._plugins.config import Configured, configure, construct, listed
from spectracage._plugins.presets import PRESETS
from spectracage._risk.gates import Coverage, Gate

_SCALES = ("held-out", "in-sample")
#: Tables that say what ``spectracage run`` does with the runner.
_JOB_TABLES = ("data", "assess", "explain", "evaluate", "save")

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
            role_of(one)
    return chosen[0] if len(chosen) == 1 and isinstance(chosen[0], str) else chosen


def _as_aggregator(spec: object) -> Configured:
    return configure("aggregators", spec)


def as_gate(spec: object) -> Gate:
    if not isinstance(spec, str | Mapping | type) and not hasattr(spec, "certifies"):
        raise ConfigError(f"gate must be a gate, such as Coverage(0.8), or its name, got {spec!r}.")
    gate: Gate = configure("gates", spec).plugin
    return gate


def _as_explainers(specs: object) -> tuple[Configured, ...]:
    return tuple(configure("explainers", spec) for spec in listed(specs))


def _as_preprocessors(specs: object) -> tuple[Configured, ...]:
    return tuple(configure("preprocessors", spec) for spec in listed(specs))


def _as_scale(scale: str) -> str:
    if scale not in _SCALES:
        raise ConfigError(f"There is no scale called {scale!r}. {suggest(str(scale), _SCALES)}")
    return scale


@attrs.frozen(eq=False, repr=False)
class Settings:
    """``Runner`` describes the fields."""

    model: object = attrs.field(default="pls", converter=_as_model)
    indicators: Choice = attrs.field(default=None, converter=_as_choice)
    aggregator: Configured = attrs.field(default="auto", converter=_as_aggregator)  # type: ignore[assignment]
    gate: Gate = attrs.field(default=Coverage(0.8), converter=as_gate)
    metric: MetricSpec = attrs.field(default="scaled-error", converter=check_metric)
    explainers: tuple[Configured, ...] = attrs.field(default=(), converter=_as_explainers)
    seed: int = attrs.field(default=0, converter=as_seed)
    preprocess: tuple[Configured, ...] = attrs.field(
        default=(), converter=_as_preprocessors, kw_only=True
    )
    repeats: str = attrs.field(default="auto", converter=as_repeats, kw_only=True)
    scale: str = attrs.field(default="held-out", converter=_as_scale, kw_only=True)
    memory_gb: float | None = attrs.field(default=None, kw_only=True)

    @classmethod
    def from_toml(cls, path: PathLike) -> Self:
        """Read the same configuration from a file, whose keys are this class's parameters."""
        try:
            settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ConfigError(f"{path} cannot be read as TOML: {error}.") from None
        return cls.from_settings(settings, Path(path).parent)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], folder: PathLike = ".") -> Self:
        """The inverse of ``settings``. A plugin's files are looked for in ``folder``."""
        given = {key: value for key, value in settings.items() if key not in _JOB_TABLES}
        if isinstance(name := given.get("model"), str) and is_file_name(str(Path(folder, name))):
            given["model"] = Path(folder, name)
        for key in given.keys() & {"model", "indicators"}:
            given[key] = _beside(folder, given[key])
        runner: Self = construct(cls, given, "configuration")
        return runner

    def settings(self) -> dict[str, Any]:
        """Each setting as names, numbers and mappings, unless it exists only in Python."""
        gate = configure("gates", self.gate)
        values = attrs.asdict(self, recurse=False) | {"gate": gate.spec}
        return {key: _plain(value) for key, value in values.items() if value is not None}

    def to_toml(self) -> str:
        """This configuration as TOML. What exists only in Python is named in a comment."""
        import tomli_w

        settings, comments = self.settings(), ""
        for key, value in [*settings.items()]:
            try:
                tomli_w.dumps({key: value})
            except TypeError:
                comments += f"# {key} holds a Python object: give it by name or file\n"
                del settings[key]
        return comments + tomli_w.dumps(settings)

    def __repr__(self) -> str:
        settings = self.settings() | {"gate": self.gate}
        return f"Runner({', '.join(f'{key}={value!r}' for key, value in settings.items())})"


def _beside(folder: PathLike, value: object) -> object:
    """``file`` or ``file.py:attribute``, if that file is in ``folder``. Also within options."""
    if isinstance(value, Mapping):
        return {key: _beside(folder, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_beside(folder, item) for item in value]
    path = str(Path(folder, value)) if isinstance(value, str) else ""
    return path if is_file_name(path) or is_file_name(path.rpartition(":")[0]) else value


def _plain(value: Any) -> Any:
    match value:
        case Configured():
            return _plain(value.brief)
        case np.ndarray() | np.generic():
            return value.tolist()
        case Path():
            return str(value)
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items() if item is not None}
        case list() | tuple():
            return [*map(_plain, value)]
    return value
