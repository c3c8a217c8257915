"""torch modules."""

from __future__ import annotations

import copy
import io
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
import spectracage as sc
import torch
from torch import nn

from spectracage_models._chunks import in_chunks
from spectracage_models._torch_calls import TURN, Hook, call, to_array
from spectracage_models._torch_layout import CHANNEL_DROPOUT, Layout, Tap, discover, likely_widths

Trainer = Callable[[sc.Array, sc.Array, np.random.Generator], nn.Module]

_VALUES_AT_ONCE, _FEWEST_ROWS, _MOST_ROWS = 2**20, 2048, 16_384
# torch's global generator is seeded for the user's training function, one at a time.
_TRAINING = threading.RLock()


def from_torch(
    module: nn.Module,
    *,
    hidden: str | nn.Module | None = None,
    refit: Trainer | None = None,
    input_shape: Sequence[int] | None = None,
    trained: bool = True,
) -> sc.Model | sc.Learner:
    """Wrap a torch module with options. Without options, pass the module itself as the model.

    Parameters
    ----------
    module
        Maps a batch of spectra to one tensor, ``(n,)`` or ``(n, outputs)``.
    hidden
        The layer whose output serves as activations, or its name in ``named_modules()``.
        By default, the last hidden linear layer.
    refit
        ``refit(X, y, rng)`` builds a new module of the same design, trains it on those arrays and
        returns it. torch is seeded for the call. It brings ensembles and out-of-fold errors.
    input_shape
        The shape of one spectrum for the module, such as ``(1, -1)`` for one channel.
    trained
        If false, ``module`` only shows the design, and the runner gets its model from ``refit``.
    """
    if not isinstance(module, nn.Module):
        raise sc.ModelError(f"Expected a torch.nn.Module, got {type(module).__name__}.")
    layers = dict(module.named_modules())
    name = next((name for name, layer in layers.items() if hidden in (name, layer)), None)
    if hidden is not None and name is None:
        raise sc.ConfigError(
            f"The module has no layer {hidden!r}. Its layers are {', '.join(filter(None, layers))}."
        )
    if not trained and refit is None:
        raise sc.ConfigError("An untrained module needs refit, the function that trains one.")
    model = TorchModel(module, name, refit, None if input_shape is None else tuple(input_shape))
    return model if trained else TorchLearner(model)


@attrs.define(eq=False, repr=False)
class TorchModel:
    """A trained module. Its layout is found once its width is known, and only if it is needed."""

    module: nn.Module
    hidden: str | None = None
    trainer: Trainer | None = None
    row_shape: tuple[int, ...] | None = None
    _width: int | None = None
    _found: Layout | None = attrs.field(default=None, init=False)

    def __attrs_post_init__(self) -> None:
        first = self.module
        while isinstance(first, nn.Sequential) and len(first):
            first = first[0]
        if self.row_shape is None and isinstance(first, nn.Conv1d) and first.in_channels == 1:
            self.row_shape = (1, -1)

    @property
    def capabilities(self) -> frozenset[str]:
        offered = {
            "weights": True,
            "refit": self.trainer is not None,
            "head": self._layout.head is not None,
            "activations": self.hidden is not None or self._layout.hidden is not None,
            "dropout": bool(self._layout.dropouts),
        }
        return frozenset(name for name, holds in offered.items() if holds)

    @property
    def head(self) -> sc.Head | None:
        return self._layout.head

    def for_features(self, count: int, names: Sequence[str] | None) -> TorchModel:
        return attrs.evolve(self, width=count)

    def predict(self, X: sc.Array) -> sc.Array:
        prediction = in_chunks(self._run, X, _rows_at_once(X))
        self._width = X.shape[1]
        return prediction

    def head_features(self, X: sc.Array) -> sc.Array:
        return self._read(self._layout.features, X)

    def activations(self, X: sc.Array) -> sc.Array:
        if self.hidden is None:
            return self._read(self._layout.hidden, X)
        return self._read(Tap(self.module.get_submodule(self.hidden)), X)

    def sample(self, X: sc.Array, passes: int, seed: int) -> sc.Array:
        """Monte Carlo dropout. The module stays in eval mode, and hooks apply the masks."""

        def run(rows: sc.Array) -> sc.Array:
            drop = _masking(np.random.default_rng(seed), len(rows))
            hooks = [(layer, drop) for layer in self._layout.dropouts]
            return np.stack([self._run(rows, hooks) for _ in range(passes)], axis=1)

        return in_chunks(run, X, _rows_at_once(X)).swapaxes(0, 1)

    def refit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> TorchModel:
        if self.trainer is None:
            raise sc.ModelError("To refit a torch module, use from_torch(module, refit=...).")
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()  # type: ignore[no-untyped-call]
        with _TRAINING, torch.random.fork_rng(gpus), torch.enable_grad():
            torch.manual_seed(int(rng.integers(2**63)))
            module = self.trainer(np.array(X), np.array(y), rng)
        if not isinstance(module, nn.Module) or module is self.module:
            got = "the original" if module is self.module else type(module).__name__
            raise sc.ModelError(
                f"refit must build, train and return a new torch module, but it returned {got}."
            )
        return attrs.evolve(self, module=module, width=X.shape[1])

    def weights(self) -> sc.State:
        return {
            name: to_array(value).copy() if isinstance(value, torch.Tensor) else value
            for name, _, _, value in _learnt(self.module)
        }

    def with_weights(self, weights: sc.State) -> TorchModel:
        with TURN:
            module = copy.deepcopy(self.module)
        slots = list(_learnt(module))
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
        return attrs.evolve(self, module=module)

    def __reduce__(self) -> tuple[Any, ...]:
        rest = (self.hidden, self.trainer, self.row_shape, self._width)
        if isinstance(self.module, torch.jit.ScriptModule):  # pickle refuses these
            return _from_script, (self.module.save_to_buffer(), *rest)
        return TorchModel, (self.module, *rest)

    def __repr__(self) -> str:
        return f"torch({type(self.module).__name__})"

    @property
    def _layout(self) -> Layout:
        if self._found is None:
            for width in [self._width] if self._width else likely_widths(self.module):
                with suppress(sc.ModelError):
                    self._found = discover(self.module, self._run, width)
                    break
            else:
                # After wrong guesses there is another try, once data has shown the width.
                self._found = Layout() if self._width else None
        return self._found or Layout()

    def _run(self, X: sc.Array, hooks: Iterable[tuple[nn.Module, Hook]] = ()) -> sc.Array:
        return call(self.module, X, self.row_shape, hooks)

    def _read(self, tap: Tap | None, X: sc.Array) -> sc.Array:
        if tap is None:
            raise sc.ModelError(f"{self} has no such layer. It offers {set(self.capabilities)}.")
        return in_chunks(lambda rows: tap.read(self._run, rows), X, _rows_at_once(X))


@attrs.frozen(eq=False)
class TorchLearner:
    """An untrained module, and the function that trains its like."""

    design: TorchModel

    @property
    def capabilities(self) -> frozenset[str]:
        return self.design.capabilities

    def for_features(self, count: int, names: Sequence[str] | None) -> TorchLearner:
        return TorchLearner(self.design.for_features(count, names))

    def fit(self, X: sc.Array, y: sc.Array, rng: np.random.Generator) -> TorchModel:
        return self.design.refit(X, y, rng)


def _rows_at_once(X: sc.Array) -> int:
    return min(max(_VALUES_AT_ONCE // X.shape[1], _FEWEST_ROWS), _MOST_ROWS)


def _from_script(saved: bytes, *rest: Any) -> TorchModel:
    return TorchModel(torch.jit.load(io.BytesIO(saved)), *rest)  # type: ignore[no-untyped-call]


def _masking(rng: np.random.Generator, rows: int) -> Hook:
    def drop(layer: Any, _: Any, output: torch.Tensor) -> torch.Tensor:
        shape = output.shape[1:] if len(output) == rows else output.shape[-1:]
        if isinstance(layer, CHANNEL_DROPOUT):
            shape = torch.Size([shape[0], *[1] * (len(shape) - 1)])
        return output * output.new_tensor((rng.random(shape) >= layer.p) / (1 - layer.p))

    return drop


def _learnt(module: nn.Module) -> Iterator[tuple[str, nn.Module, str, Any]]:
    """More than a state_dict holds: a scaler's mean is often kept as a plain attribute."""
    for path, layer in module.named_modules():
        own = (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False))
        for attribute, value in (*own, *vars(layer).items()):
            if isinstance(value, torch.Tensor | np.ndarray | float | np.floating):
                yield f"{path}.{attribute}".lstrip("."), layer, attribute, value
