"""The defaults, by name. They are fixed: installing a plugin never changes them."""

#: The first indicator of each of the safety-cage paper's six families.
PAPER = ("ood-iforest", "uq-cqr", "ensemble", "adversarial", "influence", "apm")

STANDARD = (
    "uncertainty",
    *PAPER,
    "applicability.t2",
    "applicability.q",
    "applicability.residual",
    "applicability.forest",
    "uncertainty.noise",
    "diagnosis",
)

PRESETS = {"standard": STANDARD, "paper": PAPER}

DEFAULT_EXPLAINER = "perturb-c"
RISK_EXPLAINER = "perturb-c.contrast"
