"""Explaining a model that cannot be called from Python: probes go out, and answers come back."""

from __future__ import annotations

import csv
import os
import warnings
from collections.abc import Callable, Mapping, Sized
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import spectracage as sc
from numpy.typing import ArrayLike

from spectracage_perturb_c._answers import KEY, as_answers
from spectracage_perturb_c._references import reference_rows
from spectracage_perturb_c._subject import dataset_of, listen
from spectracage_perturb_c._windows import ANY_NUMBER

_KIND, _VERSION = "probes", 1
_QUESTION = "question.zip"
_DATA_FIELDS = ("X", "axis", "sigma", "feature_names", "axis_unit", "blocks")
#: The explainers whose probes can all be known before any answer, and the options that see to it.
_BLIND: dict[str, dict[str, Any]] = {
    "perturb-c": {"refine": False},
    "perturb-c.contrast": {"refine": False},
    "ceteris-paribus": {},
}


def write_probes(
    x: Any,
    folder: str | os.PathLike[str],
    explainer: str = "perturb-c",
    *,
    sigma: ArrayLike | None = None,
    axis: ArrayLike | None = None,
    background: Any = None,
    blocks: ArrayLike | None = None,
    seed: int = 0,
    **options: Any,
) -> Path:
    """Write the spectra that an explanation needs, for a model that Python cannot call.

    Run the model on each row of the file, and pass its outputs to ``read_answers``.

    Parameters
    ----------
    x : (features,)
        The spectrum to explain.
    folder : path
        A folder that holds no probes yet.
    explainer : str
        The explainer's name. With ``"perturb-c.contrast"``, give the rows as ``references``.
    sigma, axis, background, blocks, seed
        As for ``spectracage.explain``.
    **options
        The explainer's options.

    Returns
    -------
    Path
        ``folder/probes.csv``, whose columns are ``probe`` and the features.
    """
    if not isinstance(explainer, str) or explainer not in _BLIND:
        raise sc.ConfigError(f"Probes can be written for {', '.join(_BLIND)}, got {explainer!r}.")
    if explainer == "perturb-c.contrast" and not isinstance(options.get("references"), Sized):
        raise sc.ConfigError(
            "Choosing references takes the model's answers. Give the rows as references."
        )
    folder = Path(folder)
    if any((folder / name).exists() for name in (_QUESTION, "probes.csv")) or folder.is_file():
        raise sc.ConfigError(f"{folder} already holds probes, or is a file. Choose a new folder.")
    echo, queries = listen(_zeros, x, sigma=sigma, axis=axis, background=background, blocks=blocks)
    data = dataset_of(queries, echo, with_sigma=explainer == "perturb-c")
    if explainer == "perturb-c.contrast":
        options["references"] = reference_rows(options["references"], queries[0])
    question = {
        "data": {name: getattr(data, name) for name in _DATA_FIELDS},
        "background": queries[0].background,
        "explainer": {"name": explainer, **options, **_BLIND[explainer]},
        "seed": seed,
        "notes": queries[0].notes,
    }
    marks: list[sc.Array] = []
    with sc.atomic_path(folder / "probes.csv") as scratch:
        with scratch.open("w", newline="", encoding="utf-8") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", sc.SpectracageWarning)  # about the stand-in's zeros
            table = csv.writer(file)
            table.writerow([KEY, *echo.feature_names])

            def record(X: sc.Array) -> sc.Array:
                first = sum(map(len, marks))
                table.writerows([number, *row] for number, row in enumerate(X.tolist(), first))
                marks.append(_marks(X))
                return _zeros(X)

            _pose(question, record, None)
        sc.write_archive(
            folder / _QUESTION, _KIND, _VERSION, question | {"marks": np.hstack(marks)}
        )
    return folder / "probes.csv"


def read_answers(folder: str | os.PathLike[str], answers: Any) -> sc.Explanation:
    """Finish the explanation that ``write_probes`` began in ``folder``.

    Parameters
    ----------
    folder : path
        The folder that ``write_probes`` wrote.
    answers
        The model's outputs: an array or a ``.npy`` file in the order of the probes, or a DataFrame
        or ``.csv`` file with the column ``probe``, in any order, and one column for each output.
        The probes' own columns may stay in the table.

    Returns
    -------
    Explanation
        The explanation, worked out from those answers.

    Notes
    -----
    A file's columns that hold no digits are ignored. An array may have the probes' numbers as its
    first column.
    """
    question = sc.read_archive(Path(folder) / _QUESTION, _KIND, _VERSION)
    echo, _ = listen(_zeros, sc.Dataset(**question["data"])[0])
    notes = [*question["notes"]]
    outputs, names = as_answers(answers, len(question["marks"]), echo.feature_names, notes)
    replay = _Replay(question["marks"], outputs)
    explanation = _pose(question, replay.answer, names)
    return attrs.evolve(explanation, notes=(*notes, *explanation.notes))


def _pose(
    question: Mapping[str, Any], model: Callable[[sc.Array], sc.Array], names: list[str] | None
) -> sc.Explanation:
    data = sc.Dataset(**question["data"])
    if names is not None:
        data = attrs.evolve(data, y=np.zeros((len(data), len(names))), target_names=names)
    spec, background = question["explainer"], question["background"]
    if spec["name"] == "perturb-c":  # every batch repeats x, so their size is part of the format
        spec = {**spec, "batch_rows": ANY_NUMBER}
    return sc.explain(_Recall(model), data, spec, background=background, seed=question["seed"])


@attrs.define
class _Recall:
    """Whether x is asked for again, alone, depends on the answers. That must take no new probe."""

    model: Callable[[sc.Array], sc.Array]
    latest: tuple[sc.Array, sc.Array] | None = None

    def predict(self, X: sc.Array) -> sc.Array:
        if self.latest is not None and np.array_equal(X, self.latest[0]):
            return self.latest[1]
        answers = self.model(X)
        self.latest = X[:1].copy(), answers[:1].copy()
        return answers


@attrs.define
class _Replay:
    marks: sc.Array
    outputs: sc.Array
    done: int = 0

    def answer(self, X: sc.Array) -> sc.Array:
        rows = slice(self.done, self.done + len(X))
        self.done += len(X)
        if self.done > len(self.marks) or not np.allclose(_marks(X), self.marks[rows], 1e-11, 0):
            raise sc.StoreError(
                "The probes are not those that this installation would ask for. Read the answers "
                "with the versions of spectracage and numpy that wrote the probes."
            )
        return np.array(self.outputs[rows])


def _marks(X: sc.Array) -> sc.Array:
    """One number by which to know each probe again, whatever the last bit of its values."""
    return np.asarray(np.abs(X) @ np.linspace(1, 2, X.shape[1]))


def _zeros(X: sc.Array) -> sc.Array:
    return np.zeros((len(X), 1))
