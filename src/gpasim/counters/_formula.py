"""Compiles a formula into nested functions.

The notation is a subset of Python's expressions, so `ast` reads it; nothing is ever executed as
Python. There are two back ends, because numpy's cost for each call, which is nothing over a
thousand samples, would be most of the cost of one.
"""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

OneSample = Callable[[Sequence[float], float], float]
"""Takes a value for each input, and the timestamp frequency."""

ManySamples = Callable[[NDArray[np.float64], float], Any]
"""Takes a row for each input, and the timestamp frequency. Gives rows or a plain number."""

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


class Node(NamedTuple):
    """A step of a formula, which yields `width` values: one, or one for each instance."""

    kind: str
    width: int = 1
    args: tuple[Node, ...] = ()
    number: float = 0.0
    first_input: int = 0


def readable(text: str) -> str:
    """Return a formula without the brackets that it does not need."""
    return ast.unparse(ast.parse(text, mode="eval"))


def parse(text: str, inputs: Mapping[str, range], figures: Mapping[str, float]) -> Node:
    """Return the tree of a formula, given where its events lie among the counter's inputs."""

    def build(node: ast.expr) -> Node:
        match node:
            case ast.Constant(int() | float() as number):
                return Node("number", number=float(number))
            case ast.Name("timestamp_hz"):
                return Node("timestamp_hz")
            case ast.Name(name) if name in figures:
                return Node("number", number=float(figures[name]))
            case ast.Attribute():
                rows = inputs[text[node.col_offset : node.end_col_offset]]
                return Node("input", len(rows), first_input=rows.start)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return by_instance(_OPERATORS[type(op)], left, right)
            case ast.IfExp(ast.UnaryOp(ast.Not(), test), body, orelse):
                return by_instance("if", test, orelse, body)
            case ast.IfExp(test, body, orelse):
                return by_instance("if", test, body, orelse)
            case ast.Call(ast.Name("sum" | "max" | "min" as kind), [_, *_] as args, []):
                return Node(kind, 1, tuple(map(build, args)))
        raise ValueError(f"A formula cannot contain {ast.unparse(node)!r}.")

    def by_instance(kind: str, *operands: ast.expr) -> Node:
        args = tuple(map(build, operands))
        width = max(arg.width for arg in args)
        if any(arg.width not in (1, width) for arg in args):
            raise ValueError(f"{text!r} joins events with different numbers of instances.")
        return Node(kind, width, args)

    tree = build(ast.parse(text, mode="eval").body)
    if tree.width != 1:
        raise ValueError(f"{text!r} has a value for each instance. Reduce it with sum or max.")
    return tree


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_FLOAT_REDUCTIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": sum,
    "max": max,
    "min": min,
}
_ARRAY_REDUCTIONS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def for_one_sample(node: Node, instance: int = 0) -> OneSample:
    """Return a function over plain floats that gives the node's value on one instance."""
    if node.kind == "number":
        number = node.number
        return lambda values, hz: number
    if node.kind == "timestamp_hz":
        return lambda values, hz: hz
    if node.kind == "input":
        index = node.first_input + (instance if node.width > 1 else 0)
        return lambda values, hz: values[index]
    if node.kind in _FLOAT_REDUCTIONS:
        return _float_reduction(node)
    a, b, *rest = (for_one_sample(arg, instance) for arg in node.args)
    if node.kind == "if":
        otherwise = rest[0]
        return lambda values, hz: b(values, hz) if a(values, hz) else otherwise(values, hz)
    if node.kind == "/":
        return lambda values, hz: a(values, hz) / by if (by := b(values, hz)) else 0.0
    apply = _ARITHMETIC[node.kind]
    return lambda values, hz: apply(a(values, hz), b(values, hz))


def _float_reduction(node: Node) -> OneSample:
    reduce = _FLOAT_REDUCTIONS[node.kind]

    def over_inputs(arg: Node) -> OneSample:
        rows = slice(arg.first_input, arg.first_input + arg.width)
        return lambda values, hz: reduce(values[rows])

    parts: list[OneSample] = []
    for arg in node.args:
        if arg.kind == "input":
            parts.append(over_inputs(arg))
        else:
            parts += [for_one_sample(arg, instance) for instance in range(arg.width)]
    if len(parts) == 1:
        return parts[0]
    return lambda values, hz: reduce([part(values, hz) for part in parts])


def for_many_samples(node: Node) -> ManySamples:
    """Return a function over arrays that gives a row for each of the node's values."""
    if node.kind in ("number", "timestamp_hz"):
        constant = for_one_sample(node)
        return lambda rows, hz: constant((), hz)
    if node.kind == "input":
        own = slice(node.first_input, node.first_input + node.width)
        return lambda rows, hz: rows[own]
    if node.kind in _ARRAY_REDUCTIONS:
        join = _ARRAY_REDUCTIONS[node.kind]
        parts = [_array_reduction(join, arg) for arg in node.args]
        return lambda rows, hz: functools.reduce(join, [part(rows, hz) for part in parts])
    a, b, *rest = map(for_many_samples, node.args)
    if node.kind == "if":
        otherwise = rest[0]
        return lambda rows, hz: np.where(a(rows, hz), b(rows, hz), otherwise(rows, hz))
    apply = _divide_arrays if node.kind == "/" else _ARITHMETIC[node.kind]
    return lambda rows, hz: apply(a(rows, hz), b(rows, hz))


def _array_reduction(join: np.ufunc, node: Node) -> ManySamples:
    whole = for_many_samples(node)
    if node.width == 1:
        return whole
    return lambda rows, hz: join.reduce(whole(rows, hz), axis=0, keepdims=True)


def _divide_arrays(dividend: Any, divisor: Any) -> Any:
    quotient = np.zeros(np.broadcast(dividend, divisor).shape)
    return np.divide(dividend, divisor, out=quotient, where=divisor != 0)
