"""The nodes of a graph while it is recorded."""

from collections.abc import Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import onnx
import spectracage as sc
from onnx import helper

_OPSET = 18
_WORTH_SKIPPING = 16  # nodes, which take longer than a branch does


class _Choice(NamedTuple):
    result: onnx.ValueInfoProto
    needed: str
    usual: str


class Tape:
    """Values go by name. What was recorded once is not recorded again."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._merged: list[onnx.ModelProto] = []
        self._choices: dict[str, _Choice] = {}

    def constant(self, values: sc.Array) -> str:
        key = values.dtype, values.shape, values.tobytes()
        if key not in self._names:
            self._constants.append(onnx.numpy_helper.from_array(values, self._name(key)))
        return self._names[key]

    def node(self, operator: str, inputs: Sequence[str], **attributes: Any) -> str:
        """The name of the node's first output."""
        key = operator, *inputs, repr(attributes)
        if key not in self._names:
            name = self._name(key)
            outputs = [name, f"{name}-places"] if operator == "TopK" else [name]
            self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return self._names[key]

    def seldom(self, result: onnx.ValueInfoProto, needed: str, usual: str) -> None:
        """Say that a value equals ``usual`` unless the scalar ``needed`` is true, as is rare."""
        self._choices[result.name] = _Choice(result, needed, usual)

    def merge(self, model: onnx.ModelProto, inputs: Mapping[str, str]) -> str:
        """Copy a model in, with our values at its inputs. Returns the prefix of all its names."""
        prefix = f"model{len(self._merged)}/"
        if _opsets(model).get("", _OPSET) < _OPSET:
            model = onnx.version_converter.convert_version(model, _OPSET)
        self._merged.append(model := onnx.compose.add_prefix(model, prefix))
        self._nodes += [helper.make_node("Identity", [a], [prefix + b]) for b, a in inputs.items()]
        self._nodes += model.graph.node
        self._constants += model.graph.initializer
        return prefix

    def finish(
        self, given: onnx.ValueInfoProto, outputs: Sequence[tuple[str, onnx.ValueInfoProto]]
    ) -> onnx.ModelProto:
        """The model, without what no output needs. Each comes with its recorded name."""
        ends = [helper.make_node("Identity", [name], [end.name]) for name, end in outputs]
        wanted = [end.name for _, end in outputs]
        makers = {name: node for node in (*self._nodes, *ends) for name in node.output if name}
        wanted += [name for name in makers if name.startswith("model")]
        for name, choice in reversed(self._choices.items()):
            _skip_if_worthwhile(makers, wanted, name, choice)
        nodes = _needed(makers, wanted)
        read = {name for node in nodes for name in _inputs(node)}
        constants = [c for c in self._constants if c.name in read or c.name.startswith("model")]
        graph = helper.make_graph(nodes, "cage", [given], [end for _, end in outputs], constants)
        first = self._merged[:1]  # any others are copies of it
        versions = {"": _OPSET} | (_opsets(first[0]) if first else {})
        opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
        functions = [function for model in self._merged for function in model.functions]
        version = max([8, *(model.ir_version for model in first)])
        return helper.make_model(
            graph, opset_imports=opsets, functions=functions, ir_version=version
        )

    def _name(self, key: Hashable) -> str:
        return self._names.setdefault(key, f"v{len(self._names)}")


def _skip_if_worthwhile(
    makers: dict[str, onnx.NodeProto], wanted: Sequence[str], name: str, choice: _Choice
) -> None:
    """Move the nodes that only a rare choice needs into a branch, which ordinary rows skip."""
    stub = helper.make_node("If", [choice.needed, choice.usual], [name])
    anyway = {id(node) for node in _needed(makers | {name: stub}, wanted)}
    own = [node for node in _needed(makers, [name]) if id(node) not in anyway]
    if id(stub) not in anyway or len(own) < _WORTH_SKIPPING:
        return

    def branch(label: str, nodes: list[onnx.NodeProto]) -> onnx.GraphProto:
        graph = helper.make_graph(nodes, label, [], [choice.result])
        graph.node[-1].output[0] = graph.output[0].name = f"{name}-{label}"
        return graph

    usual = branch("usual", [helper.make_node("Identity", [choice.usual], [name])])
    makers[name] = helper.make_node(
        "If", [choice.needed], [name], then_branch=branch("rare", own), else_branch=usual
    )


def _needed(makers: Mapping[str, onnx.NodeProto], wanted: Sequence[str]) -> list[onnx.NodeProto]:
    """The nodes that these values come from, in an order in which they can run."""
    sources: dict[int, list[int]] = {}
    nodes, pending = {id(node): node for node in makers.values()}, [*wanted]
    while pending:
        if (node := makers.get(pending.pop())) and id(node) not in sources:
            pending += (inputs := [name for name in _inputs(node) if name in makers])
            sources[id(node)] = [id(makers[name]) for name in inputs]
    return [nodes[key] for key in TopologicalSorter(sources).static_order()]


def _inputs(node: onnx.NodeProto) -> list[str]:
    """With those that its branches read from outside."""
    inner = [one for attribute in node.attribute for one in attribute.g.node]
    made = {name for one in inner for name in one.output}
    return [*node.input, *(name for one in inner for name in _inputs(one) if name not in made)]


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    return {one.domain: one.version for one in model.opset_import}
