"""Finds the recorded answers of the real systems, which are not part of this repository."""

import gzip
import json
import os
from pathlib import Path

import pytest

_DEFAULT = Path(__file__).resolve().parents[2] / "shared" / "reference"
REFERENCE = Path(os.environ.get("GPASIM_REFERENCE", _DEFAULT))


def reference_files(folder, pattern="*"):
    """Return pytest parameters: each matching file, or one skip that says why there is none."""
    paths = sorted((REFERENCE / folder).glob(pattern))
    if paths:
        return [pytest.param(path, id=path.name) for path in paths]
    reason = f"no reference data matches {folder}/{pattern}; point GPASIM_REFERENCE at it"
    return [pytest.param(None, id="absent", marks=pytest.mark.skip(reason=reason))]


def read_cases(path):
    """Return the cases of a .jsonl.gz file."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]
