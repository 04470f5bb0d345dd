"""Recorders: a session's view of one command list."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterable
from typing import Any, Final, NoReturn, Self

from gpasim.errors import GpaError, InputError, Status, is_whole
from gpasim.gpa.passes import SessionPass
from gpasim.gpa.samples import Part, Sample, SampleState
from gpasim.gpu.commands import CommandList, CommandListState
from gpasim.gpu.engine import Execution
from gpasim.timeline.entries import State, Subject
from gpasim.timeline.stateful import Stateful

_HIGHEST_ID: Final = 2**32 - 1


class RecorderState(State):
    """Whether a recorder still takes samples."""

    OPEN = enum.auto()
    ENDED = enum.auto()


class Recorder(Stateful[RecorderState]):
    """Marks samples on one list for one pass. Get one from `Session.record`.

    As a `with` block it ends the list, also on an error.
    """

    _FRESH = RecorderState.OPEN
    _FINAL = (RecorderState.ENDED,)

    def __init__(self, one_pass: SessionPass, commands: CommandList) -> None:
        self._pass = one_pass
        self._commands = commands
        self._parts: dict[int, Part] = {}
        self._copies: list[Part] = []
        self._open: Part | None = None
        self._ended = self._closed = self._finished = False
        self._ran = False
        """Whether the host can see that the list has finished, which a fault can delay."""
        commands._passengers.append(self)
        one_pass._recorders.append(self)
        one_pass._open_lists += 1
        one_pass._unrun_lists += 1
        subject = Subject("recorder", commands.name, one_pass._subject)
        super().__init__(one_pass._timeline, subject, RecorderState.OPEN)
        one_pass._review()

    @property
    def commands(self) -> CommandList:
        """The list that it records on."""
        return self._commands

    def begin_sample(self, sample_id: int) -> Sample:
        """Start a sample here. The id must be new in this pass, and samples do not nest."""
        self._check_exists()
        sample_id = checked_sample_id(sample_id)
        one_pass = self._pass
        one_pass._session._check_takes_samples()
        if sample_id in one_pass._samples:
            self._refuse(f"sample {sample_id} is in {one_pass} already. Use another id")
        self._check_free(f"begin sample {sample_id}")
        sample = Sample(one_pass, sample_id, secondary=self._commands.secondary)
        one_pass._samples[sample_id] = sample
        one_pass._invalid_samples += 1
        self._open_part(sample)
        return sample

    def end_sample(self) -> None:
        """End the sample that is open."""
        self._check_exists()
        self._check_open("end a sample")
        part, self._open = self._open, None
        if part is None:
            self._refuse(f"no sample is open on {self._commands}. Begin or continue one first")
        part.close()
        sample = part.sample
        if part is sample._parts[0]:
            if sample._continued:
                self._refuse(
                    f"sample {sample.id} was continued on {sample._parts[1].commands}. "
                    "End it there, and only there"
                )
            sample._ended = True
            self._pass._invalid_samples -= 1
        part.ended = True
        if sample._state is SampleState.RECORDING:
            sample._enter(SampleState.RECORDED)

    def sample(self, sample_id: int) -> SampleBlock:
        """Begin a sample, as a `with` block that ends it and gives the `Sample`."""
        return SampleBlock(self, self.begin_sample(sample_id))

    def continue_sample(self, sample_id: int) -> Sample:
        """Go on here with a sample that began on another list. Its result sums the parts."""
        self._check_exists()
        sample_id = checked_sample_id(sample_id)
        one_pass, commands = self._pass, self._commands
        sample = one_pass._samples.get(sample_id)
        if sample is None:
            problem = f"{one_pass} has no sample {sample_id} to continue. Begin it first."
            raise GpaError(Status.SAMPLE_NOT_FOUND, problem)
        if commands.secondary:
            self._refuse(f"{commands} is secondary. Continue a sample only on a primary list")
        self._check_free(f"continue sample {sample_id}")
        if sample_id in self._parts:
            self._refuse(f"{commands} holds a part of sample {sample_id} already. Use another list")
        if not (sample._ended or sample._continued):
            sample._continued = True
            one_pass._invalid_samples -= 1
        if sample._state is SampleState.COMPLETE:
            sample._enter(SampleState.PAUSED)
        self._open_part(sample)
        return sample

    def copy_samples(self, secondary: Recorder, ids: Iterable[int]) -> tuple[Sample, ...]:
        """Give new ids to what the samples of a secondary list read when it last ran here.

        Call it after each `commands.execute`. Ids go to the samples in the order of recording.
        """
        if not isinstance(secondary, Recorder) or not isinstance(ids, Iterable):
            raise InputError(
                "copy_samples takes the recorder of the secondary list and a list of new ids, "
                f"not {secondary!r} and {ids!r}."
            )
        secondary._check_exists()
        self._check_exists()
        ids = [checked_sample_id(sample_id) for sample_id in ids]
        one_pass, source = self._pass, secondary._commands
        if any(sample_id in one_pass._samples for sample_id in ids) or len(set(ids)) < len(ids):
            self._refuse(f"the ids {ids} are not all new in {one_pass}")
        if not source.secondary or self._commands.secondary:
            self._refuse("samples are copied from a secondary list to a primary one")
        if secondary._pass is not one_pass:
            self._refuse(f"{source} is in {secondary._pass}, and {self._commands} in {one_pass}")
        if not secondary._ended:
            self._refuse(f"{source} has not ended. End its recorder before copying from it")
        self._check_free("copy samples")
        if len(ids) != len(secondary._parts):
            self._refuse(f"{len(ids)} ids were given for {len(secondary._parts)} samples")
        for sample_id, original in zip(ids, secondary._parts.values(), strict=True):
            one_pass._samples[sample_id] = sample = Sample(one_pass, sample_id, secondary=False)
            sample._ended = True
            part = Part(sample, self._commands)
            part.copy(original)
            self._copies.append(part)
            sample._enter(SampleState.RECORDED)
            one_pass._session._watchdog.part_added(one_pass, part)
        return tuple(one_pass._samples[sample_id] for sample_id in ids)

    def end(self) -> None:
        """End the list. A sample that is open is cut here, and must be continued elsewhere."""
        self._check_exists()
        if self._ended:
            raise GpaError(Status.COMMAND_LIST_ALREADY_ENDED, f"{self} has ended already.")
        self._cut()
        self._ended = True
        self._pass._open_lists -= 1
        self._enter(RecorderState.ENDED)
        self._pass._review()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not self._ended and not (kind and self._pass._discarded):
            self.end()

    def _open_part(self, sample: Sample) -> None:
        self._parts[sample.id] = self._open = part = Part(sample, self._commands)
        part.open()
        self._pass._session._watchdog.part_added(self._pass, part)

    def _cut(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None

    def _list_closing(self) -> None:
        self._cut()
        self._closed = True
        self._commands._add_marker(self._list_ran)

    def _list_ran(self, _: Execution) -> None:
        commands, loop = self._commands, self._timeline._loop
        mishaps = commands._gpu._mishaps
        self._finished = True
        if mishaps.active and not self._ran and (delay := mishaps.result_delay(commands._subject)):
            loop.call_at_tick(loop.ticks + delay, self._results_arrive, commands.name)
        else:
            self._results_arrive()

    def _results_arrive(self) -> None:
        if not self._ran:
            self._ran = True
            self._pass._unrun_lists -= 1
            self._pass._review()

    def _list_aborted(self) -> None:
        self._open = None
        self._closed = True
        for part in (*self._parts.values(), *self._copies):
            part.abandon(self._abort_error)
        if not self._finished:
            self._pass._aborted = self
            self._pass._wake()
            self._pass._session._wake()

    def _abort_error(self) -> Exception:
        commands = self._commands
        if commands.state is CommandListState.ABORTED:
            return commands._gpu._abort_error(commands)
        return GpaError(Status.FAILED, f"{self._pass} lost {commands}: it was reset before it ran.")

    def _dead_end(self) -> Exception | None:
        return self._pass._dead_end() if self._pass._discarded else super()._dead_end()

    def _check_exists(self) -> None:
        if self._pass._discarded:
            session = self._pass._session
            fate = "deleted" if session.deleted else "reset"
            problem = f"{self} went with {session}, which was {fate}."
            raise GpaError(Status.COMMAND_LIST_NOT_FOUND, problem)

    def _check_open(self, action: str) -> None:
        if self._ended:
            self._refuse(f"cannot {action}: the recording of {self._commands} has ended")
        if self._closed:
            self._refuse(f"cannot {action}: {self._commands} has been submitted, executed or reset")

    def _check_free(self, action: str) -> None:
        self._check_open(action)
        if self._open is not None:
            self._refuse(
                f"cannot {action}: sample {self._open.sample.id} is open on {self._commands}, "
                "and samples do not nest. End it first"
            )

    def _refuse(self, problem: str) -> NoReturn:
        raise GpaError(Status.FAILED, f"{problem}.")


class SampleBlock:
    """What `Recorder.sample` returns."""

    def __init__(self, recorder: Recorder, sample: Sample) -> None:
        self._recorder = recorder
        self._sample = sample

    def __enter__(self) -> Sample:
        return self._sample

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._recorder.end_sample()
        except GpaError:
            if kind is None:  # otherwise it would hide the error that is on its way out
                raise


def checked_sample_id(value: Any) -> int:
    """Return a sample id as an int, or say why it is not one."""
    if type(value) is not int and is_whole(value):
        value = operator.index(value)
    if type(value) is not int or not 0 <= value <= _HIGHEST_ID:
        problem = f"A sample id is a whole number from 0 to {_HIGHEST_ID:,}, not {value!r}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    return value
