"""Tables, for users who have pandas."""

from collections.abc import Sequence
from typing import Any

import spectracage as sc


def in_feature_order(given: Any, names: Sequence[str] | None) -> Any:
    """A Series or DataFrame that is labelled with these features, in their order, as σ would be."""
    if names is None or not hasattr(given, "iloc"):
        return given
    places = {str(label): place for place, label in enumerate(given.axes[-1])}
    if not all(name in places for name in names):
        return given
    return given.take([places[name] for name in names], axis=given.ndim - 1)


def data_frame(columns: Any, index: Any = None, index_name: str = "feature") -> Any:
    try:
        import pandas
    except ImportError:
        raise sc.PluginError("to_frame() needs pandas. Run: pip install pandas") from None
    return pandas.DataFrame(columns, index=index).rename_axis(index_name)
