"""A torch module as a model, and as a learner."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np
import spectracage as sc
import torch
from spectracage.engine import Readings, Rows, Scorer
from spectracage.numerics import AnyArray
from torch import nn

from spectracage_models._chunks import in_chunks
from spectracage_models._distributions import Returns
from spectracage_models._modes import mode_weights, two_modes
from spectracage_models._torch import calls, device, outputs
from spectracage_models._torch.calls import Hooks, evaluating
from spectracage_models._torch.inputs import Inputs
from spectracage_models._torch.layout import (
    Layout,
    Tap,
    discover,
    has_slopes,
    likely_widths,
    probe_rows,
)
from spectracage_models._torch.weights import weights_of, with_weights
from spectracage_models._weights import Weights

Trainer = Callable[..., nn.Module]

_VALUES_AT_ONCE, _FEWEST_ROWS, _MOST_ROWS = 2**20, 2048, 16_384
_SAMPLED_ROWS = 256  # each row may come back as thousands of samples


@attrs.define(eq=False, repr=False)
class TorchModel:
    """A trained module. Its layout is found once its width is known, and only if it is needed."""

    module: nn.Module
    hidden: str | None = None
    trainer: Trainer | None = None
    dealer: Inputs | None = None
    returns: Returns = attrs.field(factory=Returns)
    draws: int = 1
    masked: bool = False
    _width: int | None = None
    _found: Layout | None = attrs.field(default=None, init=False)
    _random: bool | None = attrs.field(default=None, init=False)
    #: Whether its distribution is worth sampling, and whether that may have several modes.
    _joint: bool = attrs.field(default=False, init=False)
    _multimodal: bool = attrs.field(default=False, init=False)

    def __attrs_post_init__(self) -> None:
        first = self._plain
        while isinstance(first, nn.Sequential) and len(first):
            first = first[0]
        if self.dealer is None and isinstance(first, nn.Conv1d):
            self.dealer = Inputs.of([(first.in_channels, -1)], self.module)

    @property
    def capabilities(self) -> frozenset[str]:
        layout, trainer = self._layout, self.trainer
        offered = {
            "weights": True,
            "cloud": True,
            "masked": self.masked,
            "refit": trainer is not None,
            "sample-weights": trainer and "weights" in inspect.signature(trainer).parameters,
            "quantiles": self.returns.form != "mean",
            "samples": self._joint or self.returns.form == "samples",
            "modes": self._multimodal or self.returns.form == "samples",
            "gradients": layout.differentiable,
            "head": layout.head is not None,
            "activations": self.hidden is not None or layout.hidden is not None,
            "dropout": layout.dropouts,
        }
        return frozenset(name for name, holds in offered.items() if holds)

    @property
    def head(self) -> sc.Head | None:
        return self._layout.head

    def for_features(self, count: int, names: Sequence[str] | None) -> TorchModel:
        dealer = self.dealer and self.dealer.for_features(count, names)
        return attrs.evolve(self, dealer=dealer, width=count)

    def predict(self, X: sc.Array) -> sc.Array:
        def run(rows: AnyArray) -> AnyArray:
            with evaluating(self.module, rows.shape) as tensor:
                return calls.as_rows(self._prediction(tensor(rows)), rows)

        prediction: sc.Array = calls.in_parts(run, X, self._rows_at_once(X))
        self._width = X.shape[1]
        return prediction

    def score_on_device(self, scorer: Scorer, rows: Rows) -> Readings | None:
        """A cage's readings, made where the module is. None unless that is a GPU."""
        where = calls.device_of(self.module)
        return (
            device.score_on(where, scorer, rows) if where.type in device.SCORING_DEVICES else None
        )

    def predict_cloud(self, X: AnyArray, sigma: sc.Array, steps: sc.Array) -> AnyArray:
        """The moved rows are made on the module's device, and only predictions come back."""
        size = max(1, self._rows_at_once(X) // len(steps))
        with evaluating(self.module, X.shape) as tensor:
            moves, cloud = tensor(steps)[:, None], []
            rows, noise = tensor(X), tensor(sigma).expand(X.shape)
            for at in range(0, len(X), size):
                moved = torch.addcmul(rows[at : at + size], noise[at : at + size], moves)
                output = self._prediction(moved.flatten(0, 1))
                cloud.append(output.reshape(*moved.shape[:2], -1))
            whole = torch.cat(cloud, dim=1)
            is_tensor = isinstance(X, torch.Tensor)
            return whole.double() if is_tensor else calls.to_array(whole).astype(np.float64)

    def gradients(self, X: sc.Array) -> sc.Array:
        def run(rows: sc.Array) -> sc.Array:
            with evaluating(self.module, rows.shape) as tensor, torch.enable_grad():
                batch = tensor(rows).requires_grad_()
                totals = self._prediction(batch.clone()).sum(dim=0)
                slopes = [torch.autograd.grad(one, batch, retain_graph=True)[0] for one in totals]
                return calls.to_array(torch.stack(slopes, dim=-1)).astype(np.float64)

        return in_chunks(run, X, _SAMPLED_ROWS)

    def quantiles(self, X: sc.Array, levels: sc.Array) -> sc.Array:
        levels = np.asarray(levels, dtype=np.float64)

        def of_distribution(batch: torch.Tensor) -> torch.Tensor:
            return outputs.quantiles_of(self._output(batch), len(batch), levels)

        def run(rows: sc.Array) -> sc.Array:
            with evaluating(self.module, rows.shape) as tensor:
                if self.returns.form != "distribution":
                    stacked = calls.to_array(self._steadily(self._stacked, tensor(rows)))
                    return self.returns.quantiles(stacked.astype(np.float64), levels).swapaxes(0, 1)
                batch = tensor(rows)
                if calls.is_random(of_distribution, batch[:2]):
                    return calls.to_array(calls.with_common_draws(of_distribution, batch))
                return calls.to_array(of_distribution(batch))

        self._run(X[:1])  # which shows whether it returns a distribution
        return in_chunks(run, X, self._rows_at_once(X)).swapaxes(0, 1).astype(np.float64)

    def samples(self, X: sc.Array) -> sc.Array:
        """``(n, draws, outputs)``"""

        def run(rows: sc.Array) -> sc.Array:
            with evaluating(self.module, rows.shape) as tensor:
                return calls.to_array(self._draws(tensor(rows))).astype(np.float64)

        return in_chunks(run, X, _SAMPLED_ROWS)

    def modes(self, X: sc.Array) -> sc.Array:
        return in_chunks(lambda rows: two_modes(self.samples(rows)), X, _SAMPLED_ROWS)

    def head_features(self, X: sc.Array) -> sc.Array:
        return self._read(self._layout.features, X)

    def activations(self, X: sc.Array) -> sc.Array:
        if self.hidden is None:
            return self._read(self._layout.hidden, X)
        return self._read(Tap(self._plain.get_submodule(self.hidden)), X)

    def sample(self, X: sc.Array, passes: int, seed: int) -> sc.Array:
        """Monte Carlo dropout. The module stays in eval mode, and hooks apply the masks."""

        def run(rows: sc.Array) -> sc.Array:
            rng = np.random.default_rng(seed)
            return np.stack([self._run(rows, self._layout.masks(rng)) for _ in range(passes)], 1)

        return in_chunks(run, X, self._rows_at_once(X)).swapaxes(0, 1)

    def refit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> TorchModel:
        if self.trainer is None:
            raise sc.ModelError("To refit a torch module, use from_torch(module, refit=...).")
        extra = {} if weights is None else {"weights": np.array(weights)}
        with calls.own_generators(int(rng.integers(2**63))), torch.enable_grad():
            module = self.trainer(np.array(X), np.array(y), rng, **extra)
        if not isinstance(module, nn.Module) or module is self.module:
            got = "the original" if module is self.module else type(module).__name__
            raise sc.ModelError(
                f"refit must build, train and return a new torch module, but it returned {got}."
            )
        return attrs.evolve(self, module=module, width=X.shape[1])

    def weights(self) -> sc.State:
        return weights_of(self._plain)

    def with_weights(self, weights: sc.State) -> TorchModel:
        return attrs.evolve(self, module=with_weights(self._plain, weights))

    def __reduce__(self) -> tuple[Any, ...]:
        _, *rest = (getattr(self, one.name) for one in attrs.fields(TorchModel) if one.init)
        if isinstance(self.module, torch.jit.ScriptModule):  # pickle refuses these
            return _from_script, (self.module.save_to_buffer(), *rest)
        return TorchModel, (self._plain, *rest)

    def __repr__(self) -> str:
        return f"torch({type(self._plain).__name__})"

    @property
    def _plain(self) -> nn.Module:
        """The module, or the one inside what ``torch.compile`` returned."""
        inner: nn.Module = getattr(self.module, "_orig_mod", self.module)
        return inner

    @property
    def _layout(self) -> Layout:
        if self._found is None:
            for width in [self._width] if self._width else likely_widths(self.module):
                with suppress(sc.ModelError):
                    self._run(probe_rows(width))
                    # What a random module's layers hold is one draw of many.
                    layout = Layout() if self._random else discover(self._plain, self._run, width)
                    self._found = attrs.evolve(layout, differentiable=has_slopes(self, width))
                    break
            else:
                # After wrong guesses there is another try, once data has shown the width.
                self._found = Layout() if self._width else None
        return self._found or Layout()

    def _output(self, batch: torch.Tensor) -> Any:
        output = self.dealer.give(self._plain, batch) if self.dealer else self._plain(batch)
        if isinstance(output, torch.distributions.Distribution):
            if self.returns.form == "mean":
                self.returns = attrs.evolve(self.returns, form="distribution")
            self._joint = outputs.says_more_than_quantiles(output)
            self._multimodal = outputs.may_have_modes(output)
        return output

    def _stacked(self, batch: torch.Tensor) -> torch.Tensor:
        """``(rows, parts, outputs)``, as ``Returns`` reads it."""
        rows = len(batch)
        if self.draws > 1:
            each = (self._output(batch.clone()) for _ in range(self.draws))
            return torch.cat([Returns().stacked(one, rows, torch.stack) for one in each], dim=1)
        output = self._output(batch)
        if self.returns.form == "distribution":
            return outputs.mean_of(output, rows)[:, None]
        stacked: torch.Tensor = self.returns.stacked(output, rows, torch.stack)
        return stacked

    def _centre(self, batch: torch.Tensor) -> torch.Tensor:
        stacked = self._stacked(batch)
        centre: torch.Tensor = self.returns.centre(stacked)
        return centre

    def _prediction(self, batch: torch.Tensor) -> torch.Tensor:
        """The centre or, for a row with several modes, the mean of the heaviest."""
        if self.returns.point == "mean":
            return self._steadily(self._centre, batch)
        if self.returns.form == "samples":
            centre = (draws := self._draws(batch)).mean(1)
        else:
            is_plain = self._random is not None and self.returns.form != "distribution"
            centre = self._steadily(self._centre, batch if is_plain else batch.clone())
            if not self._multimodal:
                return centre
            draws = torch.cat([self._draws(part) for part in torch.split(batch, _SAMPLED_ROWS)])
        weights = draws.new_tensor(mode_weights(calls.to_array(draws).astype(np.float64)))
        return torch.where((weights == 0).any(1), (weights * draws).sum(1), centre)

    def _draws(self, batch: torch.Tensor) -> torch.Tensor:
        def of_distribution(rows: torch.Tensor) -> torch.Tensor:
            return outputs.draws_of(self._output(rows), len(rows))

        if self.returns.form == "samples":
            return self._steadily(self._stacked, batch)
        if calls.is_random(of_distribution, batch[:2].detach()):
            return calls.with_common_draws(of_distribution, batch)
        return of_distribution(batch.clone())

    def _steadily(self, forward: calls.Forward, batch: torch.Tensor) -> torch.Tensor:
        if self._random is None:
            self._random = calls.is_random(self._stacked, batch[:2].detach())
        return calls.with_common_draws(forward, batch) if self._random else forward(batch)

    def _run(self, X: AnyArray, hooks: Hooks = ()) -> AnyArray:
        with evaluating(self.module, X.shape, hooks) as tensor:
            run = calls.one_by_one if hooks and self._random else self._steadily  # not in vmap
            return calls.as_rows(run(self._centre, tensor(X)), X)

    def _read(self, tap: Tap | None, X: sc.Array) -> sc.Array:
        if tap is None:
            raise sc.ModelError(f"{self} has no such layer. It offers {set(self.capabilities)}.")
        if self._random is None:
            self._run(X[:2])
        rows = 1 if self._random else self._rows_at_once(X)
        values: sc.Array = calls.in_parts(partial(tap.read, self._run), X, rows)
        return values

    def _rows_at_once(self, X: sc.Array) -> int:
        if self.returns.form == "samples" or self._multimodal:
            return _SAMPLED_ROWS
        return min(max(_VALUES_AT_ONCE // X.shape[1], _FEWEST_ROWS), _MOST_ROWS)


@attrs.frozen(eq=False)
class TorchLearner:
    """An untrained module, and the function that trains its like."""

    design: TorchModel

    @property
    def capabilities(self) -> frozenset[str]:
        return self.design.capabilities

    def for_features(self, count: int, names: Sequence[str] | None) -> TorchLearner:
        return TorchLearner(self.design.for_features(count, names))

    def fit(
        self, X: sc.Array, y: sc.Array, rng: np.random.Generator, weights: Weights = None
    ) -> TorchModel:
        return self.design.refit(X, y, rng, weights)


def _from_script(saved: bytes, *rest: Any) -> TorchModel:
    return TorchModel(torch.jit.load(io.BytesIO(saved)), *rest)  # type: ignore[no-untyped-call]
