"""Training a model, and fitting a cage, on simulations in a measured spectrum's bins and errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import spectracage as sc
from spectracage.engine import generator

from spectracage_exoplanets import _physics as physics
from spectracage_exoplanets._measured._spectrum import Spectrum, with_few_bins
from spectracage_exoplanets._physics import Array
from spectracage_exoplanets._retrieving._setups import Setup, built_in, outside
from spectracage_exoplanets._text import PathLike
from spectracage_exoplanets._transmission._forward_model import RADIUS_LEEWAY, as_planet
from spectracage_exoplanets._transmission._retrieval import RefittedSingly, Retrieval, normalise
from spectracage_exoplanets._transmission._simulator import Priors

_FEWEST_BINS, _FEWEST_SIMULATIONS = 8, 200
_BATCH = 250


def fit_retrieval(
    spectrum: Spectrum,
    *,
    planet: Mapping[str, float] | None = None,
    priors: Priors | None = None,
    opacity: PathLike | None = None,
    simulator: Any = None,
    error_factor: float = 3.0,
    instrument_offsets: bool = True,
    model: Any = None,
    simulations: int = 50_000,
    seed: int = 0,
    workers: Any = 1,
) -> sc.Cage:
    """A cage for spectra in these bins with these errors, to give to ``posterior``.

    Parameters
    ----------
    spectrum : Spectrum
        The measured spectrum. Past 400 points, neighbours are merged, here and when the cage is
        given it.
    planet : {"planet_mass": ..., "planet_radius": ..., "star_rad": ...}
        In the units of Earth and the Sun, as in a row of ``read_catalogue``. Without it only the
        spectrum's shape is fitted. It may have ``star_temp``, for the spots, and the equilibrium
        ``planet_temp``, which sets the temperature's prior.
    priors : {parameter: (low, high) or None}, optional
        Other ranges than the usual ones. None leaves a parameter out.
    opacity : path, optional
        A file or folder of cross sections for the built-in simulator.
    simulator : ``function(atmosphere, edges)``, or its name as ``file.py:function``
        One of your own. It gets the planet and each parameter of ``priors`` in one dict, and the
        bins' edges in µm, ``(bins, 2)``. It returns their depths, whose level is then fitted.
    error_factor, instrument_offsets
        As for the indicator ``forward-model``.
    model : optional
        Whatever a ``Runner`` takes. The default is ``exoplanets.retrieval``, which needs torch.
    simulations : int
        How many spectra to train on.
    seed : int
        The seed of the simulations and the training.
    workers : int, Executor or Dask client
        The number of threads, or a pool of your own.

    Returns
    -------
    Cage
        A model that was trained on the simulations, with a forward-model check.

    Notes
    -----
    The cage has the standard indicators and ``exoplanets.forward-model``. The mixing ratios' sum
    stays below 1. ``priors`` can also free ``planet_mass``, ``star_rad`` or ``spot_temp_ratio``.
    Every molecule that has an opacity and is not fitted is tried against the misfit. Each
    instrument but the one with the shortest wavelength gets an offset.
    """
    spectrum, known = with_few_bins(spectrum[spectrum.covered]), as_planet(planet)
    _require_enough(spectrum, simulations)
    if simulator is not None and opacity is not None:
        raise sc.ConfigError("opacity is for the built-in simulator. Give that or your own.")
    has_several = spectrum.instrument is not None and len(set(spectrum.instrument)) > 1
    options = {
        "error_factor": error_factor,
        "instrument_offsets": instrument_offsets and has_several,
    }
    if known is not None:
        _require_its_depth(spectrum, known)
    if simulator is None:
        setup = built_in(spectrum, known, priors or {}, opacity, options)
    else:
        setup = outside(spectrum, known, priors or {}, simulator, options)
    held_out = max(50, simulations // 100)  # each takes a fit through the simulator
    data = simulated_like(spectrum, setup, simulations + held_out, seed, workers)
    model = (
        Retrieval(threads=workers if isinstance(workers, int) else 1) if model is None else model
    )
    if isinstance(model, Retrieval):  # else five more ensembles are trained, for their errors alone
        model = RefittedSingly.train(model, data[held_out:], generator(seed, []))
    indicators = ["standard", setup.indicator]
    runner = sc.Runner(model, indicators, preprocess=["snv"], gate=sc.Coverage(0.95), seed=seed)
    return runner.fit(data[held_out:], data[:held_out])


def simulated_like(
    spectrum: Spectrum, setup: Setup, count: int, seed: int = 0, workers: Any = 1
) -> sc.Dataset:
    """Draws from the priors, observed as that spectrum was. Impossible ones are left out."""
    needed = 8 * count * 6 * len(spectrum)
    sc.require_memory(needed, f"Simulating {count:,} spectra", "ask for fewer simulations", None)
    rng, indicator = np.random.default_rng(seed), setup.indicator
    low, high = np.transpose([*setup.ranges.values()])
    parameters = rng.uniform(low, high, (count, len(low)))
    batches, parts = np.array_split(parameters, -(-count // _BATCH)), []
    for part in sc.parallel_map(_simulate, setup.simulate, batches, workers):
        parts.append(part)
        sc.progress("Simulating", len(parts), len(batches))
    clean = np.vstack(parts)
    if (possible := np.isfinite(clean).all(axis=1)).mean() < 0.5:
        raise sc.ConfigError(
            f"Only {possible.mean():.0%} of draws from these priors give a spectrum. Narrow them: "
            "mixing ratios cannot add up to more than 1."
        )
    clean = _at_its_level(clean[possible], spectrum, indicator.offset, indicator.scale)
    if indicator.instrument_offsets:
        _, instrument = np.unique(np.asarray(spectrum.instrument), return_inverse=True)
        offsets = rng.normal(0, np.median(spectrum.sigma), (len(clean), instrument.max() + 1))
        clean = clean + offsets[:, instrument]
    factor = indicator.error_factor ** rng.random((len(clean), 1))
    return sc.Dataset(
        rng.normal(clean, factor * spectrum.sigma),
        parameters[possible, : len(indicator.bounds)],
        axis=spectrum.wavelength,
        axis_unit="µm",
        sigma=spectrum.sigma,
        target_names=[*indicator.bounds],
        blocks=spectrum.instrument,
    )


def _simulate(simulate: Any, parameters: Array) -> Array:
    return np.asarray(simulate(parameters))


def _at_its_level(clean: Array, like: Spectrum, offset: bool, scale: bool) -> Array:
    """With that spectrum's level if the level is free, and its spread if the size is."""
    if scale:
        variance = max(like.depth.var() - np.mean(like.sigma**2), np.median(like.sigma) ** 2)
        clean = np.sqrt(variance) * normalise(sc.Dataset(clean)).X
    return clean - clean.mean(axis=1, keepdims=True) + like.depth.mean() if offset else clean


def _require_enough(spectrum: Spectrum, simulations: int) -> None:
    if len(spectrum) < _FEWEST_BINS:
        raise sc.DataError(
            f"The spectrum has {len(spectrum)} points in the range, and {_FEWEST_BINS} are needed. "
            "Add another instrument, or widen the range."
        )
    if simulations < _FEWEST_SIMULATIONS:
        raise sc.ConfigError(
            f"simulations must be at least {_FEWEST_SIMULATIONS}, got {simulations}."
        )


def _require_its_depth(spectrum: Spectrum, planet: Mapping[str, float]) -> None:
    star = planet["star_rad"] * physics.SUN_RADIUS / physics.EARTH_RADIUS
    shown = np.sqrt(max(spectrum.depth.mean(), 0)) * star
    if abs(shown / planet["planet_radius"] - 1) > RADIUS_LEEWAY:
        raise sc.DataError(
            f"A mean depth of {spectrum.depth.mean():.3%} before a star of {planet['star_rad']:g} "
            f"solar radii takes a planet of {shown:.3g} Earth radii, and this one has "
            f"{planet['planet_radius']:g}. Check the units: Earth's for the planet, and the Sun's "
            "for the star."
        )
