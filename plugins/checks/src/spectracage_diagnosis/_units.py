"""A transmittance or reflectance among absorbances, and the other way round."""

import numpy as np
from spectracage import Array

from spectracage_diagnosis._examiner import GROSS, OVERALL, Examiner

_FULL_LIGHT = (1, 100)  # as a fraction, and in percent


def in_other_units(examiner: Examiner, X: Array) -> Array:
    """Which rows of bins are upside down, and like the training spectra once they are converted."""
    ordinary, found = examiner.ordinary, np.zeros(len(X), dtype=bool)
    (rows,) = (X @ (ordinary.mean - ordinary.mean.mean()) < 0).nonzero()
    for full in _FULL_LIGHT if rows.size else ():
        with np.errstate(all="ignore"):
            for converted in (np.log10(full / X[rows]), full * 10 ** -X[rows]):
                if (usable := np.isfinite(converted).all(axis=1)).any():
                    scores = examiner.scores(ordinary.look(converted[usable]))
                    found[rows[usable]] |= scores[:, :OVERALL].max(axis=1) <= GROSS
    return found
