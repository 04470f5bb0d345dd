"""The page: one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import functools
import hashlib
import io
import os
from importlib import resources
from pathlib import Path
from typing import Any, Final
from urllib.parse import quote

import attrs
import jinja2
from markupsafe import Markup

from gpasim._output import printable
from gpasim.report.parting import partings
from gpasim.report.payload import payload_of
from gpasim.report.source import Reportable, headline, verdict
from gpasim.timeline.caption import Caption

FORMAT: Final = 1

_SCRIPTS: Final = (
    "text model view paint overlay details samples plots tables search pointer keyboard main"
)
_MOST_IN_NOTEBOOK: Final = 20_000
"""A notebook stores its outputs, so it gets the page only up to so many spans and points."""


def page_of(run: Reportable, beside: Reportable | None, caption: Caption) -> str:
    """Return the page of `run`, with `beside` under it on the same time axis."""
    data = payload_of(run, caption.from_file)
    if beside is None:
        return _page(run, [data], [], caption)
    parts = [attrs.asdict(parting) for parting in partings(run, beside)]
    return _page(run, [data, payload_of(beside)], parts, caption)


def is_page_of_search(path: Path) -> bool:
    """Tell whether a search has written this file, under the name that it has now."""
    try:
        with path.open("rb") as file:
            return _search_mark(path.name).encode() in file.read(1024)
    except OSError:
        return False


def _search_mark(name: str) -> str:
    return f'<meta name="gpasim-search" content="{quote(os.fsencode(name))}">'


def notebook_view(run: Reportable, caption: Caption) -> str:
    """Return the page in a frame of its own, or the text timeline if the run is a large one."""
    facts = {"name": printable(run.name), "verdict": verdict(run)}
    data = payload_of(run)
    size = len(data["spans"]["start"]) + len(data["flags"]["time"])
    size += sum(len(edges) for plot in data["plots"] for edges, _ in plot["series"])
    size += sum(len(table["rows"]) * len(table["columns"]) for table in data["tables"])
    if size <= _MOST_IN_NOTEBOOK:
        page = _page(run, [data], [], caption)
        return _template("notebook.html").render(facts, page=page)

    from rich.console import Console

    from gpasim.report.terminal import timeline_view

    text = io.StringIO()
    Console(file=text, width=110, color_system=None, force_jupyter=False).print(timeline_view(run))
    return _template("notebook.html").render(facts, page=None, text=text.getvalue())


def _page(
    run: Reportable,
    runs: list[dict[str, Any]],
    parts: list[dict[str, Any]],
    caption: Caption,
) -> str:
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    style = _asset("page.css")
    return _template("page.html").render(
        name=printable(caption.target or run.name),
        search_mark=Markup(_search_mark(caption.search_file) if caption.search_file else ""),
        failure="" if run.error is None else printable(headline(run.error)),
        command=printable(caption.command) if run.error is not None or run.seed is not None else "",
        data={"format": FORMAT, "runs": runs, "partings": parts},
        script=Markup(script),
        script_hash=_hash(script),
        style=Markup(style),
        style_hash=_hash(style),
    )


def _hash(text: str) -> str:
    """Return the form in which the page's security policy names the only code that may run."""
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def _asset(name: str) -> str:
    return resources.files("gpasim.report").joinpath("assets", name).read_text(encoding="utf-8")


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_asset(name))
