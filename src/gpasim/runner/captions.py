"""What a page says of where its run came from, and of how to repeat it."""

from __future__ import annotations

import inspect
import os
import shlex
import subprocess
from pathlib import Path

from gpasim.kernel.source import Site
from gpasim.timeline.caption import Caption


def caption_of(scenario: object, name: str, replay: str) -> Caption:
    """Return the caption of a run from Python: a shell command if that can find the scenario."""
    call = f"gpasim.run({name if name.isidentifier() else 'scenario'}, replay={replay!r})"
    function = getattr(scenario, "func", scenario)
    code = getattr(function, "__code__", None)
    if str(getattr(function, "__module__", "")).startswith("gpasim."):
        return Caption(name, "")
    if code is None or not Path(code.co_filename).is_file():
        return Caption(name, call)
    file = str(Site(code.co_filename, 0)).removesuffix(":0")
    target = f"{file}::{name}"
    if not inspect.isfunction(scenario) or scenario.__globals__.get(name) is not scenario:
        return Caption(target, call)
    words = ["gpasim", "run", f"./{target}" if target[0] == "-" else target, "--replay", replay]
    return Caption(target, subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words))


def output_of(scenario: object) -> dict[str, str]:
    """Return what a scenario that stands for a whole program, as `gpasim exec`'s does, wrote."""
    completed = getattr(scenario, "completed", None)
    streams = {"Standard error": "stderr", "Standard output": "stdout"}
    return {title: str(getattr(completed, name, "")) for title, name in streams.items()}
