"""From a name, a mapping or an instance to a configured plugin, and back."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import attrs

from spectracage._base.errors import ConfigError, SpectracageError, suggest
from spectracage._plugins import registry


@attrs.frozen
class Configured:
    """A plugin instance under its name. ``options`` is None if no entry point can rebuild it."""

    name: str
    plugin: Any
    options: Mapping[str, Any] | None

    @property
    def spec(self) -> str | dict[str, Any]:
        return {"name": self.name, **self.options} if self.options else self.name

    @property
    def brief(self) -> str | dict[str, Any]:
        """The spec without the options that are at their defaults."""
        defaults = inspect.signature(type(self.plugin)).parameters
        changed = {
            name: value
            for name, value in (self.options or {}).items()
            if name not in defaults or repr(value) != repr(defaults[name].default)
        }
        return {"name": self.name, **changed} if changed else self.name


def configure(kind: str, spec: object) -> Configured:
    if isinstance(spec, Configured):
        return spec
    if isinstance(spec, str | Mapping):
        name, options = split_spec(kind[:-1], spec)
        plugin = construct(registry.find(kind, name).load(), options, f"{kind[:-1]} {name!r}")
        return Configured(name, plugin, {**options, **_options_of(plugin)})
    if isinstance(spec, type):
        raise ConfigError(f"Expected an instance, got a class. Write {spec.__name__}().")
    cls = type(spec)
    registry.require_shape(kind, spec, f"The {kind[:-1]} {cls.__name__}")
    registered = registry.name_of(kind, cls)
    rebuildable = registered is not None and (
        _fields(spec) or not inspect.signature(cls).parameters
    )
    name = registered or cls.__name__.lower()
    return Configured(name, spec, _options_of(spec) if rebuildable else None)


def split_spec(what: str, spec: str | Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    options = {"name": spec} if isinstance(spec, str) else dict(spec)
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise ConfigError(f'The {what} needs a "name" beside its options, got {spec!r}.')
    return name, options


def construct(cls: Any, options: Mapping[str, Any], owner: str) -> Any:
    """Call ``cls(**options)``, and turn a refusal into an error that names the valid options."""
    try:
        return cls(**options)
    except SpectracageError:
        raise
    except (TypeError, ValueError) as error:
        valid = inspect.signature(cls).parameters
        for option in options:
            if option not in valid:
                raise ConfigError(
                    f"The {owner} has no option {option!r}. {suggest(str(option), valid)}"
                ) from None
        reason = error.args[0] if error.args else error
        raise ConfigError(f"The {owner} cannot take {dict(options)}: {reason}") from error


def _fields(plugin: object) -> list[str]:
    if attrs.has(cls := type(plugin)):
        return [field.name for field in attrs.fields(cls) if field.init]
    if dataclasses.is_dataclass(plugin):
        return [field.name for field in dataclasses.fields(plugin) if field.init]
    return []


def _options_of(plugin: object) -> dict[str, Any]:
    # Defaults are written down too, so that a saved cage outlives a change of default.
    return {name.lstrip("_"): getattr(plugin, name) for name in _fields(plugin)}
