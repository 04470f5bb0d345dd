"""Counts what one call of a function does, by the kinds of instruction that a card has."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Final

from gpasim.native.spirv import opcodes
from gpasim.native.spirv.declarations import Declarations, Type
from gpasim.native.spirv.flow import blocks_run
from gpasim.native.spirv.function import Function
from gpasim.native.spirv.module import Words
from gpasim.native.spirv.opcodes import Model, Op, Storage

_WIDEST_ACCESS: Final = 16  # bytes
_WIDEST_SCALAR_LOAD: Final = 64
_TEXEL_BYTES: Final = 4
_INTERPOLATION: Final = 2  # vector instructions for each component of a pixel's input
_BRANCH: Final = 2  # scalar instructions: to mask lanes, and to jump
_MEMORY: Final = (Storage.STORAGE_BUFFER, Storage.PHYSICAL_STORAGE_BUFFER)


class FunctionCost:
    """What a function does by itself, and whom it calls how often."""

    def __init__(self, declared: Declarations, function: int, model: Model) -> None:
        self.counts: dict[str, float] = defaultdict(float)
        """By the fields of `Shader`, and also "bytes" moved and "volume" samples."""
        self.calls: dict[int, float] = defaultdict(float)
        self.variables: set[int] = set()
        """The global ones that it uses."""
        self._declared = declared
        self._model = model
        self._function = Function(declared, function)
        self._roots: dict[int, int] = {}
        """The variable that each pointer points into."""
        for op, words in self._function.body:
            if op in opcodes.ACCESS_CHAINS:
                self._roots[words[1]] = self._roots.get(words[2], words[2])
        for block, often in blocks_run(self._function):
            for op, words in block:
                self._count(op, words, often)

    def _count(self, op: int, words: Words, often: float) -> None:
        counts = self.counts
        if op == Op.LOAD:
            self._access(words[2], "loads", often)
        elif op == Op.STORE:
            self._access(words[0], "stores", often)
        elif op in opcodes.ARITHMETIC or op == Op.EXT_INST:
            counts["valu"] += often * self._operations(op, words)
        elif op in (Op.BRANCH_CONDITIONAL, Op.SWITCH):
            counts["salu"] += often * _BRANCH
        elif op == Op.FUNCTION_CALL:
            self.calls[words[2]] += often
            self.variables.update(filter(self._is_global, words[3:]))
        elif op in opcodes.SAMPLES:
            counts["samples"] += often
            counts["volume"] += often * self._function.type_of(words[2]).is_volume
            counts["bytes"] += often * _TEXEL_BYTES
        elif op in opcodes.IMAGE_READS or op == Op.IMAGE_WRITE:
            counts["stores" if op == Op.IMAGE_WRITE else "loads"] += often
            counts["bytes"] += often * _TEXEL_BYTES
        elif op in opcodes.ATOMICS:
            self._access(words[0] if op == Op.ATOMIC_STORE else words[2], "atomics", often)
        elif op == Op.COPY_MEMORY:
            self._access(words[0], "stores", often)
            self._access(words[1], "loads", often)
        elif op == Op.CONTROL_BARRIER:
            counts["barriers"] += often
        elif op in opcodes.RAYS:
            counts["rays"] += often

    def _operations(self, op: int, words: Words) -> int:
        """Return one for each component of the result, or for each multiply-add of a product."""
        scalars = self._declared.types[words[0]].scalars
        if op in (Op.DOT, Op.VECTOR_TIMES_MATRIX, Op.MATRIX_TIMES_VECTOR, Op.MATRIX_TIMES_MATRIX):
            return scalars * self._function.type_of(words[2]).parts
        if op == Op.EXT_INST:
            if self._declared.module.imports[words[2]].startswith("NonSemantic."):
                return 0
            return max([scalars, *(self._function.type_of(each).scalars for each in words[4:5])])
        return scalars

    def _access(self, pointer: int, kind: str, often: float) -> None:
        counts, root = self.counts, self._roots.get(pointer, pointer)
        storage = self._function.type_of(pointer).storage
        value = self._pointee(pointer)
        if self._is_global(root):
            self.variables.add(root)
        pieces = math.ceil(value.size / _WIDEST_ACCESS)
        if storage == Storage.WORKGROUP:
            counts["lds"] += often * pieces
        elif storage in _MEMORY or kind == "atomics" or self._pointee(root).is_storage_block:
            counts[kind] += often * pieces
            counts["bytes"] += often * value.size
        elif storage in (Storage.UNIFORM, Storage.PUSH_CONSTANT):
            counts["scalar_loads"] += often * math.ceil(value.size / _WIDEST_SCALAR_LOAD)
        elif storage == Storage.OUTPUT and kind == "stores":
            counts["valu"] += often * value.scalars
        elif storage == Storage.INPUT and self._model is Model.FRAGMENT:
            counts["valu"] += often * value.scalars * _INTERPOLATION

    def _pointee(self, pointer: int) -> Type:
        return self._declared.types.get(self._function.type_of(pointer).pointee) or Type(
            Op.TYPE_VOID
        )

    def _is_global(self, value: int) -> bool:
        kind = self._declared.type_of.get(value)
        return kind is not None and kind.op == Op.TYPE_POINTER
