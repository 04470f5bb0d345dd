"""Recorders: a session's view of one command list."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Final, NoReturn

from gpasim.errors import GpaError, Status, is_whole
from gpasim.gpa.session.memory import ResultWrite
from gpasim.gpa.session.passes import PassImpl
from gpasim.gpa.session.ranges import SampleRange
from gpasim.gpa.session.samples import Origin, Part, SampleImpl, SampleState, origin_here
from gpasim.gpu.execution.commands import CommandListImpl, CommandListState
from gpasim.gpu.execution.engine import Execution
from gpasim.gpu.work import Work
from gpasim.kernel.subjects import State, Subject, actor_for
from gpasim.world.entity import Entity

_HIGHEST_ID: Final = 2**32 - 1


class RecorderState(State):
    """Whether a recorder still takes samples."""

    OPEN = enum.auto()
    ENDED = enum.auto()


class RecorderImpl(Entity[RecorderState]):
    """Marks samples on one list for one pass, and tells the pass when the list has run."""

    FRESH = RecorderState.OPEN
    FINAL = (RecorderState.ENDED,)

    def __init__(self, owner: PassImpl, commands: CommandListImpl) -> None:
        self.owner = owner
        self.commands = commands
        self.parts: dict[int, Part] = {}
        self.ended = False
        self.ran = False
        """Whether the host can see that the list has finished, which a fault can delay."""
        self._samples = owner.samples
        self._copies: list[Part] = []
        self._range: SampleRange | None = None
        self._open: Part | None = None
        self._is_shut = self._finished = False
        self._write = ResultWrite(owner.session.memory, commands)
        self._ended_at: int | None = None
        """The place of its last write, if it ended before its list closed."""
        commands.observers.append(self)
        owner.add_list(self)
        subject = Subject("recorder", commands.name, owner.subject)
        super().__init__(owner.world, subject, RecorderState.OPEN)
        owner.review()

    def begin_sample(self, sample_id: int) -> SampleImpl:
        self.check_exists()
        sample_id = checked_sample_id(sample_id)
        one_pass = self.owner
        one_pass.session.check_takes_samples()
        if sample_id in self._samples:
            self._refuse(f"sample {sample_id} is in {one_pass} already. Use another id")
        if self._is_shut or self._open is not None:
            self._refuse_to(f"begin sample {sample_id}")
        return self._begin(sample_id, origin_here(self.kernel))

    def sample_each(self, pieces: Sequence[Work]) -> None:
        """Fill a new list that no user holds, with a sample around each piece of work.

        They must be the first samples of their pass, and get the ids 0, 1, 2 and so on.
        """
        one_pass, commands = self.owner, self.commands
        origin, model = origin_here(self.kernel), commands.device.model
        # Results are read by the samples of pass 0, and `always` may look at any at once.
        costs = model.known_costs(pieces)
        if one_pass.index and costs and not self.kernel.instruments.settled:
            one_pass.range = self._range = SampleRange(one_pass, commands, costs, origin)
            return
        for sample_id, piece in enumerate(pieces):
            self._begin(sample_id, origin)
            commands.costs.append(model.cost(piece))
            self.end_sample()

    def _begin(self, sample_id: int, origin: Origin) -> SampleImpl:
        one_pass = self.owner
        sample = SampleImpl(one_pass, sample_id, self.commands, origin)
        self._samples[sample_id] = sample
        one_pass.invalid_samples += 1
        self._open_part(sample)
        return sample

    def end_sample(self) -> None:
        self.check_exists()
        if (part := self._open) is None:
            self._refuse_to("end a sample")
        part.last, self._open = self.commands.add_marker(part), None
        sample = part.sample
        if part is sample:
            if sample.continued:
                self._refuse(
                    f"sample {sample.id} was continued on {sample.parts[1].commands}. "
                    "End it there, and only there"
                )
            self.owner.invalid_samples -= 1
        part.ended = True
        if sample.state is SampleState.RECORDING:
            sample.enter(SampleState.RECORDED)

    def continue_sample(self, sample_id: int) -> SampleImpl:
        self.check_exists()
        sample_id = checked_sample_id(sample_id)
        one_pass, commands = self.owner, self.commands
        sample = self._samples.get(sample_id)
        if sample is None:
            problem = f"{one_pass} has no sample {sample_id} to continue. Begin it first."
            raise GpaError(Status.SAMPLE_NOT_FOUND, problem)
        if commands.secondary:
            self._refuse(f"{commands} is secondary. Continue a sample only on a primary list")
        if self._is_shut or self._open is not None:
            self._refuse_to(f"continue sample {sample_id}")
        if sample_id in self.parts:
            self._refuse(f"{commands} holds a part of sample {sample_id} already. Use another list")
        if not (sample.ended or sample.continued):
            sample.continued = True
            one_pass.invalid_samples -= 1
        self._open_part(sample.continue_on(commands, origin_here(self.kernel)))
        return sample

    def copy_samples(self, secondary: RecorderImpl, ids: Iterable[int]) -> list[SampleImpl]:
        secondary.check_exists()
        self.check_exists()
        ids = [checked_sample_id(sample_id) for sample_id in ids]
        one_pass, source = self.owner, secondary.commands
        if any(sample_id in self._samples for sample_id in ids) or len(set(ids)) < len(ids):
            self._refuse(f"the ids {ids} are not all new in {one_pass}")
        if not source.secondary or self.commands.secondary:
            self._refuse("samples are copied from a secondary list to a primary one")
        if secondary.owner is not one_pass:
            self._refuse(f"{source} is in {secondary.owner}, and {self.commands} in {one_pass}")
        if not secondary.ended:
            self._refuse(f"{source} has not ended. End its recorder before copying from it")
        if self._is_shut or self._open is not None:
            self._refuse_to("copy samples")
        if len(ids) != len(secondary.parts):
            self._refuse(f"{len(ids)} ids were given for {len(secondary.parts)} samples")
        origin = origin_here(self.kernel)
        for sample_id, original in zip(ids, secondary.parts.values(), strict=True):
            sample = SampleImpl(one_pass, sample_id, self.commands, origin)
            self._samples[sample_id] = sample
            sample.copy(original)
            self._copies.append(sample)
            sample.enter(SampleState.RECORDED)
            one_pass.add_part(sample)
        return [self._samples[sample_id] for sample_id in ids]

    def end(self) -> None:
        self.check_exists()
        if self.ended:
            raise GpaError(Status.COMMAND_LIST_ALREADY_ENDED, f"{self} has ended already.")
        self._cut()
        self._ended_at = len(self.commands.costs)
        self.ended = self._is_shut = True
        self.owner.open_lists -= 1
        self.enter(RecorderState.ENDED)
        self.owner.review()

    def _open_part(self, part: Part) -> None:
        self.parts[part.sample.id] = self._open = part
        self.commands.add_marker(part)
        self.owner.add_part(part)

    def _cut(self) -> None:
        if self._open is not None:
            self._open.last, self._open = self.commands.add_marker(self._open), None

    def list_closing(self) -> None:
        self._cut()
        self._is_shut = True
        end = self.commands.add_marker(self._list_ran)
        self.commands.add_marker_from(
            end if self._ended_at is None else self._ended_at, self._write
        )

    def _list_ran(self, run: Execution) -> None:
        commands, kernel, hooks = self.commands, self.kernel, self.world.hooks
        if not self._finished and self.owner.collected is None:  # a pass counts only the first run
            self.owner.show_progress(run.place())
        self._finished = True
        if hooks.active and not self.ran and (delay := hooks.result_delay(commands.subject)):
            kernel.call_at_tick(
                kernel.ticks + delay, self._results_arrive, actor_for(commands.subject)
            )
        else:
            self._results_arrive()

    def _results_arrive(self) -> None:
        if not self.ran:
            self.ran = True
            self.owner.unrun_lists -= 1
            self.owner.review()

    def list_aborted(self) -> None:
        self._open = None
        self._is_shut = True
        if self._range is not None:
            self.owner.expand()
            self.parts = dict(enumerate(self._range.samples))
        for part in (*self.parts.values(), *self._copies):
            part.abandon(self.abort_error)
        if not self._finished:
            self.owner.lose_list(self)

    def abort_error(self) -> Exception:
        commands = self.commands
        if commands.state is CommandListState.ABORTED:
            return commands.device.abort_error(commands)
        return GpaError(Status.FAILED, f"{self.owner} lost {commands}: it was reset before it ran.")

    def terminal_error(self) -> Exception | None:
        return self.owner.terminal_error() if self.owner.discarded else super().terminal_error()

    def check_exists(self) -> None:
        if self.owner.discarded:
            session = self.owner.session
            fate = "deleted" if session.deleted else "reset"
            problem = f"{self} went with {session.subject}, which was {fate}."
            raise GpaError(Status.COMMAND_LIST_NOT_FOUND, problem)

    def _refuse_to(self, action: str) -> NoReturn:
        """Say why no sample can start here, or none can end."""
        commands = self.commands
        if self.ended:
            self._refuse(f"cannot {action}: the recording of {commands} has ended")
        if self._is_shut:
            self._refuse(f"cannot {action}: {commands} has been submitted, executed or reset")
        if self._open is None:
            self._refuse(f"no sample is open on {commands}. Begin or continue one first")
        self._refuse(
            f"cannot {action}: sample {self._open.sample.id} is open on {commands}, "
            "and samples do not nest. End it first"
        )

    def _refuse(self, problem: str) -> NoReturn:
        raise GpaError(Status.FAILED, f"{problem}.")


def checked_sample_id(value: Any) -> int:
    """Return a sample id as an int, or say why it is not one."""
    if type(value) is not int and is_whole(value):
        value = operator.index(value)
    if type(value) is not int or not 0 <= value <= _HIGHEST_ID:
        problem = f"A sample id is a whole number from 0 to {_HIGHEST_ID:,}, not {value!r}."
        raise GpaError(Status.INVALID_PARAMETER, problem)
    return value
