"""Says what is wrong with a spectrum, and mends it."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_diagnosis._check import FAULT_CHECKS as FAULT_CHECKS
    from spectracage_diagnosis._check import check_fault as check_fault
    from spectracage_diagnosis._fault import Fault as Fault
    from spectracage_diagnosis._fault import Mend as Mend
    from spectracage_diagnosis._fault import Distortion as Distortion
    from spectracage_diagnosis._fault import Noisy as Noisy
    from spectracage_diagnosis._fault import Shaped as Shaped
    from spectracage_diagnosis._grid import Grid as Grid
    from spectracage_diagnosis._indicator import Diagnosis as Diagnosis
    from spectracage_diagnosis._ordinary import Look as Look
    from spectracage_diagnosis._ordinary import Ordinary as Ordinary
    from spectracage_diagnosis._repair import repair as repair
    from spectracage_diagnosis._result import Repair as Repair
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {
            "_check": ["FAULT_CHECKS", "check_fault"],
            "_fault": ["Distortion", "Fault", "Mend", "Noisy", "Shaped"],
            "_grid": ["Grid"],
            "_indicator": ["Diagnosis"],
            "_ordinary": ["Look", "Ordinary"],
            "_repair": ["repair"],
            "_result": ["Repair"],
        },
    )
