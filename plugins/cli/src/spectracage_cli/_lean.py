"""Telling the user of a lean install which plugin would bring a word that was not understood.

This is advice only. An installed plugin's commands and options are found through the hooks.
"""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec

_BRINGS = {
    "dask": ("--scheduler",),
    "diagnosis": ("--repair",),
    "exoplanets": ("demo", "exo"),
    "instruments": ("--resample",),
    "perturb-c": ("plan", "compare", "probes", "answers"),
    "service": ("serve", "watch"),
    "upkeep": ("validate", "choose", "update", "transfer"),
}


def advice(words: Sequence[str]) -> Iterator[str]:
    asked = {*words[:1], *(word.partition("=")[0] for word in words if word.startswith("--"))}
    for plugin, brought in _BRINGS.items():
        if asked & {*brought} and not find_spec(f"spectracage_{plugin.replace('-', '_')}"):
            yield (
                f"{min(asked & {*brought})} comes with the plugin {plugin}. "
                f"From the checkout, run: pip install ./plugins/{plugin}"
            )
