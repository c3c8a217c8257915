"""FITS spectra, through astropy: a table with a column of wavelengths, or a one-line image."""

import math
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import spectracage as sc
from spectracage_formats import Reading
from spectracage_formats._missing import blank_markers
from spectracage_formats._vocabulary import FLAGGED, axis_unit_of, unit_named

from spectracage_instruments._extra import library
from spectracage_instruments._readers.common import cut_short, mislabelled, require_bytes, spectra

_AXES = (
    "wavelength",
    "wave",
    "lambda",
    "wl",
    "wavenumber",
    "loglam",
    "awav",
    "wave_air",
    "wave_vac",
)
_VALUES = ("flux", "flux_density", "spectrum", "spec", "intensity", "counts")
_ERRORS = (
    "err",
    "error",
    "flux_err",
    "flux_error",
    "fluxerr",
    "sigma",
    "uncertainty",
    "ivar",
    "var",
    "variance",
)
#: The power that turns such a column into a standard error.
_POWERS = {"ivar": -0.5, "var": 0.5, "variance": 0.5}
_FLAGS = ("dq", "qual", "quality", "and_mask")
_DECIMAL_LOGS = ("LOG-LINEAR", "LOG10", "LOGLAM")


def read(path: Path) -> Reading:
    fits = library("astropy.io.fits", path)
    with path.open("rb") as file:
        if file.read(6) != b"SIMPLE":
            raise mislabelled(path, "a FITS file")
    size = path.stat().st_size
    sc.require_memory(4 * size, f"Reading {path.name}", "save the spectrum alone")
    options = {"memmap": False, "do_not_scale_image_data": True}
    with warnings.catch_warnings(action="ignore"):
        try:
            units = fits.open(path, **options)
        except OSError:
            raise cut_short(path, "its first header has no end") from None
        with units:
            _require_whole(path, units)
            return _first_spectrum(path, units)


def _require_whole(path: Path, units: Any) -> None:
    """Only the padding at the end may be missing. astropy passes over a header that is cut."""
    for unit in units:
        start, span = (unit.fileinfo()[key] for key in ("datLoc", "datSpan"))
        require_bytes(path, start + min(unit.size, span))
    with path.open("rb") as file:
        file.seek(start + span)
        if file.read(8) == b"XTENSION":
            raise cut_short(path, "it ends inside the header of an extension")


def _first_spectrum(path: Path, units: Any) -> Reading:
    """After an image that cannot be read, such as a preview, only a table is taken."""
    refusal = None
    for number, unit in enumerate(units):
        if not unit.size or (refusal and unit.is_image):
            continue
        try:
            found = (_image if unit.is_image else _table)(path, unit, units[0].header)
        except sc.DataError as error:
            if not unit.is_image:
                raise
            found, refusal = None, error
        if found:
            rest = [later.name or "unnamed" for later in units[number + 1 :] if later.size]
            notes = [f"extensions left out: {', '.join(rest)}"] * bool(rest)
            return Reading(found.data, (*found.summary, *notes))
    raise refusal or sc.DataError(
        f"{path.name} holds no spectrum. Expected a table with columns such as WAVELENGTH and "
        "FLUX, or an image of one line with CRVAL1 and CDELT1."
    )


def _column(unit: Any, name: str) -> sc.Array:
    """A table's column as rows of spectra. astropy scales it, and leaves its TNULL as a number."""
    column, cells = unit.columns[name], unit.data[name]
    values = np.array(list(cells) if cells.dtype == object else cells, float)
    if column.null not in (None, ""):
        stored = np.asarray(unit.data)[name]
        if stored.dtype.kind == "S":  # a table in ASCII
            values[np.char.strip(stored) == str(column.null).strip().encode()] = np.nan
        else:
            values[values == column.null * (column.bscale or 1) + (column.bzero or 0)] = np.nan
    if f"{name}.mask" in unit.columns.names:  # as astropy saves a masked column
        values[unit.data[f"{name}.mask"]] = np.nan
    return blank_markers(np.atleast_2d(values))


def _table(path: Path, unit: Any, primary: Any) -> Reading | None:
    names = {name.lower(): name for name in unit.columns.names}
    across, values, errors = (
        next((name for name in kind if name in names), "") for kind in (_AXES, _VALUES, _ERRORS)
    )
    if not across or not values:
        return None

    def rows(name: str) -> sc.Array:
        return _column(unit, names[name])

    axes, axis_unit = rows(across), axis_unit_of(across, unit.columns[names[across]].unit)
    if across == "loglam":
        axes, axis_unit = 10**axes, "Å"
    if not np.array_equal(axes, np.broadcast_to(axes[0], axes.shape), equal_nan=True):
        raise sc.DataError(
            f"The {len(axes)} rows of {path.name} each have their own wavelengths, as the orders "
            "of an echelle spectrum do. Merge them into one spectrum first."
        )
    placed = np.isfinite(axes[0])  # Pipelines pad a spectrum with bins that have no wavelength.
    sigma = rows(errors)[:, placed] if errors else None
    if sigma is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            sigma = sigma ** _POWERS.get(errors, 1)
        sigma = np.where((sigma > 0) & (sigma < np.inf), sigma, np.nan)  # 0 means not measured
    quantity = _flux(unit.columns[names[values]].unit or primary.get("BUNIT"))
    notes = [f"columns: {', '.join(names[name] for name in (across, values, errors) if name)}"]
    if not placed.all():
        notes.append(f"left out: {(~placed).sum():,} bins that have no wavelength")
    for flags in (name for name in _FLAGS if name in names):
        if unit.data[names[flags]].dtype.kind in "iu" and (
            count := np.count_nonzero(unit.data[names[flags]])
        ):
            notes.append(f"{FLAGGED}: {count:,} bins, in {names[flags]}")
    return spectra(
        path,
        rows(values)[:, placed],
        axes[0][placed],
        sigma=sigma,
        axis_unit=axis_unit,
        quantity=quantity,
        notes=notes,
    )


def _image(path: Path, unit: Any, primary: Any) -> Reading | None:
    header = unit.header
    kind = str(header.get("CTYPE1", "")).upper()
    # The standard's defaults are 1 for the step, here only of a stated axis, and 0 for CRPIX1.
    usual_step = int(kind in ("WAVE", "AWAV", "WAVN"))
    step = header.get("CD1_1") or header.get("CDELT1", usual_step) * header.get("PC1_1", 1)
    is_linear = not re.match(r"MULTISPE|....-|.*LOG|LN", kind)
    if not (is_linear or kind[4:] == "-LOG" or kind in _DECIMAL_LOGS):
        raise sc.DataError(
            f"{path.name} has a first axis of type {kind}, and only linear and logarithmic "
            "wavelengths are read. Save the spectrum as a table of wavelength and flux."
        )
    if "CRVAL1" not in header or not step:
        return None
    if (lines := math.prod(unit.shape[:-1])) > 1:
        raise sc.DataError(
            f"{path.name} is an image of {lines:,} lines, which may be spectra, errors or sky. "
            "Save the spectrum alone, or as a table of wavelength and flux."
        )
    sc.require_memory(32 * header["NAXIS1"], f"Reading {path.name}", "save a part of it")
    start = header["CRVAL1"]
    offsets = step * (np.arange(header["NAXIS1"]) + 1 - header.get("CRPIX1", 0))
    if kind.endswith("-LOG"):  # Greisen and others, 2006
        axis = start * np.exp(offsets / start)
    elif header.get("DC-FLAG") in (1, "1") or kind in _DECIMAL_LOGS:  # the flag is IRAF's
        axis = 10 ** (start + offsets)
    else:
        axis = start + offsets
    stored = unit.data.ravel()
    values = stored.astype(float) * header.get("BSCALE", 1) + header.get("BZERO", 0)
    if stored.dtype.kind in "iu" and "BLANK" in header:
        values[stored == header["BLANK"]] = np.nan
    of_iraf = re.search(r"units=(\S+)", header.get("WAT1_001", ""))
    return spectra(
        path,
        values,
        axis,
        axis_unit=unit_named(header.get("CUNIT1") or (of_iraf[1] if of_iraf else None)),
        quantity=_flux(header.get("BUNIT") or primary.get("BUNIT")),
    )


def _flux(unit: str | None) -> str | None:
    return f"flux in {unit.strip()}" if unit else None
