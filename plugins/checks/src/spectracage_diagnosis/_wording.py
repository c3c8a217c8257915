"""A case as a finding: the fault, its place and size, its effect, its cause and what to do."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import spectracage as sc

from spectracage_diagnosis._cases import FOREIGN, UNITS, UNKNOWN, Case, Clinic
from spectracage_diagnosis._fault import Mend
from spectracage_diagnosis._ordinary import Ordinary

_UNEXPLAINED = {
    FOREIGN: "a foreign spectrum: no known fault explains how far it is from the training spectra; "
    "the usual cause is another instrument, or something that the training spectra lack, and "
    "repair will not mend it",
    UNKNOWN: "an unusual spectrum, in a way that matches no known fault; measure again",
    UNITS: "the spectrum is in other units: transmittance or reflectance where the training "
    "spectra are absorbance, or the other way round; export it in their units",
}


def finding(clinic: Clinic, case: Case) -> sc.Finding:
    if case.name in _UNEXPLAINED:
        return sc.Finding(case.name, _UNEXPLAINED[case.name])
    said, fields = described(clinic, case)
    name, effect, advice = case.found[0][0], {}, "measure again"
    if case.mended is None:
        what = said[0]
    else:
        worst = int(np.nan_to_num(np.abs(case.effect) / clinic.error).argmax())
        verb = "; together they move" if len(said) > 1 else ", moves"
        amount = worded("{:+.2g}", case.effect[worst])
        what = f"{', and '.join(said)}{verb} {clinic.targets[worst]} by {amount}"
        effect = {"effect": [float(one) if np.isfinite(one) else None for one in case.effect]}
        advice += ", or use --repair"
    sentence = f"{what}; the usual cause is {clinic.examiner.faults[name][0].cause}; {advice}"
    return sc.Finding(name, sentence, {**fields[0], **effect, "faults": fields})


def described(clinic: Clinic, case: Case) -> tuple[list[str], list[dict[str, Any]]]:
    """A phrase for each fault, and the fields that it was made from."""
    examiner = clinic.examiner
    fields = [
        fields_of(examiner.ordinary, name, mend, clinic.features) for name, mend in case.found
    ]
    return [worded(examiner.faults[own["name"]][0].says, **own) for own in fields], fields


def place(ordinary: Ordinary, at: float, features: Sequence[str]) -> str:
    unit = ordinary.grid.unit
    return (
        f"feature {features[int(at)]}" if unit is None else worded("{:,.4g} {}", at, unit).strip()
    )


def fields_of(ordinary: Ordinary, name: str, mend: Mend, features: Sequence[str]) -> dict[str, Any]:
    own = {key: value.item() for key, value in mend.fields.items()}
    change = np.abs(mend.change)
    noise = ordinary.noise[change >= change.max() / 2].mean()
    at = own.get("at", ordinary.grid.position[change.argmax()])
    return {
        "name": name,
        "place": place(ordinary, at, features),
        "unit": ordinary.grid.suffix,
        "size": float(change.max()),
        "times": float(change.max() / noise),
        **own,
    }


class _Plain(string.Formatter):
    """Writes 1,880 where the format ``g`` would write 1.88e+03."""

    def format_field(self, value: Any, format_spec: str) -> str:
        text = format(value, format_spec)
        if format_spec.endswith("g") and "e+" in text and abs(value) < 1e9:
            return format(value, "+,.0f" if format_spec.startswith("+") else ",.0f")
        return text


worded = _Plain().format
