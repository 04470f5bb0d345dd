"""GPUPerfAPI: contexts, sessions, passes, samples and results."""

import importlib


def __getattr__(name: str) -> object:
    if name == "flat":  # so that `import gpasim` is enough to write gpasim.gpa.flat
        return importlib.import_module(f"{__name__}.flat")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
