"""How often each block of a function runs.

Every side of a branch runs, as it does in a wave whose threads disagree, unless a constant decides
the branch.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from gpasim.native.spirv.function import Function
from gpasim.native.spirv.loops import Loop
from gpasim.native.spirv.module import Instruction, Words
from gpasim.native.spirv.opcodes import Op

MOST_RUNS: Final = 1e9


def blocks_run(function: Function) -> Iterator[tuple[list[Instruction], float]]:
    """Yield each block that can run, with how often it does in one call."""
    waiting = list(function.blocks)[:1]
    runs = dict.fromkeys(waiting, 1.0)
    while waiting:
        block, often = function.blocks[label := waiting.pop()], runs[label]
        onward = []
        for op, words in block[-2:]:
            if op == Op.LOOP_MERGE:
                onward.append((words[0], often))  # before any break leads there
                often = min(often * Loop(function, label, *words[:2]).iterations(), MOST_RUNS)
            else:
                onward += [(target, often) for target in _targets(function, op, words)]
        for target, count in onward:
            if target not in runs:
                runs[target] = count
                waiting.append(target)
        if often:
            yield block, often


def _targets(function: Function, op: int, words: Words) -> Words:
    if op == Op.BRANCH:
        return words[:1]
    if op == Op.BRANCH_CONDITIONAL:
        taken = function.value(words[0], {})
        return words[1:3] if taken is None else [words[1] if taken else words[2]]
    if op == Op.SWITCH:
        width = 3 if function.type_of(words[0]).size == 8 else 2
        labels, chosen = words[1 + width :: width], function.value(words[0], {})
        if not isinstance(chosen, int):
            return [words[1], *labels]
        return [dict(zip(words[2::width], labels, strict=True)).get(chosen % 2**32, words[1])]
    return ()
