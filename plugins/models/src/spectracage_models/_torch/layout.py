"""Finding a torch module's head, hidden layer and dropout by watching it run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import attrs
import numpy as np
import spectracage as sc
import torch
from torch import nn

from spectracage_models._torch.calls import Hooks, as_rows, to_array

_PROBE_ROWS = 7
_CHANNEL_DROPOUT = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


@attrs.frozen(eq=False)
class Tap:
    """The input or the output of a layer."""

    layer: nn.Module
    before: bool = False

    def read(self, run: Callable[..., sc.Array], X: sc.Array) -> sc.Array:
        seen: list[sc.Array] = []

        def keep(_: Any, inputs: tuple[Any, ...], output: Any) -> None:
            value = inputs[0] if self.before else output
            # Copied at once, because an in-place activation may come next.
            seen.append(as_rows(value[0] if isinstance(value, tuple) else value, X))

        run(X, [(self.layer, keep)])
        if not seen:
            raise sc.ModelError(f"The module never calls its layer {self.layer}. Choose another.")
        return seen[-1]


@attrs.frozen(eq=False)
class Layout:
    """``dropouts`` says, for each call of each dropout layer, whether rows are its first axis."""

    hidden: Tap | None = None
    features: Tap | None = None
    head: sc.Head | None = None
    dropouts: Mapping[nn.Module, list[bool]] = attrs.field(factory=dict)
    differentiable: bool = False

    def masks(self, rng: np.random.Generator) -> Hooks:
        """Hooks for one pass, which give every row the same masks."""
        pending = {layer: chain(calls, repeat(False)) for layer, calls in self.dropouts.items()}

        def drop(layer: Any, _: Any, output: torch.Tensor) -> torch.Tensor:
            shape = output.shape[1:] if next(pending[layer]) else output.shape[-1:]
            if isinstance(layer, _CHANNEL_DROPOUT):
                shape = torch.Size([shape[0], *[1] * (len(shape) - 1)])
            return output * output.new_tensor((rng.random(shape) >= layer.p) / (1 - layer.p))

        return [(layer, drop) for layer in self.dropouts]


def probe_rows(width: int) -> sc.Array:
    return np.random.default_rng(0).uniform(0.5, 1.5, (_PROBE_ROWS, width))


def has_slopes(model: Any, width: int) -> bool:
    """Whether gradients foretell a small move. A step outside autograd makes them wrong."""
    X = probe_rows(width)
    step = (X[::-1] - 1) / 100
    with suppress(sc.ModelError):
        change = model.predict(X + step) - model.predict(X - step)
        foretold = np.einsum("nf,nfp->np", 2 * step, model.gradients(X))
        return bool(np.linalg.norm(change - foretold) <= 0.2 * np.linalg.norm(change))
    return False


def likely_widths(module: nn.Module) -> list[int]:
    """How many features the linear layers take. One of them may be the first to run."""
    linear = (layer for layer in module.modules() if isinstance(layer, nn.Linear))
    return list(dict.fromkeys(layer.in_features for layer in linear))


def discover(module: nn.Module, run: Callable[..., sc.Array], width: int) -> Layout:
    """``run(X, hooks)`` calls the module. Layers count in the order in which they run."""
    probe = probe_rows(width)
    calls: list[tuple[nn.Module, bool]] = []

    def note(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        by_row = isinstance(output, torch.Tensor) and output.shape[:-1].numel() == _PROBE_ROWS
        calls.append((layer, by_row and len(output) == _PROBE_ROWS and len(inputs) == 1))

    prediction = run(probe, [(layer, note) for layer in module.modules() if _can_hook(layer)])
    ran = [layer for layer, _ in calls]
    dropouts = _dropouts([layer for layer in dict.fromkeys(ran) if _drops(layer)], run, probe)
    linear = [layer for layer, by_row in calls if by_row and isinstance(layer, nn.Linear)]
    if not linear:
        return Layout(dropouts=dropouts)
    *earlier, last = linear
    # Of several output layers side by side, none is a hidden layer.
    wide = [layer for layer in earlier if layer.out_features > last.out_features] or earlier
    is_deep = any(next(layer.parameters(), None) is not None for layer in ran[: ran.index(last)])
    hidden = Tap(wide[-1]) if wide else Tap(last, before=True) if is_deep else None
    for layer in linear[:-3:-1]:  # the last to run may give σ, and the one before it the mean
        with suppress(sc.ModelError):
            if ran.count(layer) == 1 and (head := _head(layer, run, probe, prediction)):
                return Layout(hidden, Tap(layer, before=True), head, dropouts)
    return Layout(hidden, dropouts=dropouts)


def _drops(layer: nn.Module) -> bool:
    return isinstance(layer, (nn.Dropout, *_CHANNEL_DROPOUT)) and 0 < layer.p < 1


def _dropouts(
    layers: list[nn.Module], run: Callable[..., sc.Array], probe: sc.Array
) -> dict[nn.Module, list[bool]]:
    """A sequence may be as long as one batch by chance, but not as two batches of unlike size."""

    def is_by_row(rows: sc.Array) -> dict[nn.Module, list[bool]]:
        seen: dict[nn.Module, list[bool]] = {layer: [] for layer in layers}

        def note(layer: nn.Module, _: Any, output: torch.Tensor) -> None:
            seen[layer].append(len(output) == len(rows))

        run(rows, [(layer, note) for layer in layers])
        return seen

    first, second = is_by_row(probe), is_by_row(probe[1:])
    return {layer: list(map(min, first[layer], second[layer])) for layer in layers}


def _can_hook(layer: nn.Module) -> bool:
    return not isinstance(layer, torch.jit.ScriptModule)


def _head(
    last: nn.Linear, run: Callable[..., sc.Array], probe: sc.Array, prediction: sc.Array
) -> sc.Head | None:
    """The last layer, if the module's output is a fixed scaling and shift of that layer's.

    The layer's output is replaced by values of both signs and many sizes, so that a clamp, a link
    function or a skip connection shows even where real rows would hide it.
    """
    if prediction.shape[1] != last.out_features:
        return None

    def output_given(values: sc.Array) -> sc.Array:
        return run(probe, [(last, lambda _, __, out: out.new_tensor(values).reshape(out.shape))])

    # Powers of two are exact in every dtype.
    levels = np.array([0, 1024, -1024, 32, -32, 1, -1.0])[:, None]
    values = levels * 2.0 ** -(np.arange(last.out_features) % 3)
    shift, answer = output_given(np.zeros_like(values)), output_given(values)
    tolerance = 16 * torch.finfo(last.weight.dtype).eps
    with np.errstate(all="ignore"):
        scale = (answer[1] - answer[2]) / (2 * values[1])
        expected = scale * values + shift[0]
        size = np.abs(scale * values) + np.abs(shift[0])
        if not (np.abs(answer - expected) <= tolerance * size).all() or (shift != shift[0]).any():
            return None
        bias = 0.0 if last.bias is None else to_array(last.bias)
        head = sc.Head(to_array(last.weight).T * scale, bias * scale + shift[0])
        features = Tap(last, before=True).read(run, probe)
        size = np.abs(features) @ np.abs(head.weights) + np.abs(bias * scale) + np.abs(shift[0])
        # A GPU may multiply float32 in a shorter format.
        agrees = np.abs(head.predict(features) - prediction) <= max(tolerance, 1e-3) * size
    return head if agrees.all() else None
