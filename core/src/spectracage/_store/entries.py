"""How a file names a plugin, a model or a member of the ensemble, and how each comes back."""

from collections.abc import Mapping
from typing import Any

from spectracage import _elsewhere
from spectracage._base import PluginError, StoreError, how_to_install
from spectracage._contracts import Model, Storable, capabilities, capability, taken_apart
from spectracage._plugins import Configured, Fitted, configure, registry

Entry = Mapping[str, Any]


def plugin_entry(fitted: Fitted) -> dict[str, Any]:
    one, version = fitted.configured, fitted.described.state_version
    entry = {"kind": one.kind, "name": one.name, "state": fitted.state, "state_version": version}
    if one.options is None:  # no entry point can rebuild it, so only a pickle can
        return entry | {"unregistered plugin": one.plugin}
    return entry | _origin(one.kind, one.name) | {"options": one.options}


def restore_plugin(kind: str, entry: Entry) -> Fitted:
    if "unregistered plugin" in entry:
        one = Configured(kind, entry["name"], entry["unregistered plugin"], None)
    else:
        _require_installed(kind, entry)
        one = configure(kind, {**entry["options"], "name": entry["name"]})
    saved, now = entry.get("state_version", 1), one.described.state_version
    if saved > now:
        raise StoreError(f"{one.name} was saved by a newer version of it. Upgrade that plugin.")
    state = entry["state"] if saved == now else one.described.migrate(entry["state"], saved)
    return Fitted(one, state)


def stage_entries(model: Model) -> dict[str, Any]:
    before, _, after = taken_apart(model)
    return {"before": [*map(plugin_entry, before)], "after": [*map(plugin_entry, after)]}


def with_stages(model: Model, stages: Entry) -> Model:
    before, after = (
        tuple(restore_plugin(one["kind"], one) for one in stages[side])
        for side in ("before", "after")
    )
    return _elsewhere.staged(before, model, after) if before or after else model


def model_entry(model: Model) -> dict[str, Any] | None:
    if "store" not in capabilities(model):
        return None
    name, state = capability(model, Storable).store()
    return _origin("models", name) | {"state": state}


def restore_model(entry: Entry) -> Model:
    _require_installed("models", entry)
    model: Model = registry.find("models", entry["name"]).load().restore(entry["state"])
    return model


def _origin(kind: str, name: str) -> dict[str, Any]:
    plugin = registry.find(kind, name)
    return {"name": name, "distribution": plugin.distribution, "version": plugin.version}


def _require_installed(kind: str, entry: Entry) -> None:
    if (kind, entry["name"]) not in {(one.kind, one.name) for one in registry.installed()}:
        advice = how_to_install(entry["name"], kind) or "Install that distribution."
        raise PluginError(
            f"This cage needs the {kind[:-1]} {entry['name']!r} from {entry['distribution']} "
            f"{entry['version']}, which is not installed. {advice}"
        )
