"""Lines of the air in the beam: the worked example of a fault that a field adds.

They are not looked for by default, because in other fields these bands are the signal.
"""

from typing import ClassVar

import attrs
import numpy as np
import spectracage as sc

from spectracage_diagnosis._bases import Noisy
from spectracage_diagnosis._grid import Grid


@attrs.frozen
class WaterVapour(Noisy):
    """Lines of any shape, within the gas's bands in cm⁻¹, so that no line list is needed."""

    cause = "air in the beam that changed since the background scan"
    says = "water vapour lines near {place}, {times:,.0f} times the noise"
    portable = True
    bands: ClassVar[tuple[tuple[float, float], ...]] = (
        (1300, 2000),
        (3500, 3950),
        (5100, 5550),
        (7000, 7400),
    )

    def where(self, grid: Grid) -> sc.Array:
        if (at := grid.wavenumber) is None:
            raise sc.ConfigError("To look for a gas's lines, give an axis in cm⁻¹, µm, nm or Å.")
        return np.asarray(np.any([(at >= low) & (at <= high) for low, high in self.bands], axis=0))


@attrs.frozen
class CarbonDioxide(WaterVapour):
    says = "CO₂ lines near {place}, {times:,.0f} times the noise"
    portable = True
    bands: ClassVar[tuple[tuple[float, float], ...]] = ((640, 700), (2280, 2400))
