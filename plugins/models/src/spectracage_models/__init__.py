"""Built-in models and adapters for other libraries."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_models._estimator import CagedRegressor as CagedRegressor
    from spectracage_models._load import load_model as load_model
    from spectracage_models._torch import from_torch as from_torch
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {"_estimator": ["CagedRegressor"], "_load": ["load_model"], "_torch": ["from_torch"]},
    )
