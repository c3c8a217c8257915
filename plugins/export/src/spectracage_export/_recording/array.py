"""An array whose operators are recorded."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import attrs
import numpy as np
import onnx
import spectracage as sc

from spectracage_export._recording.tape import Tape

_FAR = np.iinfo(np.int64).max
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def elementwise(operator: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """``function``, recorded as one node on operands of one type."""

    def call(*operands: Any) -> Any:
        dtype = np.result_type(*(getattr(one, "dtype", one) for one in operands))
        dtype = np.result_type(dtype, 1.0) if operator == "Div" else dtype
        return broadcasting(operator, function, [astype(one, dtype) for one in operands])

    return call


def broadcasting(operator: str, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """As ``record``, but what is the same for all rows is a constant, and 0 or 1 may drop out."""
    result, constants = record(operator, function, operands), [*map(_constant, operands)]
    varying = [one for one in constants if isinstance(one, Recorded)]
    if not varying or (folded := record(operator, function, constants)).shape != result.shape:
        return result
    if operator in _NEUTRAL and len(varying) == 1 and varying[0].shape == result.shape:
        others = constants if operator in ("Add", "Mul") else constants[1:]
        if any(one is not varying[0] and (one == _NEUTRAL[operator]).all() for one in others):
            return varying[0]
    return folded


def _constant(x: Any) -> Any:
    """One row of a value that is the same for all rows. Any other stays as it is."""
    if not isinstance(x, Recorded) or x.varies:
        return x
    row = x.samples[0][tuple(slice(size or 1) for size in x.shape)]
    return row if (row == x.samples[0]).all() else x


def _both_ways(operator: str, function: Callable[..., Any]) -> tuple[Any, Any]:
    call = elementwise(operator, function)
    return call, lambda right, left: call(left, right)


@attrs.frozen(eq=False)
class Recorded:
    """A value in the graph, with what NumPy makes of it on two batches of unlike length.

    Those ``samples`` tell its type and shape. A size in which they differ is None. Constants stay
    NumPy arrays, so whatever is made of constants alone is worked out at once. Unless it
    ``varies``, only its shape depends on the rows. It may be a ``base`` in another shape.
    """

    tape: Tape
    name: str
    samples: tuple[sc.Array, ...]
    varies: bool = True
    base: Recorded | None = None

    device = "cpu"
    __array_ufunc__ = None  # so that NumPy's operators give way to these

    @property
    def dtype(self) -> Any:
        return self.samples[0].dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        first, second = self.samples
        return tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def mT(self) -> Any:
        return permute_dims(self, (*range(self.ndim - 2), self.ndim - 1, self.ndim - 2))

    T = mT

    def described(self, name: str) -> onnx.ValueInfoProto:
        kind = onnx.helper.np_dtype_to_tensor_dtype(self.dtype)
        return onnx.helper.make_tensor_value_info(name, kind, [s or "rows" for s in self.shape])

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return importlib.import_module("spectracage_export._recording.namespace")

    def __bool__(self) -> NoReturn:
        raise TypeError("it looks at the rows' values, which a graph does not have yet")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("it hands the rows to NumPy, or to a function that cannot be recorded")

    __add__, __radd__ = _both_ways("Add", np.add)
    __sub__, __rsub__ = _both_ways("Sub", np.subtract)
    __mul__, __rmul__ = _both_ways("Mul", np.multiply)
    __truediv__, __rtruediv__ = _both_ways("Div", np.divide)
    __matmul__, __rmatmul__ = _both_ways("MatMul", np.matmul)
    __and__, __rand__ = _both_ways("And", np.logical_and)
    __or__, __ror__ = _both_ways("Or", np.logical_or)
    __lt__, __gt__ = _both_ways("Less", np.less)
    __le__, __ge__ = _both_ways("LessOrEqual", np.less_equal)
    __eq__ = elementwise("Equal", np.equal)
    __neg__ = elementwise("Neg", np.negative)
    __abs__ = elementwise("Abs", np.abs)
    __invert__ = elementwise("Not", np.logical_not)
    _power, __rpow__ = _both_ways("Pow", np.power)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __pow__(self, power: Any) -> Any:
        return self * self if np.isscalar(power) and power == 2 else self._power(power)

    def __getitem__(self, key: Any) -> Any:
        key = list(key) if isinstance(key, tuple) else [key]
        at = key.index(...) if ... in key else len(key)
        key[at : at + 1] = [slice(None)] * (self.ndim - sum(k not in (None, ...) for k in key))
        x, reading = self, [part for part in key if part is not None]
        for axis, part in reversed([*enumerate(reading)]):
            x = _sliced(x, axis, part) if isinstance(part, slice) else take(x, part, axis=axis)
        kept = [part for part in key if part is None or isinstance(part, slice)]
        new = tuple(axis for axis, part in enumerate(kept) if part is None)
        return expand_dims(x, axis=new) if new else x


def record(
    operator: str,
    function: Callable[..., Any],
    operands: Sequence[Any],
    *settings: Any,
    **attributes: Any,
) -> Any:
    """``function(*operands)``, as a node that also takes the integer ``settings`` as inputs."""
    tape = next((one.tape for one in operands if isinstance(one, Recorded)), None)
    if tape is None:
        return function(*operands)
    inputs = [*operands, *(np.asarray(one, np.int64) for one in settings)]
    names = [x.name if isinstance(x, Recorded) else tape.constant(np.asarray(x)) for x in inputs]
    both = (one.samples if isinstance(one, Recorded) else (one, one) for one in operands)
    with np.errstate(all="ignore"):
        samples = tuple(np.asarray(function(*given)) for given in zip(*both, strict=True))
    varies = any(one.varies for one in operands if isinstance(one, Recorded))
    return Recorded(tape, tape.node(operator, names, **attributes), samples, varies)


def reshaped(x: Any, result: Any) -> Any:
    """``result``, which has the values of ``x`` in their order, by one node at most."""
    if not isinstance(x, Recorded) or result.shape.count(None) > 1 or 0 in result.shape:
        return result
    if (base := x if x.base is None else x.base).shape == result.shape:
        return base
    shape = x.tape.constant(np.array([size or -1 for size in result.shape], np.int64))
    return attrs.evolve(result, name=x.tape.node("Reshape", [base.name, shape]), base=base)


def astype(x: Any, dtype: Any, copy: bool = True) -> Any:
    if not isinstance(x, Recorded):
        return np.asarray(x, dtype)
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return x if x.dtype == dtype else record("Cast", lambda x: x.astype(dtype), [x], to=to)


def take(x: Any, indices: Any, axis: int = 0) -> Any:
    places = astype(indices, np.int64)
    result = record("Gather", lambda x, at: np.take(x, at, axis), [x, places], axis=axis)
    if isinstance(places, Recorded):  # Gather takes places of any shape
        return result if places.base is None else reshaped(take(x, places.base, axis), result)
    return reshaped(x, result) if x.shape[axis] == places.size == 1 else result


def expand_dims(x: Any, axis: int | tuple[int, ...] = 0) -> Any:
    result = record("Unsqueeze", lambda x: np.expand_dims(x, axis), [x], np.atleast_1d(axis))
    return reshaped(x, result)


def permute_dims(x: Any, axes: tuple[int, ...]) -> Any:
    result = record("Transpose", lambda x: x.transpose(axes), [x], perm=axes)
    moved = [axis for axis in axes if x.shape[axis] != 1]
    return reshaped(x, result) if moved == sorted(moved) else result


def _sliced(x: Any, axis: int, part: slice) -> Any:
    size, step = x.shape[axis], part.step or 1
    if part == slice(None) or (size and part.indices(size) == (0, size, 1)):
        return x
    first, last = (0, _FAR) if step > 0 else (_FAR, -_FAR)
    start = first if part.start is None else part.start
    stop = last if part.stop is None else part.stop
    key = (*[slice(None)] * axis, part)
    return record("Slice", lambda x: x[key], [x], [start], [stop], [axis], [step])
