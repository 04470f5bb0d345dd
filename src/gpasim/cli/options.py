"""The options that several commands share."""

from typing import Annotated, Final

from typer import Argument, Option

DEFAULT_CARD: Final = "RX 6800 XT"

Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
Card = Annotated[
    str | None,
    Option("--card", metavar="NAME", help=f"A card, chip or generation. [default: {DEFAULT_CARD}]"),
]
Api = Annotated[str, Option("--api", metavar="API", help="vulkan or dx12.")]
Counters = Annotated[
    list[str] | None,
    Option(
        "--counters",
        "-c",
        metavar="NAMES",
        help="Names with commas between, patterns such as 'L2*', or all. May be repeated.",
    ),
]
Streaming = Annotated[bool, Option("--streaming", help="Use the counters of streaming sessions.")]
Target = Annotated[str, Argument(metavar="FILE[::NAME]", hidden=True)]
AllowHazards = Annotated[
    list[str] | None,
    Option("--allow-hazard", metavar="NAME", help="Pass in spite of this hazard, or of all."),
]
Faults = Annotated[
    list[str] | None,
    Option("--fault", metavar="FAULT", help="Such as 'Jitter(up_to=1ms)'. May be repeated."),
]
NoTiming = Annotated[
    bool, Option("--no-timing", help="In a search, let no wake-up, work or result be late.")
]
Limits = Annotated[
    list[str] | None,
    Option(
        "--limit",
        metavar="NAME=VALUE",
        help="When a run counts as stuck: spins, polls, vain_polls, steps or time, as time=5s.",
    ),
]
Replay = Annotated[
    str | None, Option("--replay", metavar="STRING", help="Repeat a failure, with its faults.")
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", min=1, help="Run in this many processes.")
]
TimeLimit = Annotated[
    str | None,
    Option("--time-limit", metavar="TIME", help="Stop after this much real time, as in 90s or 5m."),
]
MaxFailures = Annotated[
    int | None,
    Option("--max-failures", metavar="N", min=1, help="Stop at this many causes of failure."),
]
Corpus = Annotated[
    str | None,
    Option("--corpus", metavar="FOLDER", help="Keep failures here, and try those first."),
]
Html = Annotated[
    str | None, Option("--html", metavar="FILE", help="Write the timeline as one offline page.")
]
Trace = Annotated[
    str | None, Option("--trace", metavar="FILE", help="Write a trace that Perfetto opens.")
]
Full = Annotated[bool, Option("--full", help="Show every row, however many there are.")]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
]
StuckAfter = Annotated[
    str | None,
    Option(
        "--stuck-after",
        metavar="TIME",
        help="End a run that stays this long in plain Python. 0: never.",
    ),
]
Pages = Annotated[
    str | None, Option("--html", metavar="FILE", help="Write each failure beside the plain run.")
]
