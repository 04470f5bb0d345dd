"""The numbers of the SPIR-V specification that the reader needs."""

from __future__ import annotations

import enum
from typing import Final


class Op(enum.IntEnum):
    """Instructions that are told apart one by one."""

    EXT_INST_IMPORT = 11
    EXT_INST = 12
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_IMAGE = 25
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    TYPE_FORWARD_POINTER = 39
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    CONSTANT_NULL = 46
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    COPY_MEMORY = 63
    DECORATE = 71
    COMPOSITE_EXTRACT = 81
    IMAGE_WRITE = 99
    VECTOR_TIMES_MATRIX = 144
    MATRIX_TIMES_VECTOR = 145
    MATRIX_TIMES_MATRIX = 146
    DOT = 148
    SELECT = 169
    CONTROL_BARRIER = 224
    ATOMIC_STORE = 228
    PHI = 245
    LOOP_MERGE = 246
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    SWITCH = 251
    EXECUTION_MODE_ID = 331


TYPES: Final = frozenset([*range(19, 39), 4456, 4472, 5341])
ACCESS_CHAINS: Final = frozenset([65, 66, 67, 70, 83])
SAMPLES: Final = frozenset([*range(87, 95), 96, 97, *range(305, 313), 314, 315])
IMAGE_READS: Final = frozenset([95, 98, 313, 320])
ATOMICS: Final = frozenset([*range(227, 243), 5614, 5615, 6035])
RAYS: Final = frozenset([4445, 4473])
RETURNS: Final = frozenset([252, 253, 254, 4416])
ADDITIONS: Final = frozenset(range(128, 132))
ARITHMETIC: Final = frozenset([77, 78, *range(109, 120), *range(126, 216), *range(333, 367)])
"""Conversions, sums, comparisons, bit operations, derivatives and subgroup operations."""


class Model(enum.IntEnum):
    """The stage that an entry point is for."""

    VERTEX = 0
    TESSELLATION_CONTROL = 1
    TESSELLATION_EVALUATION = 2
    GEOMETRY = 3
    FRAGMENT = 4
    COMPUTE = 5
    RAY_GENERATION = 5313
    INTERSECTION = 5314
    ANY_HIT = 5315
    CLOSEST_HIT = 5316
    MISS = 5317
    TASK = 5364
    MESH = 5365


class Mode(enum.IntEnum):
    """What an entry point declares about itself."""

    EARLY_FRAGMENT_TESTS = 9
    DEPTH_REPLACING = 12
    LOCAL_SIZE = 17
    OUTPUT_VERTICES = 26
    OUTPUT_POINTS = 27
    LOCAL_SIZE_ID = 38
    OUTPUT_LINES = 5269
    OUTPUT_PRIMITIVES = 5270


class Storage(enum.IntEnum):
    """Where a pointer points."""

    UNIFORM_CONSTANT = 0
    INPUT = 1
    UNIFORM = 2
    OUTPUT = 3
    WORKGROUP = 4
    FUNCTION = 7
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12
    PHYSICAL_STORAGE_BUFFER = 5349


class Decoration(enum.IntEnum):
    """What a module says about an id."""

    SPEC_ID = 1
    BUFFER_BLOCK = 3
    BUILT_IN = 11
    LOCATION = 30
    BINDING = 33


WORKGROUP_SIZE: Final = 25
"""The built-in that overrides a module's group size."""

DIMENSION_3D: Final = 2
