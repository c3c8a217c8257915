"""This plugin's commands and plots. Each is imported only when it is run or drawn."""

import inspect
from collections.abc import Mapping
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

import spectracage as sc

_PLOTS = {
    "perturb-c.slopes": "_values:slopes",
    "perturb-c.contrast": "_values:contrast",
    "perturb-c.scan": "_values:scan",
    "perturb-c.map": "_responses:tier_two",
    "ceteris-paribus": "_responses:profiles",
    "perturb-c.width": "_width:width",
    "perturb-c.comparison": "_probes:probes",
    "perturb-c.plan": "_plans:plan",
    "perturb-c.ranking": "_plans:ranking",
}


@sc.hookimpl
def spectracage_commands() -> dict[str, tuple[str, str]]:
    home = "spectracage_perturb_c._commands"
    return {
        "plan": ("Find how many visits a tolerance takes.", f"{home}.plan:plan"),
        "compare": ("Score several explainers on your model.", f"{home}.compare:compare"),
        "probes": ("Write the spectra that explain a slow model.", f"{home}.offline:probes"),
        "answers": ("Finish that explanation from the model's answers.", f"{home}.offline:answers"),
    }


@sc.hookimpl
def spectracage_render(result: Any, ax: Any, options: Mapping[str, Any]) -> Any:
    if result.kind not in _PLOTS:
        return None
    if find_spec("matplotlib") is None:
        raise sc.PluginError("plot() needs matplotlib. Run: pip install matplotlib")
    draw = resolve_name(f"spectracage_perturb_c._plots.{_PLOTS[result.kind]}")
    valid = list(inspect.signature(draw).parameters)[2:]
    if unknown := sorted(set(options) - set(valid)):
        raise sc.ConfigError(
            f"This plot has no option {unknown[0]!r}. Valid: {', '.join(valid) or 'none'}."
        )
    return draw(result, ax, **options)
