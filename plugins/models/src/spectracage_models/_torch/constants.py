"""Sending the arrays of a cage's state to a device, once."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import spectracage as sc
import torch
from torch.overrides import TorchFunctionMode

_SENT: dict[tuple[torch.device, int], torch.Tensor] = {}
_PAUSED = ContextVar("paused", default=False)


class Constants(TorchFunctionMode):
    """What scoring code gives to ``asarray`` goes to the device, for as long as it lives."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is not torch.asarray or _PAUSED.get() or isinstance(args[0], torch.Tensor):
            return func(*args, **kwargs)
        sent = self._sent(np.asarray(args[0]))
        return sent.to(kwargs.get("dtype") or sent.dtype, copy=bool(kwargs.get("copy")))

    def _sent(self, values: sc.Array) -> torch.Tensor:
        key = self._device, id(values)
        if key not in _SENT:
            _SENT[key] = torch.tensor(np.array(values), device=self._device)
            weakref.finalize(values, _SENT.pop, key, None)
        return _SENT[key]


@contextmanager
def paused() -> Iterator[None]:
    """While the user's module runs: its own arrays may change, and are none of our business."""
    token = _PAUSED.set(True)
    try:
        yield
    finally:
        _PAUSED.reset(token)
