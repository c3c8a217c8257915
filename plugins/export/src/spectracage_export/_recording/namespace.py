"""The functions of the array API standard, recorded in double precision.

Any other name is NumPy's. That serves types and constants, and refuses a recorded array.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from spectracage_export._recording.array import (
    Recorded,
    broadcasting,
    elementwise,
    record,
    reshaped,
)
from spectracage_export._recording.array import astype as astype
from spectracage_export._recording.array import expand_dims as expand_dims
from spectracage_export._recording.array import permute_dims as permute_dims
from spectracage_export._recording.array import take as take

Axes = int | tuple[int, ...] | None

exp, log = elementwise("Exp", np.exp), elementwise("Log", np.log)
sqrt, tanh = elementwise("Sqrt", np.sqrt), elementwise("Tanh", np.tanh)
sign, abs = elementwise("Sign", np.sign), elementwise("Abs", np.abs)
round, floor = elementwise("Round", np.round), elementwise("Floor", np.floor)
isnan, isinf = elementwise("IsNaN", np.isnan), elementwise("IsInf", np.isinf)
maximum, minimum = elementwise("Max", np.maximum), elementwise("Min", np.minimum)
logical_and, logical_or, logical_not = operator.and_, operator.or_, operator.invert
matmul, pow = operator.matmul, operator.pow


def __getattr__(name: str) -> Any:
    return getattr(np, name)


def asarray(x: Any, dtype: Any = None, device: object = None, copy: object = None) -> Any:
    if isinstance(x, Recorded):
        return astype(x, x.dtype if dtype is None else dtype)
    return np.asarray(x, dtype)


def full_like(x: Any, fill_value: float, dtype: Any = None) -> Any:
    zeros = astype(x < x, x.dtype if dtype is None else dtype)
    zeros = attrs.evolve(zeros, varies=False) if isinstance(zeros, Recorded) else zeros
    return zeros + fill_value if fill_value else zeros


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


def ones_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


def square(x: Any) -> Any:
    return x * x


def reciprocal(x: Any) -> Any:
    return 1.0 / x


def log10(x: Any) -> Any:
    return log(x) / np.log(10)


def log1p(x: Any) -> Any:
    return log(1 + x)


def sinh(x: Any) -> Any:
    return (exp(x) - exp(-x)) / 2


def asinh(x: Any) -> Any:
    return sign(x) * log(abs(x) + sqrt(x * x + 1))


def hypot(x: Any, y: Any) -> Any:
    return sqrt(x * x + y * y)


def copysign(size: Any, of: Any) -> Any:
    return where(of < 0, -abs(size), abs(size))


def isfinite(x: Any) -> Any:
    return abs(x) < np.inf


def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def where(condition: Any, x: Any, y: Any) -> Any:
    dtype = np.result_type(*(getattr(one, "dtype", one) for one in (x, y)))
    if dtype.kind == "b":  # which onnxruntime's Where does not take
        return (condition & x) | (~condition & y)
    result = broadcasting("Where", np.where, [condition, astype(x, dtype), astype(y, dtype)])
    if isinstance(condition, Recorded) and len(usual := np.unique(condition.samples[0])) == 1:
        needed, common = (~condition, x) if usual[0] else (condition, y)
        if isinstance(common, Recorded) and (common.shape, common.dtype) == (result.shape, dtype):
            result.tape.seldom(result.described(result.name), any(needed).name, common.name)
    return result


def reshape(x: Any, shape: tuple[int, ...]) -> Any:
    return reshaped(x, record("Reshape", lambda x: np.reshape(x, shape), [x], shape))


def squeeze(x: Any, axis: int) -> Any:
    return reshaped(x, record("Squeeze", lambda x: np.squeeze(x, axis), [x], [axis]))


def concat(arrays: Sequence[Any], axis: int = 0) -> Any:
    dtype = np.result_type(*(one.dtype for one in arrays))
    parts = [astype(one, dtype) for one in arrays]
    if len(parts) == 1:
        return parts[0]
    return record("Concat", lambda *parts: np.concatenate(parts, axis), parts, axis=axis)


def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return concat([expand_dims(one, axis) for one in arrays], axis)


def take_along_axis(x: Any, indices: Any, axis: int = -1) -> Any:
    operands = [x, astype(indices, np.int64)]
    return record(
        "GatherElements", lambda x, at: np.take_along_axis(x, at, axis), operands, axis=axis
    )


def cumulative_sum(x: Any, axis: int) -> Any:
    return record("CumSum", lambda x: np.cumsum(x, axis), [x], axis)


def sort(x: Any, axis: int = -1) -> Any:
    return record("TopK", lambda x: np.sort(x, axis), [x], [x.shape[axis]], axis=axis, largest=0)


def argsort(x: Any, axis: int = -1) -> Any:
    places = tuple(np.argsort(sample, axis, stable=True) for sample in x.samples)
    return attrs.evolve(x, name=f"{sort(x, axis).name}-places", samples=places, base=None)


def _reduction(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
        axes = np.arange(x.ndim) if axis is None else np.atleast_1d(axis)

        def reduce(x: Any) -> Any:
            return function(x, axis=axis, keepdims=keepdims)

        if name.startswith("Arg"):
            return record(name, reduce, [x], axis=axis, keepdims=int(keepdims))
        result = record(name, reduce, [x], axes, keepdims=int(keepdims))
        return reshaped(x, result) if {x.shape[one] for one in axes} == {1} else result

    return call


def _keeping_nan(reduce: Callable[..., Any]) -> Callable[..., Any]:
    """onnxruntime may pass over a NaN, and a row that cannot be judged must stay so."""

    def call(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
        found = reduce(x, axis, keepdims)
        if x.dtype.kind != "f" or found.samples[0].size == x.samples[0].size:
            return found
        return where(isnan(sum(abs(x), axis, keepdims)), np.nan, found)

    return call


sum, mean = _reduction("ReduceSum", np.sum), _reduction("ReduceMean", np.mean)
argmax, argmin = _reduction("ArgMax", np.argmax), _reduction("ArgMin", np.argmin)
max = _keeping_nan(_reduction("ReduceMax", np.max))
min = _keeping_nan(_reduction("ReduceMin", np.min))


def any(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return astype(max(astype(x, np.int32), axis, keepdims), bool)


def all(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return astype(min(astype(x, np.int32), axis, keepdims), bool)


def var(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return mean(square(x - mean(x, axis, keepdims=True)), axis, keepdims)


def std(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return sqrt(var(x, axis, keepdims))


def vecdot(x: Any, y: Any, axis: int = -1) -> Any:
    return sum(x * y, axis)
