"""An unfitted estimator as plain values, so that any version can refit a saved model."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import spectracage as sc

from spectracage_models._sklearn import packing
from spectracage_models._sklearn.records import Record, qualified_name
from spectracage_models._sklearn.structure import kind

# A file must not choose a folder to write in, and a refit has no validation set to transform.
_LEFT_OUT = ("memory", "transform_input")
#: What scikit-learn gives a parameter that is going away, or whose default is changing.
_UNSET = ("deprecated", "warn")
#: The homes of the classes that a parameter may be, besides estimators.
_HELPERS = (
    *("sklearn.gaussian_process.kernels.", "sklearn.model_selection._split."),
    *("sklearn.compose._column_transformer.", "lightgbm.sklearn."),
)


def recipe_of(estimator: Any) -> sc.State | None:
    """None if some parameter is the user's own code, or would not survive."""
    try:
        recipe: sc.State = _write(estimator)
    except (TypeError, AttributeError):
        return None
    return recipe


def _write(value: Any) -> Any:
    name = qualified_name(value)
    if name.startswith("numpy.random."):
        return None  # the runner seeds a refit
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value
    if isinstance(value, list | range | np.ndarray) or name.startswith("pandas.Index"):
        return [_write(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [_write(item) for item in value]}
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if isinstance(value, dict):
        return {"dict": [[_write(key), _write(item)] for key, item in value.items()]}
    if isinstance(value, Record) and not value.is_instance:
        return {"name": name}
    if isinstance(value, np.ufunc) or (hasattr(value, "__qualname__") and name in packing.ALLOWED):
        return {"name": name}
    is_known = isinstance(value, Record) or _is_helper(name) or packing.is_estimator(value)
    if not is_known or kind(value) in ("FrozenEstimator", "RepeatedKFold"):
        raise TypeError(name)
    parameters = {key: _write(item) for key, item in _parameters(value).items()}
    return {"class": name, "parameters": parameters}


def _parameters(value: Any) -> dict[str, Any]:
    """Those that were changed, since a later version may retire a default. A record cannot tell."""
    if isinstance(value, Record):
        names = [name for name in value.saved if "_" not in (name[0], name[-1])]
        saved = ((name, getattr(value, name)) for name in names if name not in _LEFT_OUT)
        return {name: item for name, item in saved if str(item) not in _UNSET}
    defaults = {
        name: one.default for name, one in inspect.signature(type(value)).parameters.items()
    }
    names = list(value.get_params(deep=False) if hasattr(value, "get_params") else defaults)
    given = {name: getattr(value, name) for name in names if name not in _LEFT_OUT}
    return {
        name: item
        for name, item in given.items()
        if not isinstance(item, str | int | float | None) or repr(item) != repr(defaults.get(name))
    }


def build(recipe: Any) -> Any:
    """The unfitted estimator. Only what a stored estimator may hold is imported or called."""
    match recipe:
        case list():
            return list(map(build, recipe))
        case {"tuple": items}:
            return tuple(map(build, items))
        case {"slice": ends}:
            return slice(*ends)
        case {"dict": pairs}:
            return dict(build(pairs))
        case {"name": str(name)}:
            return _find(name)
        case {"class": str(name), "parameters": Mapping() as given}:
            cls = _find(name) if _is_helper(name) else _estimator(name)
            taken = inspect.signature(cls).parameters
            known = [key for key in given if key in taken or "kwargs" in taken]
            return cls(**{key: build(given[key]) for key in known if key not in _LEFT_OUT})
    return recipe


def _find(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    library = name.partition(".")[0]
    if library in ("numpy", "scipy"):
        found = getattr(np if library == "numpy" else import_module("scipy.special"), attribute, 0)
        if isinstance(found, np.ufunc):
            return found
    if name in packing.ALLOWED:
        return getattr(import_module(module), attribute)
    return _estimator(name)


def _is_helper(name: str) -> bool:
    return name in packing.ALLOWED and name.startswith(_HELPERS)


def _estimator(name: str) -> Any:
    if (found := packing.estimator_class(name)) is None:
        raise sc.StoreError(
            f"The stored parameters name {name}, which is no estimator that is installed here. "
            "Give the estimator itself as the model."
        )
    return found
