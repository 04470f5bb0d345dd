"""GPUPerfAPI's C functions, under their own names, for rehearsing a port line by line.

Each takes the arguments of the C function, in the same order, and returns a `Status`; none raises
`GpaError`. None is NULL, an output pointer is an `Out`, and a call that blocks in C is awaited.
The ids are the `Context`, `Session` and `Recorder` objects themselves, so the two styles mix.
"""

from typing import TYPE_CHECKING

from gpasim._pointers import Out as Out
from gpasim.gpa.flat._captures import (
    GpaSpmBegin as GpaSpmBegin,
    GpaSpmCalculateDerivedCounters as GpaSpmCalculateDerivedCounters,
    GpaSpmEnd as GpaSpmEnd,
    GpaSpmGetSampleResult as GpaSpmGetSampleResult,
    GpaSpmGetSampleResultSize as GpaSpmGetSampleResultSize,
    GpaSpmSetDuration as GpaSpmSetDuration,
    GpaSpmSetSampleInterval as GpaSpmSetSampleInterval,
    GpaSqttBegin as GpaSqttBegin,
    GpaSqttEnd as GpaSqttEnd,
    GpaSqttGetComputeUnitId as GpaSqttGetComputeUnitId,
    GpaSqttGetInstructionMask as GpaSqttGetInstructionMask,
    GpaSqttGetSampleResult as GpaSqttGetSampleResult,
    GpaSqttGetSampleResultSize as GpaSqttGetSampleResultSize,
    GpaSqttSetComputeUnitId as GpaSqttSetComputeUnitId,
    GpaSqttSetInstructionMask as GpaSqttSetInstructionMask,
    GpaSqttSpmBegin as GpaSqttSpmBegin,
    GpaSqttSpmEnd as GpaSqttSpmEnd,
)
from gpasim.gpa.flat._constants import *  # noqa: F403
from gpasim.gpa.flat._contexts import (
    GpaCloseContext as GpaCloseContext,
    GpaGetDeviceAndRevisionId as GpaGetDeviceAndRevisionId,
    GpaGetDeviceGeneration as GpaGetDeviceGeneration,
    GpaGetDeviceMaxLdsBytes as GpaGetDeviceMaxLdsBytes,
    GpaGetDeviceMaxVgprs as GpaGetDeviceMaxVgprs,
    GpaGetDeviceMaxWaveSlots as GpaGetDeviceMaxWaveSlots,
    GpaGetDeviceName as GpaGetDeviceName,
    GpaGetSupportedSampleTypes as GpaGetSupportedSampleTypes,
    GpaOpenContext as GpaOpenContext,
    GpaUpdateDeviceInformation as GpaUpdateDeviceInformation,
)
from gpasim.gpa.flat._counters import (
    GpaDisableAllCounters as GpaDisableAllCounters,
    GpaDisableCounter as GpaDisableCounter,
    GpaDisableCounterByName as GpaDisableCounterByName,
    GpaEnableAllCounters as GpaEnableAllCounters,
    GpaEnableCounter as GpaEnableCounter,
    GpaEnableCounterByName as GpaEnableCounterByName,
    GpaGetCounterDataType as GpaGetCounterDataType,
    GpaGetCounterDescription as GpaGetCounterDescription,
    GpaGetCounterGroup as GpaGetCounterGroup,
    GpaGetCounterIndex as GpaGetCounterIndex,
    GpaGetCounterName as GpaGetCounterName,
    GpaGetCounterSampleType as GpaGetCounterSampleType,
    GpaGetCounterUsageType as GpaGetCounterUsageType,
    GpaGetCounterUuid as GpaGetCounterUuid,
    GpaGetDataTypeAsStr as GpaGetDataTypeAsStr,
    GpaGetEnabledIndex as GpaGetEnabledIndex,
    GpaGetNumCounters as GpaGetNumCounters,
    GpaGetNumEnabledCounters as GpaGetNumEnabledCounters,
    GpaGetPassCount as GpaGetPassCount,
    GpaGetUsageTypeAsStr as GpaGetUsageTypeAsStr,
    GpaIsCounterEnabled as GpaIsCounterEnabled,
)
from gpasim.gpa.flat._library import (
    GpaDestroy as GpaDestroy,
    GpaGetFuncTable as GpaGetFuncTable,
    GpaGetStatusAsStr as GpaGetStatusAsStr,
    GpaGetVersion as GpaGetVersion,
    GpaInitialize as GpaInitialize,
    GpaRegisterLoggingCallback as GpaRegisterLoggingCallback,
)
from gpasim.gpa.flat._sessions import (
    GpaAbortSession as GpaAbortSession,
    GpaBeginCommandList as GpaBeginCommandList,
    GpaBeginSample as GpaBeginSample,
    GpaBeginSession as GpaBeginSession,
    GpaContinueSampleOnCommandList as GpaContinueSampleOnCommandList,
    GpaCopySecondarySamples as GpaCopySecondarySamples,
    GpaCreateSession as GpaCreateSession,
    GpaDeleteSession as GpaDeleteSession,
    GpaEndCommandList as GpaEndCommandList,
    GpaEndSample as GpaEndSample,
    GpaEndSession as GpaEndSession,
    GpaGetSampleCount as GpaGetSampleCount,
    GpaGetSampleId as GpaGetSampleId,
    GpaGetSampleResult as GpaGetSampleResult,
    GpaGetSampleResultSize as GpaGetSampleResultSize,
    GpaIsPassComplete as GpaIsPassComplete,
    GpaIsSessionComplete as GpaIsSessionComplete,
    GpaResetSession as GpaResetSession,
)

if not TYPE_CHECKING:
    __all__ = [name for name in dir() if name.startswith(("Gpa", "kGpa", "Out"))]
