"""Recording a cage's own scoring code as an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import onnx
import spectracage as sc
from spectracage.engine import Rows, judge, taken_apart
from spectracage_conformity import Rule, conformity, limits_of
from spectracage_preprocess import staged

from spectracage_export._obstacles import onnx_graph_of
from spectracage_export._recording import namespace as xp
from spectracage_export._recording.array import Recorded
from spectracage_export._recording.tape import Tape

#: What the output ``code`` stands for. A row gets the first that applies to it.
CODES = (
    "accepted",
    "missing-values",
    "absurd-values",
    "failed",
    "out-of-bounds",
    "faulty-or-foreign",
    "high-risk",
)
#: The details that become outputs. They come from the first indicator that has the first of each.
_DETAILS = (("lower", "upper"), ("fallback", "fallback_error"))


def record(cage: sc.Cage) -> onnx.ModelProto:
    """The graph, from an input ``X`` of any number of rows."""
    tape, row = Tape(), cage.background[:1]
    given = Recorded(tape, "X", (row.repeat(2, axis=0), row.repeat(3, axis=0)))
    outputs = _outputs(cage, given).items()
    return tape.finish(
        given.described("X"), [(one.name, one.described(key)) for key, one in outputs]
    )


def _outputs(cage: sc.Cage, given: Any) -> dict[str, Any]:
    schema, rule = cage.parts.schema, cage.rule
    within = (given >= schema.lowest) & (given <= schema.highest)
    usable = xp.all(within, axis=1)
    X: Any = xp.where(usable[:, None], given, cage.background[0])

    guarded = attrs.evolve(cage.parts.guarded, model=_with_graph_merged(cage.model))
    fitted = cage.parts.scorer.indicators.items()  # a graph names no training rows
    indicators = {
        label: one.with_state(one.described.shareable(one.state)) for label, one in fitted
    }
    scorer = attrs.evolve(cage.parts.scorer, guarded=guarded, indicators=indicators)
    readings = scorer.score(Rows(guarded, X, projections=scorer.projections))
    found: Any = judge(rule, readings, cage.held_out_error)
    prediction: Any = readings.prediction
    judged = usable & xp.all(xp.isfinite(prediction), axis=1)
    accepted, risk = found.accepted & judged, xp.where(judged, found.risk, np.inf)

    values = {"prediction": prediction, "expected_error": found.expected_error}
    for keys in _DETAILS:
        details: Mapping[str, Any] = next((d for d in found.details.values() if keys[0] in d), {})
        values |= {key: details[key] for key in keys if key in details}
    outputs = {key: xp.where(judged[:, None], one, np.nan) for key, one in values.items()}
    causes = (
        accepted,
        xp.any(xp.isnan(given), axis=1),
        ~usable,
        ~judged | xp.any(xp.isnan(found.scaled), axis=1),
        risk == np.inf,
        found.novelty >= (-np.inf if cage.gate.screens else 1),
    )
    outputs |= {"risk": risk, "accepted": accepted, "code": _first_true(causes)}
    if limits_of(cage) is not None:
        numbers = outputs["prediction"], outputs["expected_error"], accepted
        outputs["probability"], outputs["decision"] = conformity(Rule.of(cage), *numbers)
    return outputs


def _first_true(conditions: tuple[Any, ...]) -> Any:
    """For each row, the position of the first that holds, or else their number."""
    code: Any = len(conditions)
    for position, holds in reversed([*enumerate(conditions)]):
        code = xp.where(holds, position, code)
    return code


def _with_graph_merged(model: sc.Model) -> sc.Model:
    before, bare, after = taken_apart(model)
    state = onnx_graph_of(bare)
    if state is None:
        return model
    graph = onnx.load_from_string(state["graph"].tobytes())
    return staged(before, _Merged(bare, graph, state["output"]), after)


@attrs.frozen(eq=False)
class _Merged:
    """A guarded ONNX model, whose nodes are copied into the graph that is being recorded."""

    model: sc.Model
    graph: onnx.ModelProto
    output: Any

    capabilities = frozenset({"portable"})

    def predict(self, X: Any) -> Any:
        weights = {tensor.name for tensor in self.graph.graph.initializer}
        (takes,) = (one for one in self.graph.graph.input if one.name not in weights)
        kind = takes.type.tensor_type
        if kind.shape.dim and kind.shape.dim[0].dim_value:
            raise sc.ModelError(
                "The guarded ONNX model takes a fixed number of rows. Save it with a dynamic first "
                "axis, and fit the cage again."
            )
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        shape = [size.dim_value or X.shape[1] for size in kind.shape.dim[1:]] or [X.shape[1]]
        rows = xp.reshape(xp.astype(X, dtype), (-1, *shape))
        prefix, node = X.tape.merge(self.graph, {takes.name: rows.name}), X.tape.node
        table = X.tape.constant(np.array([0, -1]))  # as many rows, and all else as columns
        names = [self.output] if isinstance(self.output, str) else self.output
        joined = node("Concat", [node("Reshape", [prefix + name, table]) for name in names], axis=1)
        samples = tuple(np.asarray(self.model.predict(some), float) for some in X.samples)
        return Recorded(X.tape, node("Cast", [joined], to=onnx.TensorProto.DOUBLE), samples)
