"""The `gpasim` command."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import Any

import typer

from gpasim.cli.app import app
from gpasim.cli.quick import plain_options
from gpasim.cli.streams import (
    BAD_USAGE,
    INTERRUPTED,
    OUTPUT_FAILED,
    Streams,
    guarded_streams,
    shell_terms,
)
from gpasim.errors import GpasimError

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    That is 0, 1 if a scenario failed, 2 for bad usage, 3 if a search was inconclusive, 74 if
    standard output could not be written, or 130 for Ctrl-C.
    """
    words = _command_first(list(sys.argv[1:] if arguments is None else arguments))
    # Looked for by hand, so that a mistake in the other options is reported as JSON too.
    ours = words[: words.index("--")] if "--" in words else words  # the rest is a program's
    as_json = "--json" in ours and not {"--help", "-h"} & set(ours)
    with shell_terms(), guarded_streams(as_json=as_json) as streams:
        status = _run(words, streams)
    return OUTPUT_FAILED if streams.output_failed else status


def _run(words: list[str], streams: Streams) -> int:
    try:
        status = _dispatch(words, streams)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "gpasim"
        message = f"{error.format_message()}\nSee `{command} --help`."
        return streams.refuse("UsageError", message)
    except (GpasimError, OSError) as error:
        return streams.refuse(type(error).__name__, str(error))
    if status == INTERRUPTED and not streams.answered:
        streams.refuse("KeyboardInterrupt", "Interrupted.")
    return status if words else BAD_USAGE


def _dispatch(words: list[str], streams: Streams) -> int:
    command: Any = typer.main.get_command(app)
    if words[:1] == ["exec"]:
        execute, words = command.commands["exec"], _with_late(words)
        if (values := plain_options(execute, words[1:])) is not None:
            return int(execute.callback.__wrapped__(typer.Context(execute, obj=streams), **values))
    return int(command.main(words or ["--help"], "gpasim", standalone_mode=False, obj=streams) or 0)


def _with_late(words: list[str]) -> list[str]:
    """Take `--prove 2` and `--prove=2` as pytest's `prove=2` is taken, for `--late 2`."""
    for at, word in enumerate(words[: words.index("--")] if "--" in words else words):
        if word.startswith("--prove="):
            return [*words[:at], word.replace("--prove", "--late", 1), *words[at + 1 :]]
        if word == "--prove" and re.fullmatch(r"\d+|all", "".join(words[at + 1 : at + 2])):
            return [*words[:at], "--late", *words[at + 1 :]]
    return words


def _command_first(words: list[str]) -> list[str]:
    """Move the command to the front, so that `gpasim --card X counters` works too."""
    if words and words[0].startswith("-") and words[0] != "--version":
        names = [command.name for command in app.registered_commands]
        for at, word in enumerate(words):
            if word in names:
                return [word, *words[:at], *words[at + 1 :]]
    return words
