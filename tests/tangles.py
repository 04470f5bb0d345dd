"""Made-up scenarios in which much happens at one instant, so that any change of order shows.

Each notes on the timeline what it sees, errors included, so its digest covers that too.
"""

import asyncio
import functools
import random
import re

import anyio

import gpasim
from gpasim import Copy, Dispatch, GpasimError, Gpu, faults, note, open_context, us
from tests.helpers import CARD

MICROS = (0, 5, 5, 10, 10, 20, 33)
FAULTS = (
    faults.Jitter(5 * us, chance=0.3),
    faults.QueueStall(10 * us, chance=0.2),
    faults.ClockChange("min_engine", chance=0.2),
    faults.DeviceLoss(at=60 * us),
    faults.GpuHang(at=40 * us, lost_after=20 * us),
    faults.GpuHang(at=50 * us, lost_after=None),
)


def run_tangle(number, replay=None):
    """Return the `Run` of the tangle with this number, whether it failed or not."""
    draw = random.Random(number).random
    seed = number if draw() < 0.4 else None
    return gpasim.run(
        functools.partial(Tangle(draw).scenario),
        seed=seed if replay is None else None,
        replay=replay,
        faults=[fault for fault in FAULTS if draw() < 0.06],
        allow_hazards=True,
        keep=40 if draw() < 0.1 else None,
        check=False,
    )


def without_places(error):
    return re.sub(r"\S*\.py:\d+", "", f"{type(error).__name__}: {error}")


class Tangle:
    def __init__(self, draw):
        self.draw = draw
        self.lists, self.sent, self.tasks = [], [], []

    def pick(self, options):
        return options[int(self.draw() * len(options))]

    def pause(self):
        return self.pick(MICROS) * us

    async def scenario(self):
        self.gpu = gpu = Gpu(
            CARD, latency=self.pick([0, 0, 5 * us]), latency_spread=self.pick([0, 15 * us])
        )
        self.queues = [gpu.graphics, gpu.compute, gpu.create_queue("compute")][
            : self.pick([1, 2, 3])
        ]
        self.fence, self.signals = gpu.fence(), 0
        self.bundle = gpu.command_list(secondary=True).add(Dispatch(duration=5 * us))
        self.context = None
        if self.draw() < 0.4:
            self.context = open_context(gpu, clock_mode=self.pick(["profiling", "none"]))
        if self.draw() < 0.15:
            gpasim.always(self.peek)
        self.tasks = [asyncio.create_task(self.worker()) for _ in range(self.pick([1, 2, 4]))]
        await asyncio.wait(self.tasks)

    def peek(self):
        self.draw()  # so that one call more or less changes all that follows
        return True

    def look(self, who):
        things = [*self.queues, *self.sent[-3:], *self.lists[-3:]]
        names = sorted(task.get_name() for task in asyncio.all_tasks())
        note(f"{who} sees {' '.join(thing.state.name for thing in things)} among {names}")

    async def worker(self):
        acts = [self.submit] * 5 + [self.await_some] * 3 + [self.sleep] * 2
        acts += [self.round_trip] * 3 + [self.callback, self.sample, self.cut_short, self.rarely]
        for _ in range(self.pick([4, 12, 25])):
            try:
                await self.pick(acts)()
            except (GpasimError, TimeoutError) as error:
                note(without_places(error))
            self.look("a worker")

    def some_list(self):
        if self.lists and self.draw() < 0.4:
            commands = self.pick(self.lists)
            if self.draw() < 0.8:
                return commands
            commands.reset()
        else:
            self.lists.append(commands := self.gpu.command_list())
        for _ in range(self.pick([0, 1, 1, 1, 2, 3])):
            commands.add(self.pick([Dispatch, Dispatch, Copy])(duration=self.pause()))
            if self.draw() < 0.1:
                commands.execute(self.bundle)
        return commands

    async def submit(self):
        lists = [self.some_list() for _ in range(self.pick([0, 1, 1, 1, 1, 1, 2]))]
        options = {}
        if self.draw() < 0.15:
            options["wait"] = self.pick([self.fence.at(self.signals), *self.sent[-3:]])
        if self.draw() < 0.2:
            options["signal"] = self.fence.at(self.signals + 1)
        self.sent.append(self.pick(self.queues).submit(*lists, **options))
        self.signals += "signal" in options

    async def round_trip(self):
        await self.submit()
        await self.sent[-1]

    async def await_some(self):
        thing = self.pick([*self.queues, *self.sent[-4:], *self.lists[-1:]])
        if self.draw() < 0.5 and not isinstance(thing, gpasim.CommandList):
            await thing
        elif self.draw() < 0.7:
            await thing.wait(timeout=self.pause())
        else:
            await self.fence.wait(self.signals, timeout=self.pause())

    async def sleep(self):
        await asyncio.sleep(self.pause())

    async def callback(self):
        loop = asyncio.get_running_loop()
        timer = loop.call_later(self.pause(), self.look, "a timer")
        loop.call_later(self.pause(), loop.call_soon, self.look, "a callback")
        if self.draw() < 0.3:
            loop.call_later(self.pause(), timer.cancel)

    async def sample(self):
        if self.context is not None:
            work = [Dispatch(duration=self.pause() + 1 * us) for _ in range(2)]
            with anyio.move_on_after(300 * us):
                results = await gpasim.profile(self.context, work, ["GPUTime", "CSBusy"])
                note(results.to_numpy().tolist())

    async def cut_short(self):
        await self.submit()
        sent = self.sent[-1]
        if self.draw() < 0.3:
            await asyncio.wait_for(sent, self.pause())
        elif self.draw() < 0.5:
            with gpasim.within(self.pause()):
                await sent
        else:
            with anyio.move_on_after(self.pause()):
                async with anyio.create_task_group() as group:
                    for _ in range(3):
                        group.start_soon(self.outlast, sent)

    async def outlast(self, sent):
        try:
            await sent
        except GpasimError as error:
            note(without_places(error))
        finally:
            self.look("a child")

    async def rarely(self):
        loop = asyncio.get_running_loop()
        if self.draw() < 0.3:
            loop.call_later(self.pause(), self.cancel_queue)
        elif self.draw() < 0.2:
            self.cancel_queue()
        elif self.draw() < 0.3:
            loop.call_later(self.pause(), self.pick(self.tasks).cancel)
        elif self.draw() < 0.1:
            await self.pick(self.queues).submit(wait=self.fence.at(self.signals + 2))

    def cancel_queue(self):
        name = f"queue {self.pick(self.queues).name}"
        for task in asyncio.all_tasks():
            if task.get_name() == name:
                task.cancel()
