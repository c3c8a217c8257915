"""Transmission spectra of isothermal H2/He atmospheres under a grey cloud deck."""

import re
import zlib
from collections.abc import Container, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import spectracage as sc
from numpy.typing import ArrayLike
from scipy import constants

from spectracage_exoplanets import _physics as physics
from spectracage_exoplanets._bins import bin_edges
from spectracage_exoplanets._physics import Array
from spectracage_exoplanets._planets import Catalogue, draw_planets
from spectracage_exoplanets._text import PathLike
from spectracage_exoplanets._transmission import _bands as bands
from spectracage_exoplanets._transmission._isothermal import apparent_radius
from spectracage_exoplanets._transmission._opacity import read_cross_sections

# The PERTURB-c paper's training ranges: log10 of the mixing ratio, and of the cloud top in bar.
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["H2O", "CO2", "CH4"], (-10, -3)),
    **dict.fromkeys(["NH3", "H2S", "PH3", "SO2", "SiO", "TiO"], (-10, -5)),
    "VO": (-10, -6),
    "cloud": (-5, -1),
}
PAPER_GRID = np.geomspace(0.4, 16, 201)[1::2]

_HELIUM = 0.1756 / 1.1756  # its share of the background gas
_BASE = 1e5  # Pa at the planet's radius
_LOOSEST = 40.0  # radius over scale height; a puffier atmosphere would have lost its hydrogen
BULK = ("planet_radius", "planet_mass", "planet_temp", "star_rad")
#: What an atmosphere may have beside its bulk and its molecules: (default, lowest, highest).
OPTIONAL = {
    "cloud": (0.0, -np.inf, 3.0),
    "cloud_cover": (1.0, 0.0, 1.0),
    "haze": (-np.inf, -np.inf, 15.0),
    "haze_slope": (-4.0, -30.0, 5.0),
    "spots": (0.0, 0.0, 1.0),
    "spot_temp_ratio": (0.8, 0.1, 2.0),
    "star_temp": (physics.SUN_TEMPERATURE, 1000.0, 100_000.0),
}
_ATOMS = {"H": 1.008, "He": 4.003, "C": 12.011, "N": 14.007, "O": 15.999, "F": 18.998}
_ATOMS |= {"Na": 22.99, "Mg": 24.305, "Al": 26.982, "Si": 28.085, "P": 30.974, "S": 32.06}
_ATOMS |= {"Cl": 35.45, "K": 39.098, "Ca": 40.078, "Ti": 47.867, "V": 50.942, "Cr": 51.996}
_ATOMS |= {"Fe": 55.845, "Li": 6.94}
_FORMULA = re.compile(rf"({'|'.join(sorted(_ATOMS, key=len, reverse=True))})(\d*)")
_STORED = ("wavelength", "edges", "sources", "_tables", "_rayleigh", "_collisions")

Atmospheres = pd.DataFrame | Mapping[str, Any]
Ranges = Mapping[str, tuple[float, float]]
Priors = Mapping[str, tuple[float, float] | None]


@attrs.frozen(eq=False, repr=False)
class SimulatedSpectra:
    """Noisy transit depths (``data``), the same without noise, and the planets behind them."""

    data: sc.Dataset
    noise_free: Array
    atmospheres: pd.DataFrame

    def __repr__(self) -> str:
        return f"<SimulatedSpectra: {len(self.data):,} × {self.data.X.shape[1]} bins>"


class TransmissionSimulator:
    """Transit depths of many atmospheres at once.

    An atmosphere is a row of a DataFrame, or a mapping, with ``planet_radius`` (Earth radii, at
    1 bar), ``planet_mass`` (Earth masses), ``planet_temp`` (K), ``star_rad`` (solar radii), and
    optionally the log10 mixing ratio of any molecule in ``sources``, and any of these:

    - ``cloud``: log10 of the deck's pressure in bar.
    - ``haze``, ``haze_slope``: log10 of its scattering over that of H2 at 0.35 µm, and the power
      of the wavelength that it follows, −4 unless given.
    - ``cloud_cover``: the share of the limb that has the cloud and the haze.
    - ``spots``: the share of the star that unocculted spots cover. They are black bodies at
      ``spot_temp_ratio`` times ``star_temp``, which are 0.8 and the Sun's unless given.

    Parameters
    ----------
    wavelength : (bins,), optional
        Bin centres in µm. The default is 100 bins from 0.4 to 16 µm.
    edges : (bins + 1,) or (bins, 2), optional
        The bins' edges in µm. By default they are worked out from the centres.
    opacity
        A file or folder of cross sections. They replace the built-in bands of their molecules.
    collisions
        Whether to include collision-induced absorption by the background gas.

    Attributes
    ----------
    sources
        Where each molecule's opacity comes from.

    Notes
    -----
    Gravity falls with height, and a scale height of more than a fortieth of the radius is held at
    that. Each seed has group labels of its own, so one simulation can supply the held-out rows for
    a model that was trained on another.

    ``opacity`` is in TauREx's HDF5 format, or an npz file with ``molecules``, ``temperature_K``,
    ``wavelength_um`` and ``log10_xsec_cm2``. The table nearest 1 mbar is used, with 16 quantiles in
    each bin. It absorbs nothing outside its wavelengths. The molecules with built-in bands are H2O,
    CO2, CO, CH4, NH3, H2S, PH3, SO2, SiO, TiO and VO.

    Examples
    --------
    >>> from spectracage_exoplanets import TransmissionSimulator
    >>> planet = {"planet_radius": 14, "planet_mass": 90, "planet_temp": 1100, "star_rad": 0.9}
    >>> TransmissionSimulator().depth(planet | {"H2O": -3}).shape
    (1, 100)
    """

    def __init__(
        self,
        wavelength: ArrayLike | None = None,
        *,
        edges: ArrayLike | None = None,
        opacity: PathLike | None = None,
        collisions: bool = True,
    ) -> None:
        self.wavelength: Array = np.array(PAPER_GRID if wavelength is None else wavelength, float)
        self.edges = bin_edges(self.wavelength, edges)
        count = 4 if opacity is None else 16
        points = np.linspace(self.edges[:, 0], self.edges[:, 1], 2 * count + 1, axis=1)[:, 1::2]
        self.sources = dict.fromkeys(bands.BANDS, "built-in bands")
        self._tables = {
            molecule: (bands.TEMPERATURES, bands.band_spectrum(table, points.ravel()))
            for molecule, table in bands.BANDS.items()
        }
        read: dict[str, Path] = {}
        for file, table in () if opacity is None else read_cross_sections(Path(opacity)):
            if table.molecule in read:
                raise sc.DataError(
                    f"{read[table.molecule]} and {file} both hold {table.molecule}. Give one."
                )
            if not is_molecule(table.molecule):
                raise sc.DataError(f"{file}: cannot tell the mass of {table.molecule!r}.")
            read[table.molecule], self.sources[table.molecule] = file, file.name
            self._tables[table.molecule] = table.temperature, table.sample(points, self.edges)
        self._rayleigh = bands.rayleigh(points.ravel(), _HELIUM)
        self._collisions = collisions * bands.band_spectrum(bands.COLLISION_BANDS, points.ravel())

    def store(self) -> sc.State:
        """Give the simulator as plain data, for a cage's file.

        Returns
        -------
        State
            The arrays from which ``restore`` makes it again, with no other file.
        """
        return {name.lstrip("_"): getattr(self, name) for name in _STORED}

    @classmethod
    def restore(cls, state: sc.State) -> "TransmissionSimulator":
        simulator = cls.__new__(cls)
        vars(simulator).update({name: state[name.lstrip("_")] for name in _STORED})
        return simulator

    def hottest(self, molecules: Container[str]) -> float:
        """Find the highest temperature that the tables of all these molecules reach.

        Parameters
        ----------
        molecules : container of str
            Their names. A table with a single temperature sets no limit.

        Returns
        -------
        float
            The temperature in K.
        """
        grids = [grid for name, (grid, _) in self._tables.items() if name in molecules]
        return float(min([bands.TEMPERATURES[-1], *(grid[-1] for grid in grids if len(grid) > 1)]))

    def depth(self, atmospheres: Atmospheres) -> Array:
        """Compute transmission spectra, with no noise.

        Parameters
        ----------
        atmospheres : DataFrame or mapping
            One atmosphere in each row, as the class describes.

        Returns
        -------
        (atmospheres, bins)
            The transit depth (Rp/Rs)² in each bin.
        """
        return self._observed(self._checked(atmospheres))

    def spot_factor(self, atmospheres: Atmospheres) -> Array:
        """Compute how much unocculted spots deepen the transit.

        Parameters
        ----------
        atmospheres : DataFrame or mapping
            As for ``depth``.

        Returns
        -------
        (atmospheres, bins)
            The factor on the depth, which is 1 without spots.
        """
        star, ratio, spots = (
            np.array(atmospheres.get(name, OPTIONAL[name][0]), float, ndmin=1)[:, None]
            for name in ("star_temp", "spot_temp_ratio", "spots")
        )
        dark, bright = (physics.planck(self.wavelength, heat) for heat in (ratio * star, star))
        return np.asarray(1 / (1 - spots * (1 - dark / bright)))

    def contributions(self, atmospheres: Atmospheres, *, alone: bool = False) -> dict[str, Array]:
        """Compute the depth that each molecule adds.

        Parameters
        ----------
        atmospheres : DataFrame or mapping
            As for ``depth``.
        alone : bool
            Add it to the cloud and the background gas only. By default it is added to all the other
            molecules, which may hide its bands.

        Returns
        -------
        {molecule: (atmospheres, bins)}
            The added depth.
        """
        table = self._checked(atmospheres)
        present = {name for name in self._tables if name in table}
        names = sorted(present, key=list(self._tables).index)
        if alone:
            bare = self._observed(table, present)
            return {name: self._observed(table, present - {name}) - bare for name in names}
        whole = self._observed(table)
        return {name: whole - self._observed(table, {name}) for name in names}

    def scale_height_signal(self, atmospheres: Atmospheres) -> Array:
        """Compute the depth that one scale height adds.

        Parameters
        ----------
        atmospheres : DataFrame or mapping
            As for ``depth``.

        Returns
        -------
        (atmospheres,)
            2·Rp·H / Rs².
        """
        table = self._checked(atmospheres)
        return np.asarray(2 * _bare_depth(table) / self._binding(table))

    def ranges(self, priors: Priors | None = None) -> Ranges:
        """List the targets, each with the range that it is drawn from.

        Parameters
        ----------
        priors : {target: (low, high) or None}, optional
            Ranges to set or add. None takes a target away. The others keep their usual ranges.

        Returns
        -------
        {target: (low, high)}
            The ranges, in log10.
        """
        for name, span in (priors or {}).items():
            if name != "cloud" and name not in self.sources:
                raise sc.ConfigError(
                    f"There is no opacity for a prior of {name!r}. Known: cloud, "
                    f"{', '.join(self.sources)}. Give further cross sections with `opacity`."
                )
            if span is not None:
                require_range(name, span)
        ranges = {
            name: span for name, span in {**RANGES, **(priors or {})}.items() if span is not None
        }
        if not ranges:
            raise sc.ConfigError("These priors leave nothing to retrieve.")
        return ranges

    def simulate(
        self,
        count: int,
        *,
        noise: ArrayLike = 0.05,
        priors: Priors | None = None,
        catalogue: Catalogue | None = None,
        seed: int = 0,
    ) -> SimulatedSpectra:
        """Observe random atmospheres. The targets are the ten log abundances and the cloud top.

        Parameters
        ----------
        count : int
            The number of spectra.
        noise : float or array
            The standard error in units of each planet's scale-height signal. An array must
            broadcast to ``(count, bins)``.
        priors : {target: (low, high) or None}, optional
            Other ranges for some targets, as for ``ranges``.
        catalogue : optional
            The Ariel Mission Candidate Sample, to draw from in place of the built-in population.
        seed : int
            The seed of the planets and the noise.

        Returns
        -------
        SimulatedSpectra
            Its ``data`` is grouped by planet, under labels that no other simulation has.
        """
        needed = 8 * count * (6 * len(self.wavelength) + 50)
        sc.require_memory(needed, f"Simulating {count:,} spectra", "simulate them in parts", None)
        rng = np.random.default_rng(seed)
        planets = draw_planets(count, rng, catalogue, repeat=True)
        air = draw_air(count, rng, self.ranges(priors))
        atmospheres = planets.assign(**air)
        depth = self.depth(atmospheres)
        try:
            level = np.broadcast_to(np.asarray(noise, float), depth.shape)
        except ValueError:
            raise sc.ConfigError(f"noise must be numbers that fit shape {depth.shape}.") from None
        sigma = level * self.scale_height_signal(atmospheres)[:, None]
        names = [f"{centre:.6g}" for centre in self.wavelength]  # instruments may share a bin
        planet = pd.factorize(planets.index, use_na_sentinel=False)[0]
        data = sc.Dataset(
            depth + sigma * rng.normal(size=depth.shape),
            atmospheres[list(air)].to_numpy(),
            groups=_first_label(atmospheres[[*BULK, *air]]) + planet,
            axis=self.wavelength,
            sigma=sigma,
            feature_names=names if len(set(names)) == len(names) else None,
            target_names=list(air),
            axis_unit="µm",
        )
        return SimulatedSpectra(data, depth, atmospheres)

    def _checked(self, atmospheres: Atmospheres) -> dict[str, Array]:
        names = [str(name) for name in atmospheres]
        if missing := [name for name in BULK if name not in names]:
            raise sc.DataError(f"An atmosphere needs {', '.join(missing)}.")
        known = [*BULK, *OPTIONAL, *self._tables]
        for name in names:
            if name not in known and (is_molecule(name) or name.lower() in map(str.lower, known)):
                raise sc.DataError(
                    f"There is no opacity or parameter named {name!r}. Known: {', '.join(known)}. "
                    "Give further cross sections with `opacity`."
                )
        used = [name for name in known if name in names]
        try:
            columns = np.broadcast_arrays(*(np.array(atmospheres[n], float, ndmin=1) for n in used))
        except ValueError as error:
            raise sc.DataError(f"Atmospheres must be numbers of one length: {error}") from None
        table = dict(zip(used, columns, strict=True))
        for name, values in table.items():
            if not (fine := is_possible(name, values)).all():
                raise sc.DataError(f"{name} must be {_rule(name)}, got {values[~fine][0]}.")
        return table

    def _binding(self, table: Mapping[str, Array]) -> Array:
        """Radius over scale height."""
        background = _background_mass()
        weight = background + sum(
            10 ** table[name] * (_mass(name) - background) for name in self._tables if name in table
        )
        potential = physics.EARTH_GM * table["planet_mass"]
        potential = potential / (physics.EARTH_RADIUS * table["planet_radius"])
        thermal = constants.k * table["planet_temp"] / (weight * constants.atomic_mass)
        return np.asarray(np.maximum(potential / thermal, _LOOSEST))

    def _observed(self, table: Mapping[str, Array], transparent: Container[str] = ()) -> Array:
        """The depth with a limb that is partly clear, in front of a spotted star."""
        if "cloud_cover" in table:
            cloud = table.get("cloud", np.zeros_like(table["cloud_cover"]))
            clear = {"cloud": np.maximum(cloud, 0), "haze": np.full_like(cloud, -np.inf)}
            both = {
                name: np.concatenate([own, clear.get(name, own)]) for name, own in table.items()
            }
            covered, bare = np.split(self._depth(both, transparent), 2)
            depth = bare + table["cloud_cover"][:, None] * (covered - bare)
        else:
            depth = self._depth(table, transparent)
        return np.asarray(depth * self.spot_factor(table) if "spots" in table else depth)

    def _depth(self, table: Mapping[str, Array], transparent: Container[str]) -> Array:
        temperature, binding = table["planet_temp"], self._binding(table)
        deck = 1e5 * 10 ** table.get("cloud", np.zeros_like(temperature))
        density = 1e-6 * deck / (constants.k * temperature)  # per cm³
        path = 100 * physics.EARTH_RADIUS * table["planet_radius"] * np.sqrt(2 * np.pi / binding)
        column = (density * path)[:, None]
        present = [name for name in self._tables if name in table and name not in transparent]
        stacked = np.vstack([self._rayleigh, *(self._tables[name][1] for name in present)])
        depth = np.empty((len(temperature), len(self.wavelength)))
        points = stacked.shape[1] // len(self.wavelength)
        evenly = np.full(points, 1 / points)  # ten times faster than a mean over so few
        step = max(1, 50_000 // stacked.shape[1])  # rows that keep the work in the cache
        for block in range(0, len(depth), 64 * step):
            rows = slice(block, block + 64 * step)
            heat = temperature[rows]
            mix = [np.ones((len(heat), 1))]
            mix += [10 ** table[n][rows, None] * _blend(heat, self._tables[n][0]) for n in present]
            pairs = density[rows, None] / np.sqrt(2) * (1 - _HELIUM)
            absorption = (column[rows] * np.hstack(mix)) @ stacked
            if "haze" in table:
                slope = table.get("haze_slope", np.full(len(depth), OPTIONAL["haze_slope"][0]))
                haze = column[rows] * bands.haze(self.wavelength, table["haze"][rows], slope[rows])
                absorption += np.repeat(haze, points, axis=1)
            parts = (
                absorption,
                (column[rows] * pairs * _blend(heat, bands.TEMPERATURES)) @ self._collisions,
                np.log(_BASE / deck[rows, None]),
                binding[rows, None],
            )
            for start in range(0, len(heat), step):
                chunk = (part[start : start + step].astype(np.float32) for part in parts)
                area = apparent_radius(*chunk).astype(float) ** 2
                depth[rows][start : start + step] = area.reshape(len(area), -1, points) @ evenly
        return np.asarray(depth * _bare_depth(table)[:, None])


def is_molecule(name: str) -> bool:
    return not _FORMULA.sub("", name)


def is_possible(name: str, values: Array) -> Array:
    if name in BULK:
        return np.asarray(np.isfinite(values) & (values > 0))
    low, high = _limits(name)
    return (low <= values) & (values <= high)


def require_range(name: str, span: Any) -> None:
    is_range = np.shape(span) == (2,) and -np.inf < span[0] < span[1]
    if not (is_range and is_possible(name, np.array(span, float)).all()):
        raise sc.ConfigError(
            f"The prior of {name} must be two rising values, each {_rule(name)}, got {span}."
        )


def _limits(name: str) -> tuple[float, float]:
    return OPTIONAL[name][1:] if name in OPTIONAL else (-np.inf, 0.0)


def _rule(name: str) -> str:
    if name in BULK:
        return "positive"
    low, high = _limits(name)
    return f"a logarithm, at most {high:g}" if low == -np.inf else f"from {low:g} to {high:g}"


def draw_air(count: int, rng: np.random.Generator, ranges: Ranges = RANGES) -> dict[str, Array]:
    return {name: rng.uniform(low, high, count) for name, (low, high) in ranges.items()}


def planet_of_shape(temperature: Array, radius: Array, puffiness: Array) -> dict[str, Any]:
    """A planet whose scale height is that share of its radius, around the Sun."""
    particle = _background_mass() * constants.atomic_mass
    potential = constants.k * temperature / (particle * puffiness)
    mass = potential * radius * physics.EARTH_RADIUS / physics.EARTH_GM
    return {"planet_radius": radius, "planet_mass": mass, "star_rad": 1.0}


def _background_mass() -> float:
    return (1 - _HELIUM) * _mass("H2") + _HELIUM * _mass("He")


def _first_label(atmospheres: pd.DataFrame) -> int:
    """A number that follows from what was drawn, and that a float still holds exactly."""
    return zlib.crc32(atmospheres.to_numpy(float)[:8].tobytes()) >> 3 << 24


def _bare_depth(table: Mapping[str, Array]) -> Array:
    radius = table["planet_radius"] * physics.EARTH_RADIUS
    return np.asarray((radius / (table["star_rad"] * physics.SUN_RADIUS)) ** 2)


def _blend(temperature: Array, grid: Array) -> Array:
    """Weights (n, grid) of linear interpolation, held constant beyond the grid."""
    places = np.arange(len(grid))
    return np.asarray(
        np.maximum(1 - np.abs(np.interp(temperature, grid, places)[:, None] - places), 0)
    )


@cache
def _mass(formula: str) -> float:
    return sum(_ATOMS[atom] * int(count or 1) for atom, count in _FORMULA.findall(formula))
