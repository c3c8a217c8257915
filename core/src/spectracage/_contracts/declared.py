"""What a plugin declares about itself, checked, and whether a model can serve it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from spectracage._base.errors import ConfigError, PluginError, suggest
from spectracage._contracts.models import CAPABILITIES
from spectracage._plugins.config import Configured, Fitted

_ROLES = ("error", "novelty", "veto", "flag")
_NEEDS = {name: words for name, (*_, words) in CAPABILITIES.items()} | {
    "labels": "training targets, and a model that can be refitted or calibration rows",
    "errors": "held-out errors, from a model that can be refitted or from calibration rows",
}


def role_of(indicator: Configured) -> str:
    if (role := str(getattr(indicator.plugin, "role", "error"))) not in _ROLES:
        raise PluginError(f"{indicator.name} has the role {role!r}. {suggest(role, _ROLES)}")
    return role


def needs_of(configured: Configured, attribute: str = "needs") -> frozenset[str]:
    needs = getattr(configured.plugin, attribute, ())
    return frozenset([needs] if isinstance(needs, str) else needs)


def reads(configured: Configured) -> frozenset[str]:
    return needs_of(configured) | needs_of(configured, "wants")


def wanting_raw(indicators: Mapping[str, Configured | Fitted]) -> frozenset[str]:
    return frozenset(name for name, one in indicators.items() if getattr(one.plugin, "raw", False))


def require_known(configured: Configured, offered: frozenset[str]) -> None:
    """A model may list capabilities of its own, so a name is known if it is core's or offered."""
    for name in reads(configured) - offered - set(_NEEDS):
        raise ConfigError(f"{configured.name} needs the unknown {name!r}. {suggest(name, _NEEDS)}")


def in_words(needs: Iterable[str]) -> str:
    return " and ".join(_NEEDS.get(need, f"the capability {need!r}") for need in sorted(needs))


def require_served(configured: Configured, offered: frozenset[str]) -> None:
    require_known(configured, offered)
    if missing := sorted(needs_of(configured) - offered):
        raise ConfigError(
            f"The {configured.kind[:-1]} {configured.name!r} needs {in_words(missing)} "
            f"({', '.join(missing)}), and that is missing here. Supply it, or choose another."
        )
