import ast
import re
import sys
import types
from pathlib import Path

import pytest

import gpasim

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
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
