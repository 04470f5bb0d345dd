"""Tells where a shader may use less than all that is bound, which validation takes it to use."""

from __future__ import annotations

import enum
from collections import defaultdict
from typing import Final

from gpasim.native.spirv.module import Module, SpirvError, Words
from gpasim.native.spirv.opcodes import (
    ACCESS_CHAINS,
    ATOMICS,
    TYPES,
    Decoration,
    Op,
    Storage,
)

_FUNCTION_PARAMETER, _RETURN_VALUE = 55, 254
_POSITIONS: Final = frozenset([15, *range(24, 30)])
"""The built-ins that say where in a draw or a dispatch an invocation is."""
_BUFFERS: Final = (Storage.UNIFORM, Storage.STORAGE_BUFFER)
_DESCRIPTORS: Final = (*_BUFFERS, Storage.UNIFORM_CONSTANT)
_GIVEN: Final = (*_DESCRIPTORS, Storage.PUSH_CONSTANT, Storage.INPUT)


class Use(enum.Flag):
    """Ways to use descriptors that validation cannot follow."""

    DESCRIPTOR_ARRAYS = enum.auto()
    CHOSEN_UNIFORMS = enum.auto()
    """An index comes from data, such as a push constant, and not from the invocation's position."""
    CHOSEN_STORAGE = enum.auto()
    ATOMICS = enum.auto()


def uses_of(code: bytes) -> Use:
    """Return those of a SPIR-V module. One that cannot be read may have any."""
    try:
        return _Reader(Module(code)).uses()
    except (SpirvError, LookupError):
        return ~Use(0)


class _Reader:
    """Follows data from id to id, whatever the order of the instructions."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._types = {words[0]: (op, words) for op, words in module.declarations if op in TYPES}
        self._uses = Use(0)
        self._flows: defaultdict[int, list[int]] = defaultdict(list)
        self._data: list[int] = []
        self._variables: dict[int, int] = {}
        """For each pointer, the variable into which it points."""
        self._buffers: dict[int, Use] = {}
        self._indices: list[tuple[int, Use]] = []

    def uses(self) -> Use:
        for op, words in self._module.declarations:
            self._declare(op, words)
        for function, body in self._module.functions.items():
            for op, words in body:
                self._follow(function, op, words)
        reached = set(self._data)
        while self._data:
            fresh = [each for each in self._flows[self._data.pop()] if each not in reached]
            reached.update(fresh)
            self._data += fresh
        for index, use in self._indices:
            if index in reached:
                self._uses |= use
        return self._uses

    def _declare(self, op: int, words: Words) -> None:
        decorations = self._module.decorations
        if op in (Op.SPEC_CONSTANT, Op.SPEC_CONSTANT_OP):
            self._data.append(words[1])
        if op != Op.VARIABLE:
            return
        pointer, variable, storage = words[:3]
        self._variables[variable] = variable
        built_in = decorations.get((variable, Decoration.BUILT_IN), [None])[0]
        if storage in _GIVEN and built_in not in _POSITIONS:
            self._data.append(variable)
        pointee = self._types[pointer][1][2]
        if storage in _DESCRIPTORS and self._is_array(pointee):
            self._uses |= Use.DESCRIPTOR_ARRAYS
        if storage in _BUFFERS:
            is_uniform = (
                storage == Storage.UNIFORM and (pointee, Decoration.BUFFER_BLOCK) not in decorations
            )
            self._buffers[variable] = Use.CHOSEN_UNIFORMS if is_uniform else Use.CHOSEN_STORAGE

    def _is_array(self, kind: int) -> bool:
        return self._types[kind][0] in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)

    def _follow(self, function: int, op: int, words: Words) -> None:
        flows, variables = self._flows, self._variables
        if op in ATOMICS:
            self._uses |= Use.ATOMICS
        if op in (Op.STORE, Op.COPY_MEMORY):
            flows[words[1]].append(variables.get(words[0], words[0]))
        elif op == _RETURN_VALUE:
            flows[words[0]].append(function)
        elif op == Op.IMAGE_WRITE:
            self._indices.append((words[1], Use.CHOSEN_STORAGE))
        elif op == Op.VARIABLE:
            variables[words[1]] = words[1]
        elif len(words) > 2 and words[0] in self._types:
            for operand in words[2:]:
                flows[operand].append(words[1])
        if op in ACCESS_CHAINS:
            variable = variables[words[1]] = variables.get(words[2], words[2])
            if variable in self._buffers:
                self._indices += [(index, self._buffers[variable]) for index in words[3:]]
        elif op == Op.FUNCTION_CALL:
            self._pass(words[2], words[3:])

    def _pass(self, function: int, arguments: Words) -> None:
        body = self._module.functions[function]
        parameters = [words[1] for op, words in body if op == _FUNCTION_PARAMETER]
        for argument, parameter in zip(arguments, parameters, strict=False):
            self._flows[argument].append(parameter)
            if (variable := self._variables.get(argument)) is not None:
                self._flows[parameter].append(variable)
                self._uses |= self._buffers.get(variable, Use(0))
