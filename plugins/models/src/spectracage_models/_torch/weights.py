"""What a module has learnt, as plain arrays, and a copy of it that has learnt something else."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import spectracage as sc
import torch
from torch import nn

from spectracage_models._torch.calls import TURN, to_array

_COMPILED = "_orig_mod."  # what torch.compile adds to every name


def weights_of(module: nn.Module) -> sc.State:
    return {
        name: to_array(value).copy() if isinstance(value, torch.Tensor) else value
        for name, _, _, value in _learnt(module)
    }


def with_weights(original: nn.Module, weights: sc.State) -> nn.Module:
    with TURN:
        # deepcopy refuses a tensor that was computed from parameters, as weight_norm keeps one.
        tensors = (value for *_, value in _learnt(original) if isinstance(value, torch.Tensor))
        computed = {id(one): one.detach().clone() for one in tensors if not one.is_leaf}
        module = copy.deepcopy(original, computed)
    slots = list(_learnt(module))
    weights = {name.replace(_COMPILED, ""): value for name, value in weights.items()}
    ours = {name: tuple(np.shape(value)) for name, _, _, value in slots}
    theirs = {name: np.shape(value) for name, value in weights.items()}
    if differing := ours.items() ^ theirs.items():
        raise sc.ModelError(
            f"The saved weights are for another design of module: {min(differing)[0]} differs."
        )
    for name, layer, attribute, value in slots:
        if isinstance(value, torch.Tensor):
            value.detach().copy_(torch.tensor(weights[name]))
        else:
            setattr(layer, attribute, weights[name])
    return module


def _learnt(module: nn.Module) -> Iterator[tuple[str, nn.Module, str, Any]]:
    """More than a state_dict holds: a scaler's mean is often kept as a plain attribute."""
    for path, layer in module.named_modules():
        own = (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False))
        for attribute, value in (*own, *vars(layer).items()):
            if isinstance(value, torch.Tensor | np.ndarray | float | np.floating):
                name = f"{path}.{attribute}".lstrip(".").replace(_COMPILED, "")
                yield name, layer, attribute, value
