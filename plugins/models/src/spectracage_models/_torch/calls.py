"""Calling the user's torch module, and leaving it as it was."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import spectracage as sc
import torch
from spectracage.numerics import AnyArray

from spectracage_models._chunks import in_chunks
from spectracage_models._torch.constants import paused

#: A forward hook: given the layer, its inputs and its output, it may return another output.
Hook = Callable[[Any, tuple[Any, ...], Any], Any]
Hooks = Iterable[tuple[torch.nn.Module, Hook]]
#: From a batch of rows to a tensor with as many.
Forward = Callable[[torch.Tensor], torch.Tensor]

#: Modes and hooks belong to the module, modules may share layers, and all share torch's generator,
#: so calls take turns. torch spreads each call over the cores by itself.
TURN = threading.RLock()


@contextmanager
def evaluating(
    module: torch.nn.Module, shape: tuple[int, ...], hooks: Hooks = ()
) -> Iterator[Callable[[sc.Array], torch.Tensor]]:
    """Eval mode, without gradients. Yields a copier of arrays to the module's device and dtype."""
    with TURN, torch.no_grad(), paused(), ExitStack() as undo:
        if "torch._dynamo" in sys.modules:
            # Compiled code ignores hooks added later, and is compiled anew for each size of batch.
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        layers = list(module.modules())
        training = [layer for layer in layers if getattr(layer, "training", False)]
        # Not eval(): an override may do more than switch modes, and train() would not undo it.
        undo.callback(_set_mode, training, True)
        _set_mode(training, False)
        for layer, hook in hooks:
            undo.enter_context(layer.register_forward_hook(hook))
        like = _like(module, layers)
        try:
            yield partial(_copied_like, like)
        except sc.SpectracageError:
            raise
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            raise sc.ModelError(
                f"{type(module).__name__} fails on a batch of shape {shape}: {error!r}. If it "
                "takes another shape, use spectracage_models.from_torch(module, input_shape=...)."
            ) from error
        except (TypeError, KeyError) as error:
            raise sc.ModelError(
                f"{type(module).__name__} cannot be called with what it was given: {error}. If it "
                "takes more than one tensor, use spectracage_models.from_torch(module, inputs=...)."
            ) from error


@contextmanager
def own_generators(seed: int | None = None, *, cpu_only: bool = False) -> Iterator[None]:
    """torch's generators may start from ``seed``, and are put back afterwards."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()  # type: ignore[no-untyped-call]
    with TURN, torch.random.fork_rng(gpus):
        if seed is not None:
            (torch.default_generator.manual_seed if cpu_only else torch.manual_seed)(seed)
        yield


def is_random(forward: Forward, batch: torch.Tensor) -> bool:
    with own_generators():
        first, second = (forward(batch.clone()).detach().double() for _ in range(2))
    if torch.equal(first, second):  # the usual case, at a fraction of the cost
        return False
    noticeable = 1e-5 * float(first.nan_to_num(0, 0, 0).abs().max())  # a GPU's sums may vary
    return not torch.allclose(first, second, 0, noticeable, equal_nan=True)


def with_common_draws(forward: Forward, batch: torch.Tensor) -> torch.Tensor:
    """Every row gets the random numbers that it would get alone, and the same at every call."""
    # vmap cannot follow a branch on a tensor's value.
    with own_generators(0, cpu_only=batch.is_cpu), suppress(RuntimeError, ValueError):
        together: torch.Tensor = torch.vmap(forward, randomness="same")(batch[:, None].clone())
        return together[:, 0]
    return one_by_one(forward, batch)


def one_by_one(forward: Forward, batch: torch.Tensor) -> torch.Tensor:
    outputs = []
    for row in torch.split(batch, 1):
        with own_generators(0, cpu_only=batch.is_cpu):
            outputs.append(forward(row.clone()))
    return torch.cat(outputs)


def as_rows(output: Any, given: AnyArray) -> AnyArray:
    """A tensor as new float64 values ``(rows, everything else)``, in the library of ``given``."""
    rows = len(given)
    if not isinstance(output, torch.Tensor) or (rows > 1 and output.shape[:1] != (rows,)):
        got = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        raise sc.ModelError(f"Given {rows} rows, the layer gives {got}. Choose another.")
    if isinstance(given, torch.Tensor):
        return output.to(given.device, torch.float64, copy=True).reshape(rows, -1)
    return to_array(output).astype(np.float64).reshape(rows, -1)


def in_parts(function: Callable[[AnyArray], AnyArray], X: AnyArray, rows: int) -> AnyArray:
    """``in_chunks``, also for a tensor."""
    if isinstance(X, torch.Tensor):
        return torch.cat([function(part) for part in torch.split(X, rows)])
    return in_chunks(function, X, rows)


def device_of(module: torch.nn.Module) -> torch.device:
    return _like(module, list(module.modules())).device


def _copied_like(like: torch.Tensor, X: AnyArray) -> torch.Tensor:
    if isinstance(X, torch.Tensor):
        return X.to(like, copy=True)
    return like.new_tensor(np.ascontiguousarray(X))


def to_array(tensor: torch.Tensor) -> sc.Array:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _set_mode(layers: list[torch.nn.Module], training: bool) -> None:
    for layer in layers:
        if "training" in vars(layer):  # Module.__setattr__ costs as much as a small layer does
            vars(layer)["training"] = training
        else:
            layer.training = training


def _like(module: torch.nn.Module, layers: list[torch.nn.Module]) -> torch.Tensor:
    """A tensor with the module's dtype and device. Looked up anew, since modules may be moved."""
    held = chain(
        (tensor for layer in layers for tensor in layer._parameters.values()),
        (tensor for layer in layers for tensor in layer._buffers.values()),
        _frozen_weights(module),
    )
    floating = (t for t in held if isinstance(t, torch.Tensor) and t.is_floating_point())
    return next(floating, torch.empty(0))


def _frozen_weights(module: torch.nn.Module) -> Iterator[torch.Tensor]:
    """Freezing a TorchScript module turns its weights into constants of its graph."""
    if isinstance(module, torch.jit.ScriptModule):
        graph: Any = module.graph
        for node in graph.findAllNodes("prim::Constant"):
            if isinstance(value := node.output().toIValue(), torch.Tensor) and value.ndim:
                yield value
