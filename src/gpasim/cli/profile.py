"""`gpasim profile`."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from gpasim._output import csv_text, write_atomically
from gpasim._words import counted, listing
from gpasim.cli.choosing import card_json, titled
from gpasim.cli.documents import check_outputs, plain, save
from gpasim.cli.profile_request import ProfileRequest
from gpasim.cli.results import measured_names, show_samples
from gpasim.cli.run import save_views
from gpasim.cli.screen import Screen, one_line
from gpasim.cli.streams import PASSED, Streams
from gpasim.errors import InputError
from gpasim.gpa.context import open_context
from gpasim.gpa.results import MEASURED, MODELLED, Results, bases_of, heading
from gpasim.gpu.device import Gpu
from gpasim.kernel.limits import Limits
from gpasim.kernel.units import format_seconds
from gpasim.profiling import profile
from gpasim.runner.outcome import captioned
from gpasim.runner.run import run
from gpasim.timeline.caption import Caption

_NO_LIMITS = Limits(spins=2**62, polls=2**62, steps=2**62)


def profile_command(
    streams: Streams,
    request: ProfileRequest,
    *,
    csv: str | None,
    html: str | None,
    trace: str | None,
    full: bool,
    units: bool,
) -> int:
    """Sample each piece of work, and say which numbers are the file's and which are modelled."""
    if csv == "-" and streams.as_json:
        raise InputError("--csv - and --json both need stdout. Give --csv the name of a file.")
    outputs = {"--csv": None if csv == "-" else csv, "--html": html, "--trace": trace}
    check_outputs(request.file, outputs)
    keep = None if html or trace else 1000
    outcome = run(functools.partial(profile_all, request), limits=_NO_LIMITS, keep=keep)
    results = outcome.value
    given = _given(request) if request.file else []
    caption = Caption(request.file or "profile", from_file=given)
    written = save_views(captioned(outcome, caption), html, trace)
    if csv == "-":
        streams.send(_csv(request, results, _without_controls, units).replace("\r\n", "\n"))
    elif csv is not None:
        save(csv, lambda file: write_atomically(file, _csv(request, results, str, units)))
        written.append(csv)
    if streams.as_json:
        streams.answer(_document(request, results))
        return PASSED
    screen = Screen(sys.stderr if csv == "-" else streams.out)
    _show_work(screen, request)
    if csv != "-":
        screen.block()
        labels = [work.label for work in request.workload]
        durations = [work.duration or 0 for work in request.workload]
        order = sorted(range(len(labels)), key=durations.__getitem__, reverse=True)
        show_samples(
            screen,
            results,
            "work",
            labels,
            full=full,
            order=order,
            given=given,
            captured=_captured(request),
        )
    screen.block()
    screen.say(_provenance(request), "dim")
    for file in written:
        screen.verbatim(f"Wrote {one_line(file)}")
    return PASSED


async def profile_all(request: ProfileRequest) -> Results:
    """The scenario that the command runs."""
    catalogue = request.catalogue
    hardware = any(catalogue[name].is_hardware for name in request.counters)
    with open_context(Gpu(catalogue.card), catalogue.api, hardware_counters=hardware) as context:
        return await profile(context, request.workload, request.counters)


def _given(request: ProfileRequest) -> list[str]:
    """Return the counters that only read back the durations that the work was given."""
    catalogue = request.catalogue
    if any(work.duration is None for work in request.workload):
        return []
    return [
        name
        for name in request.counters
        if all(
            catalogue.blocks[event.block].timing and "DURATION" in str(catalogue.event_name(event))
            for event in catalogue[name].inputs
        )
    ]


def _captured(request: ProfileRequest) -> list[Mapping[str, float]]:
    return [piece.measured for piece in request.workload.pieces]


def _provenance(request: ProfileRequest) -> str:
    given = _given(request)
    modelled = [name for name in request.counters if name not in given]
    origin = "the file" if request.file else "the durations given"
    sentences = [f"From {origin}: {listing(given)}."] * bool(given)
    if measured := measured_names(_captured(request)):
        names = listing(measured, 8) if len(measured) <= 8 else counted(len(measured), "counter")
        sentences.append(f"Measured, on the card of the capture: {names}.")
    if modelled:
        names = listing(modelled, 8) if len(modelled) <= 8 else f"{len(modelled)} other counters"
        every = not given and not measured
        sentences.append(f"Modelled, not measured: {'every counter' if every else names}.")
    return " ".join(sentences)


def _show_work(screen: Screen, request: ProfileRequest) -> None:
    workload, catalogue = request.workload, request.catalogue
    screen.block()
    if request.file is not None:
        screen.say(
            f"{request.file}: {counted(len(workload), 'piece')} of work on "
            f"{counted(len(workload.queues), 'queue')}, busy for "
            f"{format_seconds(workload.busy_time)}",
            "bold",
        )
    for label, items in (("  skipped  ", workload.skipped), ("  note     ", workload.notes)):
        for at, item in enumerate(items):
            screen.say(str(item), label=" " * len(label) if at else label)
    passes = counted(len(catalogue.plan(request.counters)), "pass")
    screen.say(f"{counted(len(request.counters), 'counter')} in {passes} on {titled(catalogue)}")


def _csv(
    request: ProfileRequest, results: Results, as_text: Callable[[str], str], units: bool
) -> str:
    """Return a row for each sample. A capture's counters come after those that were asked for."""
    measured, given = measured_names(_captured(request)), _given(request)
    taken = {name.casefold() for name in measured} - {name.casefold() for name in given}
    # Programs find a counter by its bare name, which it keeps unless the file has that name too.
    own = {n: f"{n} ({MODELLED})" if n.casefold() in taken else n for n in results.counters}
    if units:
        described = zip(
            results.units.items(), bases_of(results, given if request.file else ()), strict=True
        )
        own = {name: heading(name, unit, basis) for (name, unit), basis in described}
    marks = [" ".join(name for name in own if name not in given)] * bool(measured)
    headings = [*own.values(), *(f"{as_text(name)} ({MEASURED})" for name in measured)]
    rows: list[Sequence[object]] = [
        [
            "sample",
            "name",
            "queue",
            "start (seconds)" if units else "start",
            *headings,
            *[MODELLED] * len(marks),
        ]
    ]
    for sample, piece in enumerate(request.workload.pieces):
        name, queue = as_text(piece.work.label), as_text(piece.queue)
        values = [*results[sample].values(), *map(piece.measured.get, measured)]
        rows.append([sample, name, queue, piece.start, *values, *marks])
    return csv_text(rows)


def _without_controls(text: str) -> str:
    """Spell out only what could steer a terminal, since a program may be reading the rest."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: one_line(match[0]), text)


def _document(request: ProfileRequest, results: Results) -> dict[str, Any]:
    workload, catalogue, given = request.workload, request.catalogue, _given(request)
    return {
        "ok": True,
        "card": card_json(catalogue.card),
        "api": catalogue.api,
        "pass_count": len(catalogue.plan(request.counters)),
        "workload": {
            "file": request.file,
            "format": request.file and workload.format,
            "count": len(workload),
            "busy_time": workload.busy_time,
            "queues": workload.queues,
            "skipped": [attrs.asdict(entry) for entry in workload.skipped],
            "notes": workload.notes,
        },
        "counters": [
            {"name": name, "unit": unit, "modelled": name not in given}
            for name, unit in results.units.items()
        ],
        "measured": measured_names(_captured(request)),
        "total": plain(results.total),
        "samples": [
            {
                "id": sample,
                "name": piece.work.label,
                "queue": piece.queue,
                "start": piece.start,
                "values": plain(results[sample]),
                "measured": dict(piece.measured),
            }
            for sample, piece in enumerate(workload.pieces)
        ],
    }
