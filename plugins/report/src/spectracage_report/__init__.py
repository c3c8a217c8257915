"""Plots and the HTML report."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_report._save import save_plot as save_plot
    from spectracage_report._section import Section as Section
    from spectracage_report._write import write_report as write_report
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__, {"_save": ["save_plot"], "_section": ["Section"], "_write": ["write_report"]}
    )
