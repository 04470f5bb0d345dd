import ast
import re
import sys
import types
from pathlib import Path

import pytest

import gpasim
from gpasim.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ gpasim (run [^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def assert_shown(shown, printed):
    """A page may wrap its lines, leave text out with `...`, and give its script any name."""
    shown, rest = (re.sub(r"\w+\.py:\d+", "FILE", " ".join(t.split())) for t in (shown, printed))
    for part in map(str.strip, shown.split("...")):
        assert part in rest
        rest = rest[rest.index(part) + len(part) :]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    # One file with the page's own line numbers, so that reports can quote their source lines.
    text, source = text_of(page), ""
    for block in BLOCK.finditer(text):
        source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text(source, encoding="utf-8")
    module = types.ModuleType("examples")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    exec(compile(source, script, "exec"), module.__dict__)
    if page.name != "pytest.md":  # what pytest prints is checked in plugin/test_manual.py
        assert_shown("...".join(OUTPUT.findall(text)), capsys.readouterr().out)


@pytest.mark.parametrize(
    ("command", "shown"),
    [pytest.param(*each, id=each[0]) for page in PAGES for each in COMMAND.findall(text_of(page))],
)
def test_a_command_prints_what_is_shown(command, shown, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(sys, "path", sys.path[:])
    main(command.split())
    assert_shown(shown, capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in text_of(PAGES[0])] == []


def test_every_public_name_exists_is_typed_and_is_in_the_reference():
    tree = ast.parse(text_of(Path(gpasim.__file__)))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    typed = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    reference = text_of(ROOT / "docs" / "reference.md")
    for name in gpasim.__all__:
        assert getattr(gpasim, name) is getattr(sys.modules[typed[name]], name)
        assert re.search(f"`{name}[`(]|`with {name}\\(", reference), name
