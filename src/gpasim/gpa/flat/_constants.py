"""The constants of the C header, under their own names and with their own values."""

# ruff: noqa: N816

from typing import TYPE_CHECKING, Final

from gpasim.errors import Status
from gpasim.gpa.open_flags import OpenFlags
from gpasim.gpa.sample_type import SampleType

kGpaStatusOk: Final = Status.OK
kGpaStatusResultNotReady: Final = Status.RESULT_NOT_READY
kGpaStatusErrorNullPointer: Final = Status.NULL_POINTER
kGpaStatusErrorContextNotOpen: Final = Status.CONTEXT_NOT_OPEN
kGpaStatusErrorContextAlreadyOpen: Final = Status.CONTEXT_ALREADY_OPEN
kGpaStatusErrorIndexOutOfRange: Final = Status.INDEX_OUT_OF_RANGE
kGpaStatusErrorCounterNotFound: Final = Status.COUNTER_NOT_FOUND
kGpaStatusErrorAlreadyEnabled: Final = Status.ALREADY_ENABLED
kGpaStatusErrorNoCountersEnabled: Final = Status.NO_COUNTERS_ENABLED
kGpaStatusErrorNotEnabled: Final = Status.NOT_ENABLED
kGpaStatusErrorCommandListAlreadyEnded: Final = Status.COMMAND_LIST_ALREADY_ENDED
kGpaStatusErrorCommandListAlreadyStarted: Final = Status.COMMAND_LIST_ALREADY_STARTED
kGpaStatusErrorCommandListNotEnded: Final = Status.COMMAND_LIST_NOT_ENDED
kGpaStatusErrorNotEnoughPasses: Final = Status.NOT_ENOUGH_PASSES
kGpaStatusErrorSampleNotStarted: Final = Status.SAMPLE_NOT_STARTED
kGpaStatusErrorSampleAlreadyStarted: Final = Status.SAMPLE_ALREADY_STARTED
kGpaStatusErrorSampleNotEnded: Final = Status.SAMPLE_NOT_ENDED
kGpaStatusErrorCannotChangeCountersWhenSampling: Final = Status.CANNOT_CHANGE_COUNTERS_WHEN_SAMPLING
kGpaStatusErrorSessionNotFound: Final = Status.SESSION_NOT_FOUND
kGpaStatusErrorSampleNotFound: Final = Status.SAMPLE_NOT_FOUND
kGpaStatusErrorContextNotFound: Final = Status.CONTEXT_NOT_FOUND
kGpaStatusErrorCommandListNotFound: Final = Status.COMMAND_LIST_NOT_FOUND
kGpaStatusErrorReadingSampleResult: Final = Status.READING_SAMPLE_RESULT
kGpaStatusErrorVariableNumberOfSamplesInPasses: Final = Status.VARIABLE_NUMBER_OF_SAMPLES_IN_PASSES
kGpaStatusErrorFailed: Final = Status.FAILED
kGpaStatusErrorHardwareNotSupported: Final = Status.HARDWARE_NOT_SUPPORTED
kGpaStatusErrorDriverNotSupported: Final = Status.DRIVER_NOT_SUPPORTED
kGpaStatusErrorApiNotSupported: Final = Status.API_NOT_SUPPORTED
kGpaStatusErrorInvalidParameter: Final = Status.INVALID_PARAMETER
kGpaStatusErrorLibLoadFailed: Final = Status.LIB_LOAD_FAILED
kGpaStatusErrorLibLoadMajorVersionMismatch: Final = Status.LIB_LOAD_MAJOR_VERSION_MISMATCH
kGpaStatusErrorLibLoadMinorVersionMismatch: Final = Status.LIB_LOAD_MINOR_VERSION_MISMATCH
kGpaStatusErrorGpaNotInitialized: Final = Status.GPA_NOT_INITIALIZED
kGpaStatusErrorGpaAlreadyInitialized: Final = Status.GPA_ALREADY_INITIALIZED
kGpaStatusErrorSampleInSecondaryCommandList: Final = Status.SAMPLE_IN_SECONDARY_COMMAND_LIST
kGpaStatusErrorIncompatibleSampleTypes: Final = Status.INCOMPATIBLE_SAMPLE_TYPES
kGpaStatusErrorSessionAlreadyStarted: Final = Status.SESSION_ALREADY_STARTED
kGpaStatusErrorSessionNotStarted: Final = Status.SESSION_NOT_STARTED
kGpaStatusErrorSessionNotEnded: Final = Status.SESSION_NOT_ENDED
kGpaStatusErrorInvalidDataType: Final = Status.INVALID_DATA_TYPE
kGpaStatusErrorInvalidCounterEquation: Final = Status.INVALID_COUNTER_EQUATION
kGpaStatusErrorTimeout: Final = Status.TIMEOUT
kGpaStatusErrorLibAlreadyLoaded: Final = Status.LIB_ALREADY_LOADED
kGpaStatusErrorOtherSessionActive: Final = Status.OTHER_SESSION_ACTIVE
kGpaStatusErrorException: Final = Status.EXCEPTION
kGpaStatusErrorInvalidCounterGroupData: Final = Status.INVALID_COUNTER_GROUP_DATA

kGpaInitializeDefaultBit: Final = 0x00
kGpaInitializeSimultaneousQueuesEnableBit: Final = 0x01
kGpaInitializeEnableSqttBit: Final = 0x03

kGpaOpenContextDefaultBit: Final = OpenFlags.DEFAULT
kGpaOpenContextHideDerivedCountersBit: Final = OpenFlags.HIDE_DERIVED_COUNTERS
kGpaOpenContextHidePublicCountersBit: Final = OpenFlags.HIDE_DERIVED_COUNTERS
kGpaOpenContextClockModeNoneBit: Final = OpenFlags.CLOCK_MODE_NONE
kGpaOpenContextClockModePeakBit: Final = OpenFlags.CLOCK_MODE_PEAK
kGpaOpenContextClockModeMinMemoryBit: Final = OpenFlags.CLOCK_MODE_MIN_MEMORY
kGpaOpenContextClockModeMinEngineBit: Final = OpenFlags.CLOCK_MODE_MIN_ENGINE
kGpaOpenContextEnableHardwareCountersBit: Final = OpenFlags.ENABLE_HARDWARE_COUNTERS

kGpaLoggingNone: Final = 0x00
kGpaLoggingError: Final = 0x01
kGpaLoggingMessage: Final = 0x02
kGpaLoggingErrorAndMessage: Final = 0x03
kGpaLoggingTrace: Final = 0x04
kGpaLoggingErrorAndTrace: Final = 0x05
kGpaLoggingMessageAndTrace: Final = 0x06
kGpaLoggingErrorMessageAndTrace: Final = 0x07
kGpaLoggingAll: Final = 0xFF

kGpaDataTypeFloat64: Final = 0
kGpaDataTypeUint64: Final = 1

kGpaUsageTypeRatio: Final = 0
kGpaUsageTypePercentage: Final = 1
kGpaUsageTypeCycles: Final = 2
kGpaUsageTypeMilliseconds: Final = 3
kGpaUsageTypeBytes: Final = 4
kGpaUsageTypeItems: Final = 5
kGpaUsageTypeKilobytes: Final = 6
kGpaUsageTypeNanoseconds: Final = 7

kGpaHwGenerationGfx7: Final = 4
kGpaHwGenerationGfx8: Final = 5
kGpaHwGenerationGfx9: Final = 6
kGpaHwGenerationGfx10: Final = 7
kGpaHwGenerationGfx103: Final = 8
kGpaHwGenerationGfx11: Final = 9
kGpaHwGenerationGfx12: Final = 13

kGpaCommandListNone: Final = 0
kGpaCommandListPrimary: Final = 1
kGpaCommandListSecondary: Final = 2

kGpaCounterSampleTypeDiscrete: Final = 0x01
kGpaCounterSampleTypeStreaming: Final = 0x02

kGpaContextSampleTypeDiscreteCounter: Final = 0x01
kGpaContextSampleTypeStreamingCounter: Final = 0x02
kGpaContextSampleTypeSqtt: Final = 0x04

kGpaSessionSampleTypeDiscreteCounter: Final = SampleType.DISCRETE
kGpaSessionSampleTypeStreamingCounter: Final = SampleType.STREAMING
kGpaSessionSampleTypeSqtt: Final = SampleType.SQTT
kGpaSessionSampleTypeStreamingCounterAndSqtt: Final = SampleType.STREAMING_AND_SQTT

kGpaSqttInstructionTypeNone: Final = 0x00
kGpaSqttInstructionTypeAll: Final = 0x7FFFFFFF

if not TYPE_CHECKING:
    __all__ = [name for name in dir() if name.startswith("kGpa")]
