"""Every outcome of a small program, by brute force. It uses nothing of gpasim's, nor asyncio.

A program is a list of tasks, each a list of operations. Times are in whole units:

    ("sleep", n)  ("sleep_until", n)  ("past", n)      the last one logs whether the clock is past n
    ("set", flag)  ("wait", flag)
    ("submit", queue, n)  ("await",)  ("await", n)  ("poll",)    on the task's latest submission

A task logs each operation when it is through with it, and the outcome is the whole log.
"""

import contextlib
import math


class Tied(Exception):
    pass


class Machine:
    """One run. `choose(n)` picks one of n options."""

    def __init__(self, program, late, amounts, parts, with_ties, choose):
        self.late_left, self.amounts, self.parts = late, amounts, parts
        self.with_ties, self.choose = with_ties, choose
        self.now, self.log, self.timers = 0, [], []
        self.flags, self.waiting, self.free_at = set(), {}, {}
        self.ready = [self.task(name, operations) for name, operations in enumerate(program)]

    def lateness(self):
        amount = self.amounts[self.choose(len(self.amounts))] if self.late_left else 0
        self.late_left -= amount > 0
        return amount

    def is_before(self, one, other):
        if one == other and not self.with_ties:
            raise Tied
        return one < other or (one == other and self.choose(2))

    def task(self, name, operations):
        done_at = None
        for kind, *arguments in operations:
            answer, last = None, arguments[-1] if arguments else math.inf
            if kind == "sleep":
                yield self.now + last * self.parts + self.lateness()
            elif kind == "sleep_until":
                yield last * self.parts + self.lateness() if self.now < last * self.parts else None
            elif kind == "past":
                answer = self.now > last * self.parts
            elif kind == "set":
                self.flags.add(last)
                self.ready += self.waiting.pop(last, [])
            elif kind == "wait" and last not in self.flags:
                yield last
            elif kind == "submit":
                start = max(self.now + self.lateness(), self.free_at.get(arguments[0], 0))
                done_at = self.free_at[arguments[0]] = start + last * self.parts
            elif kind == "poll":
                answer = bool(self.is_before(done_at, self.now))
            elif kind == "await":
                deadline, answer = self.now + last * self.parts, True
                if done_at > deadline:
                    answer = False
                    yield deadline
                elif not self.is_before(done_at, self.now):
                    yield done_at + self.lateness()
            self.log.append((name, answer))

    def run(self):
        while self.ready or self.timers:
            if not self.ready:
                self.now = min(time for time, _ in self.timers)
                self.ready = [task for time, task in self.timers if time == self.now]
                self.timers = [each for each in self.timers if each[0] != self.now]
                if len(self.ready) > 1 and not self.with_ties:
                    raise Tied
            is_open = self.with_ties and self.now > 0
            task = self.ready.pop(self.choose(len(self.ready)) if is_open else 0)
            until = next(task, task)
            if isinstance(until, str):
                self.waiting.setdefault(until, []).append(task)
            elif until is None or until == self.now:
                self.ready.append(task)
            elif until is not task:
                self.timers.append((until, task))
        return tuple(self.log)


def outcomes(program, late, *, with_ties):
    """Return all outcomes with up to `late` late events.

    With ties, whatever is ready at one instant goes in any order, which is all that a machine can
    do. Without, runs that have a tie are left out, which leaves what every machine can do.
    """
    parts = late + 1  # so many late events can fall, in any order, between two whole times
    horizon = sum(op[-1] for task in program for op in task if isinstance(op[-1], int)) + 1
    found, picks = set(), []
    while True:
        taken = []

        def choose(options, taken=taken):
            picked = picks[len(taken)] if len(taken) < len(picks) else 0
            taken.append((picked, options))
            return picked

        machine = Machine(program, late, range(horizon * parts), parts, with_ties, choose)
        with contextlib.suppress(Tied):
            found.add(machine.run())
        while taken and taken[-1][0] + 1 == taken[-1][1]:
            taken.pop()
        if not taken:
            return found
        picks[:] = [*(picked for picked, _ in taken[:-1]), taken[-1][0] + 1]
