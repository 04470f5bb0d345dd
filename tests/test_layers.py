"""What import-linter's layers leave open."""

import graphlib
import re
from pathlib import Path

import grimp

import gpasim

SOURCE = Path(gpasim.__file__).parent


def test_no_modules_import_each_other_in_a_circle_not_even_for_types():
    graph = grimp.build_graph("gpasim", cache_dir=None)
    # The package itself names everything for type checkers, and imports none of it until asked.
    imports = {
        module: graph.find_modules_directly_imported_by(module)
        for module in graph.modules - {"gpasim"}
    }
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


def test_private_names_of_asyncio_anyio_and_pytest_stay_in_compat():
    private = re.compile(r"\b(asyncio|anyio|pytest|futures|tasks)\._[a-z]|\b_pytest\b|_fut_waiter")
    users = {path.parent.name for path in SOURCE.rglob("*.py") if private.search(path.read_text())}
    assert users == {"compat"}
