"""Reading a skops archive as inert records, which needs no scikit-learn of any version."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
import spectracage as sc

_SCHEMA = "schema.json"
_HEADER = ("protocol", "_skops_version")


class Record:
    """An object in an archive. Its attributes read as the object's would; it has no methods."""

    def __init__(self, node: Mapping[str, Any], archive: _Archive) -> None:
        self.qualified_name = f"{node['__module__']}.{node['__class__']}"
        self.is_instance = node["__loader__"] not in ("FunctionNode", "TypeNode")
        self._node, self._archive = node, archive
        state = node.get("content")
        has_attributes = isinstance(state, dict) and state.get("__loader__") == "DictNode"
        self.saved: Mapping[str, Any] = node["content"]["content"] if has_attributes else {}

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("saved", ()):
            raise AttributeError(name)
        return self._archive.value(self.saved[name])

    def packed(self) -> bytes:
        """An archive of this object alone."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as part:
            header = {key: self._archive.schema[key] for key in _HEADER}
            part.writestr(_SCHEMA, json.dumps({**self._node, **header}))
            for name in sorted(set(_files(self._node))):
                part.writestr(name, self._archive.zip.read(name))
        return buffer.getvalue()


class _Archive:
    def __init__(self, packed: bytes) -> None:
        self.zip = zipfile.ZipFile(io.BytesIO(packed))
        size = sum(member.file_size for member in self.zip.infolist())
        sc.require_memory(size, "Unpacking the estimator", "use a smaller model")
        self.schema = json.loads(self.zip.read(_SCHEMA))

    def value(self, node: Mapping[str, Any]) -> Any:
        content: Any = node.get("content")
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(content)
            case "DictNode":
                return {key: self.value(item) for key, item in content.items()}
            case "TupleNode":
                return tuple(map(self.value, content))
            case "NdArrayNode" if node["type"] == "numpy":
                return np.load(io.BytesIO(self.zip.read(node["file"])), allow_pickle=False)[()]
            case "ListNode" | "NdArrayNode":
                return list(map(self.value, content))
            case "SliceNode":
                ends = (content[key] for key in ("start", "stop", "step"))
                return slice(*(self.value(end) if isinstance(end, dict) else end for end in ends))
        return Record(node, self)


def read(packed: bytes) -> Any:
    archive = _Archive(packed)
    return archive.value(archive.schema)


def _files(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("file"), str):
        yield node["file"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _files(child)


def qualified_name(value: Any) -> str:
    """The module and name of a function or class, or of an object's class."""
    if isinstance(value, Record):
        return value.qualified_name
    if isinstance(value, np.ufunc):
        return f"{'numpy' if hasattr(np, value.__name__) else 'scipy.special'}.{value.__name__}"
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def attributes(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Record):
        return {name: getattr(value, name) for name in value.saved}
    return getattr(value, "__dict__", {})


def parts(root: Any, skip: Container[str] = ()) -> Iterator[Any]:
    """Every object within ``root`` but the plain values and the attributes to ``skip``, once."""
    plain = (str, bytes, int, float, slice, np.generic, np.dtype, np.ufunc)
    random = (np.random.RandomState, np.random.Generator)
    seen, pending = {}, [root]
    while pending:
        value = pending.pop()
        if value is None or isinstance(value, plain + random) or id(value) in seen:
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, np.ndarray):
            pending.extend(value.flat if value.dtype == object else ())
        elif isinstance(value, list | tuple | set):
            pending.extend(value)
        elif qualified_name(value) == "lightgbm.basic.Booster":  # it is text, less its handles
            pending.append(getattr(value, "params", None))
        elif not hasattr(value, "__qualname__"):
            pending.extend(item for name, item in attributes(value).items() if name not in skip)
