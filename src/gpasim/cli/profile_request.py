"""What `gpasim profile` is asked to measure."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import attrs

from gpasim.cli.choosing import chosen_counters, refuse_if_card, split_card
from gpasim.counters.catalogue import Catalogue
from gpasim.errors import InputError
from gpasim.gpu.work import Barrier, Copy, Dispatch, Draw, Shader, Work
from gpasim.runner.typed_values import parse_call, parse_time
from gpasim.workloads.loading import load_workload
from gpasim.workloads.workload import Piece, Workload

_KINDS = {kind.__name__: kind for kind in (Dispatch, Draw, Copy, Barrier, Shader)}
_EXAMPLE = "Dispatch(groups=1024, duration=250us)"


@attrs.frozen
class ProfileRequest:
    """Work, and the counters to read over it."""

    file: str | None
    workload: Workload
    catalogue: Catalogue
    counters: Sequence[str]


def request_of(
    words: Sequence[str],
    card_name: str | None,
    api: str,
    counters: Sequence[str] | None,
    reading: Mapping[str, str | None],
    work: Sequence[str],
    duration: str | None,
    groups: int | None,
) -> ProfileRequest:
    """Tell the file, the card and further counters apart, and load the file last."""
    files = [word for word in words if _is_like_a_file(word)]
    card, others = split_card([word for word in words if word not in files], card_name)
    refuse_if_card(others)
    pieces = [_work(text) for text in work]
    if duration is not None or groups is not None:
        seconds = None if duration is None else parse_time(duration, "--duration", needs_unit=True)
        pieces.append(Dispatch(duration=seconds, groups=groups))
    if others and not files and not pieces:
        files.append(others.pop(0))
    wanted = [*(counters or []), *others] or ["GPUTime", "GPUBusy"]
    catalogue, names = chosen_counters(card, api, wanted)
    if len(files) > 1:
        raise InputError(f"Profile one file at a time, not {' and '.join(files[:3])}.")
    if files and pieces:
        raise InputError("Give a FILE, or work by --work, --duration or --groups, but not both.")
    if files:
        return ProfileRequest(files[0], load_workload(files[0], **reading), catalogue, names)
    if not pieces:
        raise InputError(f"Give a FILE to profile, or work such as --work '{_EXAMPLE}'.")
    workload = Workload(tuple(Piece(piece, "graphics", None) for piece in pieces))
    return ProfileRequest(None, workload, catalogue, names)


def _is_like_a_file(word: str) -> bool:
    exists = os.path.exists(word) and not os.path.isdir(word)  # noqa: PTH110, PTH112  (never raise)
    return exists or ("." in word and " " not in word) or os.sep in word.replace(" / ", "")


def _work(text: str) -> Work:
    work = parse_call(text, "--work", _KINDS, _EXAMPLE)
    if not isinstance(work, Work):
        raise InputError("A Shader is part of work, as in --work 'Dispatch(shader=Shader(...))'.")
    return work
