"""The options that configure a cage."""

from __future__ import annotations

import dataclasses
from typing import Annotated, Any

import spectracage as sc
from typer import Option

from spectracage_cli._kit.cages import AllowPickle
from spectracage_cli._kit.specs import find_metric, find_model, plugin_spec, plugin_specs


def _share(help: str) -> Any:
    return Option(metavar="SHARE", help=help)


@dataclasses.dataclass(frozen=True)
class GateOptions:
    coverage: Annotated[
        float | None, _share("Gate: accept this share of rows like the data.  [default: 0.8]")
    ] = None
    max_error: Annotated[
        float | None,
        Option(metavar="LIMIT", help="Gate: certify that accepted rows' pooled error is within."),
    ] = None
    cap: Annotated[
        float | None,
        Option(metavar="ERROR", help="With --max-error: a row's error counts up to this."),
    ] = None
    tolerance: Annotated[
        float | None,
        Option(metavar="ERROR", help="Gate: certify that few accepted rows err by more."),
    ] = None
    rate: Annotated[float | None, _share("With --tolerance: how few, such as 0.05.")] = None
    confidence: Annotated[float | None, _share("Of a certified gate.  [default: 0.9]")] = None

    def gate(self) -> Any:
        """The gate that was asked for, or None."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        match sorted(given.keys() - {"confidence"}):
            case [] if not given:
                return None
            case ["coverage"] if "confidence" not in given:
                return sc.Coverage(**given)
            case ["max_error"] | ["cap", "max_error"]:
                return sc.MaxError(given.pop("max_error"), **given)
            case ["rate", "tolerance"]:
                return sc.Tolerance(given.pop("tolerance"), **given)
        flags = " ".join(f"--{name.replace('_', '-')}" for name in given)
        raise sc.ConfigError(
            "A gate is --coverage SHARE, or --max-error LIMIT [--cap ERROR] [--confidence SHARE], "
            f"or --tolerance ERROR --rate SHARE [--confidence SHARE]. Got {flags}."
        )


@dataclasses.dataclass(frozen=True)
class Recipe:
    model: Annotated[
        str,
        Option(
            metavar="SPEC",
            help="A name, one with options such as elm:units=500, a file, or module:attribute.",
        ),
    ] = "pls"
    indicator: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="An indicator or a preset. Repeats.  [default: standard]"),
    ] = None
    aggregator: Annotated[str, Option(metavar="SPEC", help="How risks are fused.")] = "auto"
    explainer: Annotated[
        str | None, Option(metavar="SPEC", help="The cage's default explainer.")
    ] = None
    seed: Annotated[int, Option(min=0, metavar="N", help="Of all that is random.")] = 0
    allow_pickle: AllowPickle = False

    def runner(self, gate: GateOptions, metric: str) -> sc.Runner:
        indicators = plugin_specs(self.indicator or ["standard"])
        chosen: dict[str, Any] = {
            "gate": gate.gate() or sc.Coverage(),
            # A preset on its own leaves out what the model cannot serve; in a list it does not.
            "indicators": indicators[0] if len(indicators) == 1 else indicators,
            "aggregator": plugin_spec(self.aggregator),
            "explainers": self.explainer and plugin_spec(self.explainer),
        }
        model = find_model(self.model, self.allow_pickle)
        return sc.Runner(model, metric=find_metric(metric), seed=self.seed, **chosen)
