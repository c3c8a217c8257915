"""PERTURB-c explainers, their comparison with others, and the observation planner."""

import spectracage as sc

__getattr__, __dir__, __all__ = sc.lazy_exports(__name__)
