"""The option that picks one of a model's outputs."""

from typing import Annotated

import spectracage as sc
from typer import Option

Output = Annotated[
    str | None, Option(metavar="NAME", help="Which of the model's outputs, by name or number.")
]


def output_of(text: str | None, model: object) -> int | str | None:
    is_name = isinstance(model, sc.Cage) and text in model.target_names
    return int(text) if text and text.isdecimal() and not is_name else text
