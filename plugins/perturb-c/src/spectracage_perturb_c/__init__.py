"""PERTURB-c explainers, their comparison with others, and the observation planner."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_perturb_c._ceteris_paribus import CeterisParibus as CeterisParibus
    from spectracage_perturb_c._compare import Comparison as Comparison
    from spectracage_perturb_c._compare import compare as compare
    from spectracage_perturb_c._contrast import Contrast as Contrast
    from spectracage_perturb_c._offline import read_answers as read_answers
    from spectracage_perturb_c._offline import write_probes as write_probes
    from spectracage_perturb_c._perturb import PerturbC as PerturbC
    from spectracage_perturb_c._planning.plan import plan as plan
    from spectracage_perturb_c._planning.results import Plan as Plan
    from spectracage_perturb_c._planning.results import Ranking as Ranking
    from spectracage_perturb_c._scan import WidthScan as WidthScan
    from spectracage_perturb_c._scan import scan_widths as scan_widths
    from spectracage_perturb_c._width import WidthFit as WidthFit
    from spectracage_perturb_c._width import fit_width as fit_width
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {
            "_ceteris_paribus": ["CeterisParibus"],
            "_compare": ["Comparison", "compare"],
            "_contrast": ["Contrast"],
            "_offline": ["read_answers", "write_probes"],
            "_perturb": ["PerturbC"],
            "_planning.plan": ["plan"],
            "_planning.results": ["Plan", "Ranking"],
            "_scan": ["WidthScan", "scan_widths"],
            "_width": ["WidthFit", "fit_width"],
        },
    )
