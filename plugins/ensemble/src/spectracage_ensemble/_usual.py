"""A spread's usual size on the training rows.

Risks are in units of it. A fold's model has fewer rows and members than the final one, and so
another level of spread, yet its held-out risks are the scale on which the final one's are read.
"""

import numpy as np
import spectracage as sc
from spectracage.numerics import steady_rows

_ROWS = 1024


def reference_batch(context: sc.FitContext, *, members: bool) -> sc.Batch:
    return context.batch(steady_rows(context.X, most=_ROWS), members=members)


def usual(spreads: sc.Array) -> sc.Array:
    """The median of each column, ``(columns,)``, safe to divide by.

    A column with next to no spread is rounding alone, and gets the largest of the others.
    """
    median = np.median(spreads, axis=0)
    return np.where(median > 1e-9 * median.max(), median, median.max() or spreads.mean() or 1.0)
