"""Exoplanet transits: real files, simulators, and the studies of two papers."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_exoplanets._lightcurves._files import LightCurve as LightCurve
    from spectracage_exoplanets._lightcurves._files import read_adc as read_adc
    from spectracage_exoplanets._lightcurves._folder import Features as Features
    from spectracage_exoplanets._lightcurves._folder import extract_features as extract_features
    from spectracage_exoplanets._lightcurves._simulator import (
        LightCurveSimulator as LightCurveSimulator,
    )
    from spectracage_exoplanets._measured._challenge import read_adc_spectra as read_adc_spectra
    from spectracage_exoplanets._measured._read import read_spectrum as read_spectrum
    from spectracage_exoplanets._measured._spectrum import Spectrum as Spectrum
    from spectracage_exoplanets._measured._spectrum import join as join
    from spectracage_exoplanets._planets import read_catalogue as read_catalogue
    from spectracage_exoplanets._transmission._retrieval import normalise as normalise
    from spectracage_exoplanets._transmission._simulator import (
        SimulatedSpectra as SimulatedSpectra,
    )
    from spectracage_exoplanets._transmission._simulator import (
        TransmissionSimulator as TransmissionSimulator,
    )
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {
            "_lightcurves._files": ["LightCurve", "read_adc"],
            "_lightcurves._folder": ["Features", "extract_features"],
            "_lightcurves._simulator": ["LightCurveSimulator"],
            "_measured._challenge": ["read_adc_spectra"],
            "_measured._read": ["read_spectrum"],
            "_measured._spectrum": ["Spectrum", "join"],
            "_planets": ["read_catalogue"],
            "_transmission._retrieval": ["normalise"],
            "_transmission._simulator": ["SimulatedSpectra", "TransmissionSimulator"],
        },
    )
