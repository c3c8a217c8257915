"""Which raw feature each of a Pipeline's preprocessed features stands for."""

from __future__ import annotations

import numpy as np
import spectracage as sc

from spectracage_models._sklearn import structure
from spectracage_models._sklearn.library import Library
from spectracage_models._sklearn.steps import Beside, Chain, Project, Select, Step

_MIXED = np.array([-1])


def sources_after(step: Step, sources: sc.Array) -> sc.Array:
    """The raw column of each output, given those of the inputs. Any -1 says that they are mixed."""
    if (sources < 0).any():
        return _MIXED
    match step:
        case Chain():
            for inner in step.steps:
                sources = sources_after(inner, sources)
        case Beside():
            return np.concatenate([sources_after(inner, sources) for inner in step.steps])
        case Select():
            return _select(sources, step.columns)
        case Library() if hasattr(step.estimator, "get_support"):
            return _select(sources, step.estimator.get_support(indices=True))
        case Project():
            return _MIXED
        # scikit-learn's decompositions and kernel maps count the new features that they make.
        case Library() if hasattr(step.estimator, "_n_features_out"):
            return _MIXED
        case Library() if structure.kind(step.estimator) in ("FeatureUnion", "ColumnTransformer"):
            return _MIXED
    return sources


def _select(sources: sc.Array, columns: sc.Array) -> sc.Array:
    return sources[columns] if columns.max(initial=0) < len(sources) else _MIXED
