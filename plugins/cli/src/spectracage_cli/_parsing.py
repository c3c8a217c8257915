"""Running a function as a typer command, with groups of options that commands share."""

import dataclasses
import inspect
import shlex
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints

import typer


def invoke(command: Callable[..., int | None], name: str, arguments: Sequence[str]) -> int:
    """Parse the arguments by the function's signature, call it, and return its status.

    A parameter whose type is a dataclass stands for all of its fields. One called
    ``command_line`` gets the command as it was typed.
    """
    parameters = _parameters(command)
    given = {"command_line": shlex.join(["spectracage", name, *arguments])}
    given = given if parameters.pop("command_line", None) else {}
    groups = {
        key: (one.annotation, _parameters(one.annotation))
        for key, one in parameters.items()
        if dataclasses.is_dataclass(one.annotation)
    }
    flat = [
        member
        for key, one in parameters.items()
        for member in (groups[key][1].values() if key in groups else [one])
    ]

    def call(**values: Any) -> None:
        grouped = {
            key: group(**{field: values.pop(field) for field in fields})  # type: ignore[operator]
            for key, (group, fields) in groups.items()
        }
        raise typer.Exit(int(command(**values, **grouped, **given) or 0))

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {one.name: one.annotation for one in flat}
    # Plain help, since importing rich's renderers takes longer than importing numpy.
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    settings = {"help_option_names": ["--help", "-h"], "max_content_width": 100}
    app.command(help=inspect.getdoc(command), context_settings=settings)(call)
    return int(typer.main.get_command(app).main(list(arguments), f"spectracage {name}"))


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    types = get_type_hints(function, include_extras=True)
    return {
        name: one.replace(annotation=types[name], kind=one.KEYWORD_ONLY)
        for name, one in inspect.signature(function).parameters.items()
    }
