"""What a thread trace holds. The layout is a model, and not AMD's binary format."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping, Sequence
from typing import Final, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from gpasim._output import csv_text, write_atomically
from gpasim._words import counted
from gpasim.checks.truncation import Truncatable, Truncation, watch
from gpasim.kernel.subjects import Mark, Subject
from gpasim.world.world import World

Tokens: TypeAlias = NDArray[np.void]


class Token(enum.IntFlag):
    """The kinds of token, with their bits in a token mask."""

    TIME = 0x1
    TIMESTAMP = 0x2
    REG = 0x4
    WAVE_START = 0x8
    PS_ALLOC = 0x10
    VS_ALLOC = 0x20
    WAVE_END = 0x40
    EVENT = 0x80
    EVENT_CS = 0x100
    EVENT_GFX = 0x200
    INST = 0x400
    INST_PC = 0x800
    INST_USERDATA = 0x1000
    ISSUE = 0x2000
    PERF = 0x4000
    MISC = 0x8000


LAYOUT: Final = np.dtype(
    [
        ("time", "<f8"),
        ("wave", "<u8"),
        ("value", "<u4"),
        ("work", "<i4"),
        ("token", "<u2"),
        ("stage", "S2"),
        ("compute_unit", "<u2"),
        ("shader_array", "u1"),
        ("simd", "u1"),
    ]
)
NO_WORK: Final = -1

_WRAP_FIX: Final = (
    "Leave is_wrapped unset, since any value turns it on, and give the trace larger buffers. "
    "Check `.lost` on each result."
)


class ThreadTraceResult(Truncatable, Sequence[Tokens]):
    """For each shader engine, a read-only numpy record array of its tokens, oldest first.

    The fields are `time` in simulated seconds, `token` (a `Token`), `work` (an index into
    `labels`, or -1), `stage`, `wave`, `shader_array`, `compute_unit`, `simd` and `value`.
    """

    FORMAT: Final = 1
    """The version of the token layout."""

    def __init__(
        self, engines: Sequence[Tokens], labels: Sequence[str], lost: Sequence[int], wraps: bool
    ) -> None:
        self._engines = tuple(engines)
        self._labels = tuple(labels)
        self._lost = tuple(lost)
        self._wraps = wraps
        for tokens in self._engines:
            tokens.flags.writeable = False

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the work that ran while tracing, in order of appearance."""
        self._use()
        return self._labels

    @property
    def lost(self) -> tuple[int, ...]:
        """For each engine, the tokens that did not fit or were overwritten."""
        self._notice()
        return self._lost

    @property
    def truncated(self) -> bool:
        """Whether a buffer filled up and stopped recording.

        If so, to use its tokens and never read this or `lost` is the hazard `truncated-capture`.
        """
        if not self._wraps:
            self._notice()
        return any(self._lost) and not self._wraps

    @property
    def wrapped(self) -> bool:
        """Whether a buffer filled up and overwrote its oldest tokens."""
        if self._wraps:
            self._notice()
        return any(self._lost) and self._wraps

    @property
    def nbytes(self) -> int:
        """The size of all the tokens."""
        return sum(tokens.nbytes for tokens in self._engines)

    @property
    def waves(self) -> Mapping[str, int]:
        """For each name of work, how many waves the tokens show to have started."""
        self._use()
        work = [tokens["work"][tokens["token"] == Token.WAVE_START] for tokens in self._engines]
        counts = np.bincount(np.concatenate(work), minlength=len(self._labels)).tolist()
        return {label: count for label, count in zip(self._labels, counts, strict=True) if count}

    @overload
    def __getitem__(self, engine: int) -> Tokens: ...
    @overload
    def __getitem__(self, engine: slice) -> tuple[Tokens, ...]: ...
    def __getitem__(self, engine: int | slice) -> Tokens | tuple[Tokens, ...]:
        tokens, lost = self._engines[engine], self._lost[engine]
        if np.any(lost):
            self._use()
        return tokens

    def __len__(self) -> int:
        return len(self._engines)

    def __repr__(self) -> str:
        fate = (", wrapped" if self._wraps else ", truncated") * any(self._lost)
        tokens = sum(map(len, self._engines))
        return f"<ThreadTraceResult: {tokens:,} tokens from {len(self)} shader engines{fate}>"

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return a header and a row for each token, and write them to `path` if given."""
        self._use()
        rest = ["wave", "shader_array", "compute_unit", "simd", "value"]
        columns = ["time", "token", "work", "stage", *rest]
        kinds = {kind.value: name for name, kind in Token.__members__.items()}
        labels = (*self._labels, "")
        rows = (
            (engine, time, kinds[kind], labels[work], stage.decode(), *numbers)
            for engine, tokens in enumerate(self._engines)
            for time, kind, work, stage, *numbers in tokens[columns].tolist()
        )
        text = csv_text([["engine", *columns]]) + csv_text(rows)
        if path is not None:
            write_atomically(path, text)
        return text


def publish(
    result: ThreadTraceResult, world: World, subject: Subject, *, may_wrap: bool = False
) -> None:
    """Put `result` on the timeline, where reports find it, and watch it if it has lost tokens.

    A program that has said that its buffers `may_wrap` means to lose the oldest.
    """
    kept, lost = sum(map(len, result)), sum(result.lost)
    world.kernel.note(
        subject, Mark("result", f"{counted(kept, 'token')} of thread trace", data=result)
    )
    share = f"{lost:,} of {kept + lost:,} tokens"
    if result.truncated:
        loss = f"{subject} ran out of memory for its thread trace, and lost the last {share}."
        watch(result, Truncation(world, subject, loss))
    elif result.wrapped and not may_wrap:
        loss = f"{subject} wrapped, though is_wrapped was set to 0, and lost the first {share}."
        watch(result, Truncation(world, subject, loss, "wrapped", _WRAP_FIX))
