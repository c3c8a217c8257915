"""The defaults, by name. They are fixed: installing a plugin never changes them."""

#: The first indicator of each of the safety-cage paper's six families.
PAPER = ("ood-iforest", "uq-cqr", "ensemble", "adversarial", "influence", "apm")

_APPLICABILITY = (
    "applicability.t2",
    "applicability.q",
    "applicability.plain",
    "applicability.range",
)

#: The first member that gives an expected error, or intervals, gives the verdict's.
STANDARD = (
    "second-opinion",
    "uncertainty",
    "uq-cqr",
    "adversarial",
    "influence",
    *_APPLICABILITY,
    "uncertainty.noise",
    "diagnosis",
)

#: For process lines and image cubes.
FAST = ("second-opinion.fast", *_APPLICABILITY, "applicability.distortion", "uncertainty.noise")

PRESETS = {"standard": STANDARD, "fast": FAST, "paper": PAPER}

DEFAULT_EXPLAINER = "perturb-c"
RISK_EXPLAINER = "perturb-c.contrast"
