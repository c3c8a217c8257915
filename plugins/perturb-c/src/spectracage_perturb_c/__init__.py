"""PERTURB-c explainers, their comparison with others, and the observation planner."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_perturb_c._ceteris_paribus import CeterisParibus as CeterisParibus
    from spectracage_perturb_c._contrast import Contrast as Contrast
    from spectracage_perturb_c._perturb import PerturbC as PerturbC
    from spectracage_perturb_c._width import WidthFit as WidthFit
    from spectracage_perturb_c._width import fit_width as fit_width
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {
            "_ceteris_paribus": ["CeterisParibus"],
            "_contrast": ["Contrast"],
            "_perturb": ["PerturbC"],
            "_width": ["WidthFit", "fit_width"],
        },
    )
