"""The TOML file of ``spectracage run``: reading one, and writing one for a search's best."""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

import spectracage as sc
import tomli_w

from spectracage_cli._assess.stream import Assessing
from spectracage_cli._kit.command import bare_types, build, flat_values, leaves
from spectracage_cli._kit.reading import Grouped, Labelled
from spectracage_cli._kit.saving import SaveOptions
from spectracage_cli._kit.sources import Source
from spectracage_cli._kit.specs import find_metric, find_model
from spectracage_cli._study import Study

_COLUMNS = (str, int, list)
_FILE = (str, dict)
#: Where TOML can say more than the command line.
_WIDER: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("target", "features"), _COLUMNS),
    **dict.fromkeys(("group", "id", "weights"), (str, int)),
    **dict.fromkeys(("where", "spec"), (str, list, dict)),
    "sigma": (str, int, float, list),
    "axis": (str, list),
}
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_KINDS |= {list: "a list", dict: "a table"}
_FILE_KEYS = {"path", "targets_from", "sigma", "axis", "model", "metric", "metrics"}
_FILE_KEYS |= {"refit", "simulator", "opacity"}  # plugins' options


def _keys(options: type) -> dict[str, Any]:
    """A group of options as keys, each with the types that its value may have."""
    return {one.name: _WIDER.get(one.name) or _types(one.annotation) for one in leaves(options)}


def _types(annotation: Any) -> tuple[type, ...]:
    kind = bare_types(annotation)[0]
    plain = {bool: (bool,), int: (int,), float: (int, float), list: (list,)}
    return plain.get(get_origin(kind) or kind, (str,))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Saving:
    """The table ``[save]``."""

    keep_rows: bool = False
    added: tuple[SaveOptions, ...]


def _tables() -> dict[str, dict[str, Any]]:
    unlabelled = {"path": str} | _keys(Grouped)
    return {
        "data": {"path": str} | _keys(Labelled) | {"calibration": _FILE},
        "assess": unlabelled | _keys(Assessing),
        "explain": unlabelled | {"rows": _COLUMNS, "of": str, "explainer": _FILE},
        "evaluate": {"folds": int, "metrics": list, "shifted": dict, "search": bool},
        "save": _keys(Saving),
    }


@dataclasses.dataclass(frozen=True)
class RunFile:
    """A checked file. Its paths hold once its folder is the working directory."""

    settings: Mapping[str, Any]
    data: Source | None
    calibration: Source | None
    assess: Source | None
    explain: Source | None
    study: Study | None

    @classmethod
    def read(cls, path: Path) -> RunFile:
        settings = sc.read_toml(path)
        top = dict.fromkeys(inspect.signature(sc.Runner).parameters, object)
        _check(settings, top | dict.fromkeys(_tables(), dict), path.name)
        for name, valid in _tables().items():
            _check(settings.get(name, {}), valid, f"[{name}] of {path.name}")
        table = settings.get("data", {})
        # With only calibration rows, those are the first file, which the others take after.
        first = table if "path" in table else table | _as_dict(table.get("calibration"))
        if "path" not in first:
            raise sc.ConfigError(f'{path.name} needs a table [data], with path = "FILE".')
        data = Source(Path(first["path"]), build(Labelled, first))
        bare = data.having(target=None, targets_from=None, weights=None)
        assess = explain = None
        if "assess" in settings:
            assess = _further(settings["assess"], bare)
            if "group" not in settings["assess"]:  # routine spectra may have no such column
                assess = dataclasses.replace(assess, optional=("group",))
        if "explain" in settings:
            explain = _further(settings["explain"], (assess or bare).having(group=None))
        calibration = _named(table.get("calibration"), data, "calibration")
        study = _study(settings["evaluate"], data) if "evaluate" in settings else None
        return cls(settings, data if "path" in table else None, calibration, assess, explain, study)

    @property
    def assessing(self) -> Assessing:
        how: Assessing = build(Assessing, self.settings.get("assess", {}))
        return how

    @property
    def saving(self) -> Saving:
        how: Saving = build(Saving, self.settings.get("save", {}))
        return how

    def runner(self, allow_pickle: bool) -> sc.Runner:
        given = {key: value for key, value in self.settings.items() if key not in _tables()}
        if "model" in given:
            given["model"] = find_model(given["model"], allow_pickle)
        if "metric" in given:
            given["metric"] = find_metric(given["metric"])
        return sc.Runner(**given)


def _check(table: Mapping[str, Any], valid: Mapping[str, Any], owner: str) -> None:
    for key, value in table.items():
        if key not in valid:
            advice = sc.suggest(key, valid)
            if key in inspect.signature(sc.Runner).parameters:
                advice = f"Move it above the first table. Valid: {', '.join(valid)}."
            raise sc.ConfigError(f"{owner} has no key {key!r}. {advice}")
        if not isinstance(value, kinds := valid[key]):
            expected = map(_KINDS.__getitem__, kinds if isinstance(kinds, tuple) else [kinds])
            raise sc.ConfigError(
                f"{key} in {owner} must be {' or '.join(expected)}, got {value!r}."
            )


def _further(table: Mapping[str, Any], first: Source) -> Source:
    """A table that gives only what differs from the first file."""
    source = first.another(Path(table["path"])) if "path" in table else first
    return Source(source.path, build(Labelled, flat_values(source.options) | dict(table)))


def _named(entry: object, first: Source, what: str) -> Source | None:
    if entry is None:
        return None
    _check(table := _as_dict(entry), {"path": str} | _keys(Labelled), what)
    return _further(table, first)


def _as_dict(entry: object) -> dict[str, Any]:
    return entry if isinstance(entry, dict) else {} if entry is None else {"path": entry}


def _study(table: Mapping[str, Any], data: Source) -> Study:
    sets = table.get("shifted", {})
    shifted = {name: _named(entry, data, f"shifted.{name}") for name, entry in sets.items()}
    return Study(
        {name: source for name, source in shifted.items() if source},
        **{key: table[key] for key in table.keys() & {"metrics", "folds", "search"}},
    )


def best_run_file(
    search: sc.Search, typed: Mapping[str, Any], tables: Mapping[str, Any], folder: Path
) -> str:
    """The search's best, on the same data, as a file for ``folder``.

    ``typed`` holds the runner's keys that only their text can bring back, such as a model's file.
    """
    remarks = (f"The search's pick, with a held-out Cov-Opt of {search.held_out_score:.3f}.",)
    comments = "".join(f"# {line}\n" for line in (*remarks, *search.notes))
    return comments + tomli_w.dumps(
        _portable({**search.runner.settings(), **typed, **tables}, folder)
    )


def as_table(source: Source | None) -> dict[str, Any] | None:
    return None if source is None else {"path": source.path, **flat_values(source.options)}


def _portable(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Without what is not given, and with files as they are seen from the folder."""
    portable: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            portable[key] = _portable(value, folder)
        elif key == "indicators" and isinstance(value, list):
            portable[key] = [_portable(v, folder) if isinstance(v, Mapping) else v for v in value]
        elif value is not None:
            is_file = key in _FILE_KEYS or isinstance(value, Path)
            portable[key] = _seen_from(folder, value) if is_file else value
    return portable


def _seen_from(folder: Path, value: Any) -> Any:
    """A file's name, also in ``file.py:attribute``, relative to the folder. Else the value."""
    if not isinstance(value, str | Path):
        return [_seen_from(folder, item) for item in value] if isinstance(value, list) else value
    source, _, attribute = str(value).rpartition(":")
    forms = ((value, ""), (source, f":{attribute}"), (f"{source}.py", f":{attribute}"))
    for file, rest in forms:
        # A path may also be a folder or a pattern, where text may be the name of a column.
        if Path(file).is_file() or isinstance(file, Path):
            path, home = Path(file).resolve(), folder.resolve()
            is_near = path.parts[:2] == home.parts[:2]  # else the two will not move together
            return Path(os.path.relpath(path, home) if is_near else path).as_posix() + rest
    return str(value)
