"""Where in a rejected spectrum most of its novelty lies."""

import numpy as np
from spectracage import Array
from spectracage.engine import FittedParts, Schema

from spectracage_perturb_c._domain import ProbeDomain


def oddest_places(parts: FittedParts, X: Array) -> list[tuple[str, str] | None]:
    """For each row, that place in words and its feature's name. None if it is spread out."""
    if parts.domain is None:
        return [None] * len(X)
    features = ProbeDomain(**parts.domain).oddest(X).tolist()
    return [None if feature < 0 else _place(parts.schema, feature) for feature in features]


def _place(schema: Schema, feature: int) -> tuple[str, str]:
    name = schema.feature_names[feature]
    if schema.axis is None or np.isnan(schema.axis[feature]):
        return f"feature {name}", name
    return f"{schema.axis[feature]:,.5g} {schema.axis_unit or ''}".strip(), name
