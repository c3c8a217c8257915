"""PERTURB-c explainers and the observation planner."""
