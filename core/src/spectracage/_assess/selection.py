"""Which indicators a model and its data can serve."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from spectracage._assess.indicators import MODEL, needs_of, role_of
from spectracage._base.errors import ConfigError, PluginError, suggest
from spectracage._plugins.config import Configured, configure
from spectracage._plugins.presets import PRESETS

_ROLES = ("error", "novelty", "veto")
_NEEDS = {
    "refit": "a model that can be refitted",
    "activations": "a model with hidden activations",
    "head": "a model with a linear last layer",
    "dropout": "a model with dropout",
    "labels": "training targets, and a model that can be refitted or calibration rows",
    "errors": "held-out errors, from a model that can be refitted or from calibration rows",
}

Choice = str | tuple[Configured, ...]


def as_choice(indicators: object) -> Choice:
    """A preset's name, or the configured indicators."""
    if indicators is None:
        return "standard"
    if isinstance(indicators, str) and indicators in PRESETS:
        return indicators
    specs = indicators if isinstance(indicators, list | tuple) else [indicators]
    if not specs:
        raise ConfigError("A cage needs an indicator. Name one, or omit the list for the preset.")
    chosen: list[Configured] = []
    for spec in specs:
        if isinstance(spec, str) and spec in PRESETS:
            chosen += _preset(spec)
        else:
            chosen.append(configure("indicators", spec))
    for one in chosen:
        if role_of(one) not in _ROLES:
            raise PluginError(f"{one.name} has the role {role_of(one)!r}. {suggest('', _ROLES)}")
    return tuple(chosen)


def select(choice: Choice, offered: frozenset[str]) -> tuple[dict[str, Configured], list[str]]:
    """The indicators by label, and a note on each that a preset had to leave out."""
    served, left_out = [], []
    for indicator in _preset(choice) if isinstance(choice, str) else choice:
        missing = sorted(needs_of(indicator) - offered)
        lacks = " and ".join(_NEEDS.get(need, f"the capability {need!r}") for need in missing)
        if not missing:
            served.append(indicator)
        elif isinstance(choice, str):
            left_out.append(f"{indicator.name} is left out: it needs {lacks}.")
        else:
            raise ConfigError(
                f"The indicator {indicator.name!r} needs {lacks} ({', '.join(missing)}), and "
                "that is missing here. Supply it, or leave the indicator out."
            )
    return labelled(served), left_out


def _preset(name: str) -> Sequence[Configured]:
    try:
        return [configure("indicators", member) for member in PRESETS[name]]
    except ConfigError as error:
        raise ConfigError(
            f"The {name} preset is not wholly installed. {error} Name the indicators that you "
            "have, or install everything from the checkout: pip install ."
        ) from None


def labelled(indicators: Iterable[Configured]) -> dict[str, Configured]:
    by_label: dict[str, Configured] = {}
    for indicator in indicators:
        label, copy = indicator.name, 1
        while label in by_label or label == MODEL:
            copy += 1
            label = f"{indicator.name}#{copy}"
        by_label[label] = indicator
    return by_label
