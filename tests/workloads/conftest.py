import pytest

import gpasim


@pytest.fixture
def load(tmp_path):
    """Load text or bytes from a file whose name says nothing of its format."""

    def load(content, **options):
        path = tmp_path / "capture"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return gpasim.load_workload(path, **options)

    return load
