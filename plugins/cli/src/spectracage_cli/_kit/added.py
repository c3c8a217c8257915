"""Options that one plugin adds to the commands of others."""

import typing
from typing import Any, ClassVar

import spectracage as sc

from spectracage_cli._kit.console import warn
from spectracage_cli._kit.dispatch import imported


class AddedOptions:
    """The base of a place where plugins add options, each as a dataclass of that place's class.

    A plugin's hook ``spectracage_options`` returns ``{place: "module:Class"}``. A command gets
    one instance of each class through a parameter of type ``tuple[Place, ...]``.
    """

    place: ClassVar[str]


def place_of(annotation: Any) -> type[AddedOptions] | None:
    """``Place``, if the annotation is ``tuple[Place, ...]``."""
    match typing.get_args(annotation):
        case (type() as place, _) if issubclass(place, AddedOptions):
            return place
    return None


def added_to(place: type[AddedOptions]) -> list[type]:
    """The installed plugins' classes. A broken one costs only its own options."""
    offers = sc.hooks().hook.spectracage_options()
    classes = []
    for target in sorted(offer[place.place] for offer in offers if place.place in offer):
        try:
            classes.append(imported(target, f"Options for {place.place}"))
        except sc.PluginError as error:
            warn(error)
    return classes
