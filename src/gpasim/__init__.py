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
    "checks.expectations": "ExpectationError expect",
    "checks.goals": "sometimes",
    "checks.guards": "DeadlineMissed always within",
    "checks.hazards": "Hazard HazardError",
    "counters.cards": "Card find_card",
    "counters.catalogue": "Catalogue counters_for",
    "counters.counter": "Counter",
    "counters.plan": "Plan",
    "errors": "GpaError GpaTimeout GpasimError InputError Status UsageError",
    "explore.causes": "Inconclusive NotDeterministic RunStuck WorkerDied",
    "explore.findings": "Failure StressReport",
    "explore.stress": "prove stress",
    "faults.base": "MisplacedFault",
    "gpa.apis.dx12": "Dx12Device",
    "gpa.apis.vulkan": "QueueFamily VulkanDevice",
    "gpa.capture.calls": "Capture",
    "gpa.capture.captures": "CaptureState",
    "gpa.capture.results": "StreamingResult",
    "gpa.context": "CaptureSession Context Session open_context",
    "gpa.recording": "Recorder Sample",
    "gpa.results": "Results SampleResult",
    "gpa.sample_type": "SampleType",
    "gpa.session.context": "ContextState",
    "gpa.session.passes": "PassState",
    "gpa.session.recorder": "RecorderState",
    "gpa.session.samples": "SampleState",
    "gpa.session.session": "SessionState",
    "gpu.capture.tokens": "ThreadTraceResult Token",
    "gpu.clock_modes": "ClockMode",
    "gpu.device": "CommandList Gpu Queue Submission",
    "gpu.execution.commands": "CommandListState",
    "gpu.execution.device": "DeviceLost GpuState",
    "gpu.execution.fence": "FenceState",
    "gpu.execution.queue": "QueueState SubmissionState",
    "gpu.fence": "Fence",
    "gpu.image": "Image",
    "gpu.work": "Barrier Copy Dispatch Draw Shader Work",
    "kernel.hangs.report": "Hang",
    "kernel.limits": "Limits",
    "kernel.loop": "SimLoop now",
    "kernel.units": "ms ns us",
    "profiling": "profile",
    "runner.outcome": "Run",
    "runner.replay": "ReplayMismatch",
    "runner.run": "run",
    "workloads.loading": "load_workload",
    "workloads.workload": "Workload",
    "world.world": "note",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
_SUBMODULES = ("faults", "gpa", "native", "opencl")

if TYPE_CHECKING:
    from gpasim import faults as faults, native as native
    from gpasim.checks.expectations import ExpectationError as ExpectationError, expect as expect
    from gpasim.checks.goals import sometimes as sometimes
    from gpasim.checks.guards import (
        DeadlineMissed as DeadlineMissed,
        always as always,
        within as within,
    )
    from gpasim.checks.hazards import Hazard as Hazard, HazardError as HazardError
    from gpasim.counters.cards import Card as Card, find_card as find_card
    from gpasim.counters.catalogue import Catalogue as Catalogue, counters_for as counters_for
    from gpasim.counters.counter import Counter as Counter
    from gpasim.counters.plan import Plan as Plan
    from gpasim.errors import (
        GpaError as GpaError,
        GpasimError as GpasimError,
        GpaTimeout as GpaTimeout,
        InputError as InputError,
        Status as Status,
        UsageError as UsageError,
    )
    from gpasim.explore.causes import (
        Inconclusive as Inconclusive,
        NotDeterministic as NotDeterministic,
        RunStuck as RunStuck,
        WorkerDied as WorkerDied,
    )
    from gpasim.explore.findings import Failure as Failure, StressReport as StressReport
    from gpasim.explore.stress import prove as prove, stress as stress
    from gpasim.faults.base import MisplacedFault as MisplacedFault
    from gpasim.gpa.apis.dx12 import Dx12Device as Dx12Device
    from gpasim.gpa.apis.vulkan import QueueFamily as QueueFamily, VulkanDevice as VulkanDevice
    from gpasim.gpa.capture.calls import Capture as Capture
    from gpasim.gpa.capture.captures import CaptureState as CaptureState
    from gpasim.gpa.capture.results import StreamingResult as StreamingResult
    from gpasim.gpa.context import (
        CaptureSession as CaptureSession,
        Context as Context,
        Session as Session,
        open_context as open_context,
    )
    from gpasim.gpa.recording import Recorder as Recorder, Sample as Sample
    from gpasim.gpa.results import Results as Results, SampleResult as SampleResult
    from gpasim.gpa.sample_type import SampleType as SampleType
    from gpasim.gpa.session.context import ContextState as ContextState
    from gpasim.gpa.session.passes import PassState as PassState
    from gpasim.gpa.session.recorder import RecorderState as RecorderState
    from gpasim.gpa.session.samples import SampleState as SampleState
    from gpasim.gpa.session.session import SessionState as SessionState
    from gpasim.gpu.capture.tokens import ThreadTraceResult as ThreadTraceResult, Token as Token
    from gpasim.gpu.clock_modes import ClockMode as ClockMode
    from gpasim.gpu.device import (
        CommandList as CommandList,
        Gpu as Gpu,
        Queue as Queue,
        Submission as Submission,
    )
    from gpasim.gpu.execution.commands import CommandListState as CommandListState
    from gpasim.gpu.execution.device import DeviceLost as DeviceLost, GpuState as GpuState
    from gpasim.gpu.execution.fence import FenceState as FenceState
    from gpasim.gpu.execution.queue import (
        QueueState as QueueState,
        SubmissionState as SubmissionState,
    )
    from gpasim.gpu.fence import Fence as Fence
    from gpasim.gpu.image import Image as Image
    from gpasim.gpu.work import (
        Barrier as Barrier,
        Copy as Copy,
        Dispatch as Dispatch,
        Draw as Draw,
        Shader as Shader,
        Work as Work,
    )
    from gpasim.kernel.hangs.report import Hang as Hang
    from gpasim.kernel.limits import Limits as Limits
    from gpasim.kernel.loop import SimLoop as SimLoop, now as now
    from gpasim.kernel.units import ms as ms, ns as ns, us as us
    from gpasim.profiling import profile as profile
    from gpasim.runner.outcome import Run as Run
    from gpasim.runner.replay import ReplayMismatch as ReplayMismatch
    from gpasim.runner.run import run as run
    from gpasim.workloads.loading import load_workload as load_workload
    from gpasim.workloads.workload import Workload as Workload
    from gpasim.world.world import note as note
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
