"""Plots and the HTML report."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_report._save import save_plot as save_plot
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(__name__, {"_save": ["save_plot"]})
