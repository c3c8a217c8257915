"""Calling the user's torch module, and leaving it as it was."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np
import spectracage as sc
import torch

#: A forward hook: given the layer, its inputs and its output, it may return another output.
Hook = Callable[[Any, tuple[Any, ...], Any], Any]

#: Modes and hooks belong to the module, and modules may share layers, so calls take turns.
#: torch spreads each call over the cores by itself.
TURN = threading.RLock()


def call(
    module: torch.nn.Module,
    X: sc.Array,
    row_shape: tuple[int, ...] | None,
    hooks: Iterable[tuple[torch.nn.Module, Hook]] = (),
) -> sc.Array:
    """The output in eval mode, ``(n, outputs)``, computed on the module's device in its dtype."""
    with TURN, torch.no_grad():
        layers = list(module.modules())
        training = [layer for layer in layers if layer.training]
        handles = [layer.register_forward_hook(hook) for layer, hook in hooks]
        try:
            # Not eval(): an override may do more than switch modes, and train() would not undo it.
            _set_mode(training, False)
            batch = _to_tensor(X, layers)
            output = module(batch if row_shape is None else batch.reshape(len(X), *row_shape))
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            raise sc.ModelError(
                f"{type(module).__name__} fails on a batch of shape {X.shape}: {error!r}. If it "
                "takes another shape, use spectracage_models.from_torch(module, input_shape=...)."
            ) from error
        except TypeError as error:
            raise sc.ModelError(
                f"{type(module).__name__} cannot be called with one tensor of spectra: {error}. "
                "Wrap it in a module that supplies anything else that it needs."
            ) from error
        finally:
            _set_mode(training, True)
            for handle in handles:
                handle.remove()
        return as_rows(output, len(X))


def as_rows(output: Any, rows: int) -> sc.Array:
    """A tensor as a new float64 array, ``(rows, everything else)``."""
    if not isinstance(output, torch.Tensor) or (rows > 1 and output.shape[:1] != (rows,)):
        got = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        raise sc.ModelError(
            f"Given {rows} rows, the module must return one tensor with as many rows, got {got}. "
            "Wrap it in a module that returns the prediction alone."
        )
    return to_array(output).astype(np.float64).reshape(rows, -1)


def to_array(tensor: torch.Tensor) -> sc.Array:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _set_mode(layers: list[torch.nn.Module], training: bool) -> None:
    for layer in layers:
        if "training" in vars(layer):  # Module.__setattr__ costs as much as a small layer does
            vars(layer)["training"] = training
        else:
            layer.training = training


def _to_tensor(X: sc.Array, layers: list[torch.nn.Module]) -> torch.Tensor:
    """A copy, since modules may work in place. Looked up anew, since modules may be moved."""
    held = chain(
        (tensor for layer in layers for tensor in layer._parameters.values()),
        (tensor for layer in layers for tensor in layer._buffers.values()),
    )
    like = next((t for t in held if t is not None and t.is_floating_point()), None)
    dtype, device = (
        (torch.get_default_dtype(), "cpu") if like is None else (like.dtype, like.device)
    )
    return torch.tensor(np.ascontiguousarray(X), dtype=dtype, device=device)
