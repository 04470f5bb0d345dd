"""The commands and their options. Each imports its work only when it runs, so help is quick."""

from typing import Annotated, Literal

import typer
from typer import Argument, Context, Option

import gpasim
from gpasim.cli import options
from gpasim.cli.quick import cheap_imports

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,  # rich's help takes longer to import than everything else together
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpasim {gpasim.__version__}")
        raise typer.Exit


@app.callback()
def _gpasim(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """AMD's GPU profiling stack on a simulated GPU clock.

    Exits with 0, with 1 if a scenario failed, with 2 for bad usage, with 3 if a search was
    inconclusive, or with 74 if standard output cannot be written.
    """


@app.command("run")
def _run(
    context: Context,
    target: options.Target,
    seed: Annotated[
        int | None, Option(metavar="N", help="Vary the schedule. [default: the plain schedule]")
    ] = None,
    replay: options.Replay = None,
    faults: options.Faults = None,
    allow_hazards: options.AllowHazards = None,
    limits: options.Limits = None,
    html: options.Html = None,
    trace: options.Trace = None,
    events: Annotated[bool, Option("--events", help="List every event of the timeline.")] = False,
    full: options.Full = False,
    json: options.Json = False,
) -> int:
    """Run a scenario and show what happened.

    FILE is a Python file, and NAME an async def in it: by default `scenario`, or the only one.
    """
    from gpasim.cli.run import run_command
    from gpasim.cli.setting import Setting

    setting = Setting.parse(target, faults, allow_hazards, limits)
    return run_command(
        context.obj, setting, seed, replay, html=html, trace=trace, events=events, full=full
    )


@app.command("stress")
def _stress(
    context: Context,
    target: options.Target,
    runs: Annotated[int, Option(metavar="N", min=1, help="How many schedules to try.")] = 1000,
    seed: Annotated[int, Option(metavar="N", help="Where the search starts.")] = 0,
    faults: options.Faults = None,
    no_timing: options.NoTiming = False,
    allow_hazards: options.AllowHazards = None,
    limits: options.Limits = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    stuck_after: options.StuckAfter = None,
    max_failures: options.MaxFailures = None,
    corpus: options.Corpus = None,
    html: options.Pages = None,
    json: options.Json = False,
) -> int:
    """Search many schedules for one that fails.

    FILE and NAME are as for `run`. Wake-ups can be 50 ms late, and GPU work 2 s. --fault adds to
    the file's list named FAULTS, and `--fault none` drops those.
    """
    return _search(context)


@app.command("prove")
def _prove(
    context: Context,
    target: options.Target,
    late: Annotated[str, Option(metavar="N", help="How many events may be late, or all.")] = "2",
    runs: Annotated[int | None, Option(metavar="N", min=1, help="Stop after so many runs.")] = None,
    seed: Annotated[int, Option(hidden=True)] = 0,
    faults: options.Faults = None,
    no_timing: options.NoTiming = False,
    allow_hazards: options.AllowHazards = None,
    limits: options.Limits = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    stuck_after: options.StuckAfter = None,
    max_failures: options.MaxFailures = None,
    corpus: options.Corpus = None,
    html: options.Pages = None,
    json: options.Json = False,
) -> int:
    """Try every order that a few late events can give.

    FILE, NAME and faults are as for `stress`. Ties, switches of thread and faults' strikes are
    further choices. If --runs or --time-limit ends it, it says which bound is complete.
    """
    return _search(context)


def _search(context: Context) -> int:
    from gpasim.cli.searching import Search
    from gpasim.cli.setting import Setting
    from gpasim.cli.stress import stress_command

    given = dict(context.params)
    del given["json"]
    html, timing = given.pop("html"), not given.pop("no_timing")
    setting = [given.pop(name) for name in ("target", "faults", "allow_hazards", "limits")]
    search = Search(**given, timing=timing)
    return stress_command(context.obj, Setting.parse(*setting), search, html)


@app.command("exec", context_settings={"allow_interspersed_args": False})
def _exec(
    context: Context,
    argv: Annotated[list[str] | None, Argument(metavar="-- PROGRAM [ARG]", hidden=True)] = None,
    card: options.Card = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Vary the schedule, or start the search here.")
    ] = None,
    runs: Annotated[
        int | None, Option(metavar="N", min=1, help="Search this many schedules for a failure.")
    ] = None,
    prove: Annotated[
        bool, Option("--prove", help="Try every order that a few late events can give.")
    ] = False,
    late: Annotated[
        str | None, Option(metavar="N", help="How many of those may be late, or all. [default: 1]")
    ] = None,
    frames: Annotated[
        int | None, Option(metavar="N", min=1, help="End a run after N presents, and pass.")
    ] = None,
    stop_after: Annotated[
        str | None,
        Option(metavar="TIME", help="End a run after this much simulated time, and pass."),
    ] = None,
    replay: options.Replay = None,
    faults: options.Faults = None,
    no_timing: options.NoTiming = False,
    allow_hazards: options.AllowHazards = None,
    limits: options.Limits = None,
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    stuck_after: Annotated[
        str | None,
        Option(metavar="TIME", help="End a run whose thread goes this long unseen. 0: never."),
    ] = None,
    max_failures: options.MaxFailures = None,
    corpus: options.Corpus = None,
    html: options.Html = None,
    trace: options.Trace = None,
    json: options.Json = False,
) -> int:
    """Run an unchanged C or C++ program on the simulated card.

    It passes if it exits with 0 and meets no hazard. Its GPUPerfAPI and Vulkan calls, threads and
    clocks are simulated. A single run passes its output through, and reports on stderr. --workers,
    --max-failures and --corpus also ask for a search, by default of 100 runs. With `gdb --args
    PROGRAM` as the program, a single run stops in gdb at a hazard or a hang.
    """
    with cheap_imports():
        from gpasim.cli.exec import exec_command, setting_of
        from gpasim.errors import InputError

    streams = context.obj
    streams.as_json = json  # the program's own arguments may have said otherwise
    setting = setting_of(
        argv or [],
        card,
        stuck_after,
        faults,
        allow_hazards,
        limits,
        frames=frames,
        stop_after=stop_after,
        replays=replay is not None,
    )
    only_lists = "--gtest_list_tests" in setting.argv  # CMake needs the output of that
    late = "1" if prove and late is None else late
    if only_lists or all(each is None for each in (runs, late, workers, max_failures, corpus)):
        return exec_command(streams, setting, seed, replay, time_limit, html=html, trace=trace)
    if replay is not None:
        raise InputError("--replay repeats one run. Drop --runs and the other options of a search.")

    from gpasim.cli.exec_search import search_command
    from gpasim.cli.searching import Search

    search = Search(
        runs=runs or (100 if late is None else None),
        seed=seed or 0,
        late=late,
        workers=workers,
        time_limit=time_limit,
        stuck_after="0",  # the program's own threads are watched, and a long draw is fine
        max_failures=max_failures,
        corpus=corpus,
        timing=not no_timing,
    )
    return search_command(streams, setting, search, html=html, trace=trace)


@app.command("profile")
def _profile(
    context: Context,
    words: Annotated[list[str] | None, Argument(metavar="FILE", hidden=True)] = None,
    counters: options.Counters = None,
    card: options.Card = None,
    api: options.Api = "vulkan",
    unit: Annotated[
        str | None,
        Option("--unit", metavar="UNIT", help="ns, us, ms or s, for times that state no unit."),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="point or comma, where 1,234 could be either.")
    ] = None,
    duration_column: Annotated[
        str | None, Option(metavar="HEADING", help="The column that holds the durations.")
    ] = None,
    work: Annotated[
        list[str] | None,
        Option(
            "--work",
            metavar="WORK",
            help="In place of FILE, such as 'Draw(vertices=3000, pixels=2e6)'. May be repeated.",
        ),
    ] = None,
    duration: Annotated[
        str | None, Option(metavar="TIME", help="In place of FILE, a dispatch this long: 250us.")
    ] = None,
    groups: Annotated[
        int | None, Option(metavar="N", help="In place of FILE, a dispatch of this many groups.")
    ] = None,
    csv: Annotated[
        str | None, Option(metavar="FILE", help="Write a row for each piece of work. - is stdout.")
    ] = None,
    csv_units: Annotated[
        bool,
        Option("--csv-units", help="Head each column with its unit, and say what is modelled."),
    ] = False,
    html: options.Html = None,
    trace: options.Trace = None,
    full: options.Full = False,
    json: options.Json = False,
) -> int:
    """Read counters over a captured workload.

    FILE is a capture from PyTorch, JAX, rocprof, PIX, RenderDoc or Nsight Systems, or a CSV with a
    name and a duration on each row. Each piece of work is one sample. The default counters are
    GPUTime and GPUBusy.
    """
    from gpasim.cli.profile import profile_command
    from gpasim.cli.profile_request import request_of

    reading = {"unit": unit, "decimal": decimal, "duration_column": duration_column}
    request = request_of(words or [], card, api, counters, reading, work or [], duration, groups)
    return profile_command(
        context.obj, request, csv=csv, html=html, trace=trace, full=full, units=csv_units
    )


@app.command("counters")
def _counters(
    context: Context,
    words: Annotated[list[str] | None, Argument(metavar="WORD", hidden=True)] = None,
    card: options.Card = None,
    api: options.Api = "vulkan",
    hardware: Annotated[
        bool, Option("--hardware", help="List blocks, or search their raw events.")
    ] = False,
    streaming: options.Streaming = False,
    full: options.Full = False,
    json: options.Json = False,
) -> int:
    """List, search and describe a card's counters.

    Give words to search for, or the names of counters to describe. The card may be among them.
    """
    from gpasim.cli.counters import counters_command

    return counters_command(
        context.obj, words or [], card, api, hardware=hardware, streaming=streaming, full=full
    )


@app.command("passes")
def _passes(
    context: Context,
    words: Annotated[list[str] | None, Argument(metavar="COUNTER", hidden=True)] = None,
    counters: options.Counters = None,
    card: options.Card = None,
    api: options.Api = "vulkan",
    budget: Annotated[
        int | None, Option(metavar="N", min=1, help="Keep the counters that fit N passes.")
    ] = None,
    prefer: Annotated[
        Literal["first", "most"],
        Option(help="Within the budget, keep the first counters, or as many as it can hold."),
    ] = "first",
    streaming: options.Streaming = False,
    json: options.Json = False,
) -> int:
    """Show the passes that counters need, and why.

    Give the counters in order of priority, or none for all. The card may be among them.
    """
    from gpasim.cli.passes import passes_command

    return passes_command(
        context.obj, words or [], counters or [], card, api, budget, streaming, prefer
    )


@app.command("cards")
def _cards(
    context: Context,
    words: Annotated[list[str] | None, Argument(metavar="WORD", hidden=True)] = None,
    card: Annotated[str | None, Option("--card", hidden=True)] = None,
    full: Annotated[bool, Option("--full", help="Show a row for each id, not each name.")] = False,
    json: options.Json = False,
) -> int:
    """List and search the known cards.

    Each WORD is part of a name, a chip, a generation or a device id.
    """
    from gpasim.cli.cards import cards_command

    return cards_command(context.obj, [*(words or []), *filter(None, [card])], full=full)
