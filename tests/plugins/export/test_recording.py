"""Each recorded function gives what NumPy gives, on a number of rows that it was not shown."""

import numpy as np
import onnx
import onnxruntime
import pytest
from spectracage.numerics import namespace
from spectracage_export._recording.array import Recorded
from spectracage_export._recording.tape import Tape

WEIGHTS = np.arange(8.0).reshape(4, 2)
CASES = {
    "arithmetic": lambda xp, x: (2 - x) * x / 3 + (-x) ** 2 + 2**x - abs(x) ** 0.3,
    "numpy first": lambda xp, x: (WEIGHTS[:, 0] - x) @ WEIGHTS,
    "logic": lambda xp, x: xp.where((x > 0) & ~(x >= 1) | (x != x), x < 0.5, x <= -1),
    "slices": lambda xp, x: x[:, None, ::-1][..., 1:3] + x[:, -1][:, None, None],
    "transposes": lambda xp, x: xp.stack([x, 2 * x], axis=1).mT,
    "smooth": lambda xp, x: xp.asinh(x) + xp.sinh(x) + xp.log10(xp.hypot(x, 2 * x)),
    "signs": lambda xp, x: xp.copysign(xp.clip(x, -0.5, 0.7), -x) + xp.round(3 * x),
    "extremes": lambda xp, x: xp.max(x, axis=1) - xp.min(xp.maximum(x, 0.0), axis=1),
    "moments": lambda xp, x: xp.std(x, axis=1, keepdims=True) + xp.vecdot(x, x)[:, None],
    "quantifiers": lambda xp, x: xp.all(xp.isfinite(x), axis=1) & xp.any(x > 1, axis=1),
    "made alike": lambda xp, x: xp.full_like(x, 3.0) + xp.zeros_like(x) - xp.ones_like(x),
    "sums so far": lambda xp, x: xp.cumulative_sum(xp.take(x, np.array([3, 0]), axis=1), axis=1),
    "places": lambda xp, x: xp.take_along_axis(x, xp.argsort(xp.where(x < 9, x, 9.0)), axis=1),
    "constants": lambda xp, x: (x * xp.ones_like(x) - xp.zeros_like(x)) / xp.exp(xp.ones_like(x)),
    "zero first": lambda xp, x: (xp.zeros_like(x) - x) + xp.ones_like(x) / x,
    "spread": lambda xp, x: x[:, :1] + xp.zeros_like(x),
    "one column": lambda xp, x: xp.max(x[:, 2:3], axis=1)[:, None, None].mT[:, 0, :],
    "flat places": lambda xp, x: xp.reshape(
        xp.take(WEIGHTS, xp.reshape(xp.astype(x > 0, xp.int64), (-1,)), axis=0), (-1, 4, 2)
    ),
    "counts": lambda xp, x: xp.argmax(xp.astype(x > 0, xp.float32), axis=1) / 2,
}


def recorded(function, X):
    """The result as it was recorded on the first rows, and its graph."""
    given = Recorded(tape := Tape(), "X", (X[:2], X[:3]))
    result = function(namespace(given), given)
    return result, tape.finish(given.described("X"), [(result.name, result.described("result"))])


def run(model, X):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": X})[0]


@pytest.mark.parametrize("name", CASES)
def test_a_recorded_function_is_numpys(name):
    X = np.random.default_rng(0).normal(size=(50, 4))
    X[7, 2] = np.nan
    (result, model), expected = recorded(CASES[name], X), CASES[name](np, X)
    found = run(model, X)
    assert (found.dtype, result.shape) == (expected.dtype, (None, *expected.shape[1:]))
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


def test_a_node_may_leave_out_its_first_output():
    tape = Tape()
    given = Recorded(tape, "X", (np.ones((2, 1, 4), "f"), np.ones((3, 1, 4), "f")))
    weights = [onnx.numpy_helper.from_array(np.ones((1, 2, n), "f"), f"W{n}") for n in (4, 2)]
    node = onnx.helper.make_node("RNN", ["x", "W4", "W2"], ["", "last"], hidden_size=2)
    last = onnx.helper.make_tensor_value_info("last", onnx.TensorProto.FLOAT, [1, 1, 2])
    graph = onnx.helper.make_graph([node], "inner", [given.described("x")], [last], weights)
    inner = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=8
    )
    model = tape.finish(given.described("X"), [(tape.merge(inner, {"x": "X"}) + "last", last)])
    np.testing.assert_allclose(run(model, np.ones((1, 1, 4), "f")), [[[np.tanh(4)] * 2]], rtol=1e-5)


@pytest.mark.parametrize("usually", [False, True])
def test_long_work_for_rare_rows_becomes_a_branch(usually):
    def function(xp, x):
        shared = far = xp.tanh(x)
        for _ in range(20):
            far = xp.tanh(2 * far)
        chosen = xp.where(x < 9, shared, far) if usually else xp.where(x > 9, far, shared)
        return chosen + shared

    X = np.random.default_rng(0).normal(size=(6, 4))
    X[5, 1] = 10
    model = recorded(function, X)[1]
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node].count("Tanh") == 1
    for rows in (X, X[:5], X[5:], X[:0]):
        np.testing.assert_allclose(run(model, rows), function(np, rows), rtol=1e-9)
