"""Tables, for users who have pandas."""

from typing import Any

import spectracage as sc


def data_frame(columns: Any, index: Any = None, index_name: str = "feature") -> Any:
    try:
        import pandas
    except ImportError:
        raise sc.PluginError("to_frame() needs pandas. Run: pip install pandas") from None
    return pandas.DataFrame(columns, index=index).rename_axis(index_name)
