"""A blend of ridge regressions over views of the spectrum, for ``auto`` and the second opinion.

In reading order: ``scoring`` predicts; ``layout``, ``views`` and ``designs`` say what a member
sees; ``ridge`` fits it; ``library`` keeps what all folds share; ``search`` and ``weighing`` pick
and weigh the members; and ``model`` is the plugin.
"""

from spectracage_models.blend.designs import Prior
from spectracage_models.blend.layout import Layout
from spectracage_models.blend.library import Budget, Library
from spectracage_models.blend.ridge import Landmarks, Targets, regress
from spectracage_models.blend.scoring import Blend, Kernel, Member, Scores, weighted_sum
from spectracage_models.blend.search import fit_blend

__all__ = [
    "Blend",
    "Budget",
    "Kernel",
    "Landmarks",
    "Layout",
    "Library",
    "Member",
    "Prior",
    "Scores",
    "Targets",
    "fit_blend",
    "regress",
    "weighted_sum",
]
