"""AMD's GPU profiling stack as async Python on a simulated GPU clock.

The names here, with those of `gpasim.faults`, `gpasim.opencl` and `gpasim.gpa.flat`, are the
public interface. Each is imported on first use, because pytest loads this package in every run.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "counters.cards": "Card find_card",
    "counters.catalogue": "Catalogue Counter Plan counters_for",
    "errors": "GpaError GpaTimeout GpasimError InputError Status UsageError",
    "explore.causes": "NotDeterministic RunStuck WorkerDied",
    "explore.findings": "Failure StressReport",
    "explore.stress": "stress",
    "gpa.capture_job": "Capture CaptureState",
    "gpa.capture_results": "StreamingResult",
    "gpa.capture_session": "CaptureSession",
    "gpa.context": "Context ContextState open_context",
    "gpa.drivers": "Dx12Device QueueFamily VulkanDevice",
    "gpa.passes": "PassState",
    "gpa.recorder": "Recorder RecorderState",
    "gpa.results": "Results SampleResult",
    "gpa.sample_type": "SampleType",
    "gpa.samples": "Sample SampleState",
    "gpa.session": "Session SessionState",
    "gpu.capture.tokens": "ThreadTraceResult Token",
    "gpu.clocks": "ClockMode",
    "gpu.commands": "CommandList CommandListState",
    "gpu.device": "DeviceLost Gpu GpuState",
    "gpu.fence": "Fence FenceState",
    "gpu.queue": "Queue QueueState",
    "gpu.submission": "Submission SubmissionState",
    "gpu.work": "Barrier Copy Dispatch Draw Shader Work",
    "kernel.hang": "Hang",
    "kernel.limits": "Limits",
    "kernel.loop": "SimLoop now",
    "kernel.units": "ms ns us",
    "profiling": "profile",
    "runner.outcome": "Run",
    "runner.replay": "ReplayMismatch",
    "runner.run": "run",
    "timeline.expectations": "ExpectationError expect",
    "timeline.guards": "always within",
    "timeline.hazards": "Hazard HazardError",
    "timeline.timeline": "note",
    "workloads.loading": "load_workload",
    "workloads.workload": "Workload",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
_SUBMODULES = ("faults", "gpa", "opencl")

if TYPE_CHECKING:
    from gpasim import faults as faults
    from gpasim.counters.cards import Card as Card, find_card as find_card
    from gpasim.counters.catalogue import (
        Catalogue as Catalogue,
        Counter as Counter,
        Plan as Plan,
        counters_for as counters_for,
    )
    from gpasim.errors import (
        GpaError as GpaError,
        GpasimError as GpasimError,
        GpaTimeout as GpaTimeout,
        InputError as InputError,
        Status as Status,
        UsageError as UsageError,
    )
    from gpasim.explore.causes import (
        NotDeterministic as NotDeterministic,
        RunStuck as RunStuck,
        WorkerDied as WorkerDied,
    )
    from gpasim.explore.findings import Failure as Failure, StressReport as StressReport
    from gpasim.explore.stress import stress as stress
    from gpasim.gpa.capture_job import Capture as Capture, CaptureState as CaptureState
    from gpasim.gpa.capture_results import StreamingResult as StreamingResult
    from gpasim.gpa.capture_session import CaptureSession as CaptureSession
    from gpasim.gpa.context import (
        Context as Context,
        ContextState as ContextState,
        open_context as open_context,
    )
    from gpasim.gpa.drivers import (
        Dx12Device as Dx12Device,
        QueueFamily as QueueFamily,
        VulkanDevice as VulkanDevice,
    )
    from gpasim.gpa.passes import PassState as PassState
    from gpasim.gpa.recorder import Recorder as Recorder, RecorderState as RecorderState
    from gpasim.gpa.results import Results as Results, SampleResult as SampleResult
    from gpasim.gpa.sample_type import SampleType as SampleType
    from gpasim.gpa.samples import Sample as Sample, SampleState as SampleState
    from gpasim.gpa.session import Session as Session, SessionState as SessionState
    from gpasim.gpu.capture.tokens import ThreadTraceResult as ThreadTraceResult, Token as Token
    from gpasim.gpu.clocks import ClockMode as ClockMode
    from gpasim.gpu.commands import CommandList as CommandList, CommandListState as CommandListState
    from gpasim.gpu.device import DeviceLost as DeviceLost, Gpu as Gpu, GpuState as GpuState
    from gpasim.gpu.fence import Fence as Fence, FenceState as FenceState
    from gpasim.gpu.queue import Queue as Queue, QueueState as QueueState
    from gpasim.gpu.submission import Submission as Submission, SubmissionState as SubmissionState
    from gpasim.gpu.work import (
        Barrier as Barrier,
        Copy as Copy,
        Dispatch as Dispatch,
        Draw as Draw,
        Shader as Shader,
        Work as Work,
    )
    from gpasim.kernel.hang import Hang as Hang
    from gpasim.kernel.limits import Limits as Limits
    from gpasim.kernel.loop import SimLoop as SimLoop, now as now
    from gpasim.kernel.units import ms as ms, ns as ns, us as us
    from gpasim.profiling import profile as profile
    from gpasim.runner.outcome import Run as Run
    from gpasim.runner.replay import ReplayMismatch as ReplayMismatch
    from gpasim.runner.run import run as run
    from gpasim.timeline.expectations import ExpectationError as ExpectationError, expect as expect
    from gpasim.timeline.guards import always as always, within as within
    from gpasim.timeline.hazards import Hazard as Hazard, HazardError as HazardError
    from gpasim.timeline.timeline import note as note
    from gpasim.workloads.loading import load_workload as load_workload
    from gpasim.workloads.workload import Workload as Workload
else:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted([*_HOME_OF, *_SUBMODULES])
