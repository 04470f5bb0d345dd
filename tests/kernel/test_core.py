"""Actors, the one wait, instruments and kinds of decision."""

import asyncio

import pytest

import gpasim
from gpasim import Gpu, us
from gpasim._faces import impl_of
from gpasim.kernel.loop import running_kernel
from tests.helpers import CARD, simulated, work_list


def test_an_actors_identity_follows_neither_its_name_nor_the_schedule():
    async def leaf(path, found):
        found[path] = running_kernel().tasks.current().identity

    async def parent(number, found, name):
        await asyncio.sleep(1)
        await asyncio.gather(
            *(asyncio.create_task(leaf((number, n), found), name=name) for n in "ab")
        )

    def identities(seed, name):
        async def scenario():
            await asyncio.gather(*(parent(number, found, name) for number in range(4)))

        found = {}
        gpasim.run(scenario, seed=seed)
        return found

    plain = identities(None, "same")
    assert len(set(plain.values())) == 8
    assert all(identities(seed, f"other {seed}") == plain for seed in range(5))


def test_the_timeline_has_who_waited_for_what_and_who_ended_it():
    async def scenario():
        gpu = Gpu(CARD)
        fence = gpu.fence(name="go")
        sent = gpu.graphics.submit(work_list(gpu, 10), wait=fence, name="frame")
        with pytest.raises(TimeoutError):
            await sent.wait(timeout=5 * us)
        fence.signal()
        await sent

    waits = impl_of(gpasim.run(scenario).timeline).waits()
    assert [(str(w.actor), str(w.subject), *w[2:5], str(w.ended_by)) for w in waits] == [
        ("task 'scenario'", "submission 'frame'", 0, 5000, 5000, "None"),
        ("task 'queue graphics'", "fence 'go'", 0, None, 5000, "task 'scenario'"),
        ("task 'scenario'", "submission 'frame'", 5000, None, 15000, "task 'queue graphics'"),
    ]


def test_a_bounded_timeline_lets_old_waits_go():
    async def scenario():
        gpu = Gpu(CARD)
        for _ in range(200):
            await gpu.graphics.submit(work_list(gpu, 10))

    waits = list(impl_of(gpasim.run(scenario, keep=20).timeline).waits())
    assert (len(waits) <= 40, waits[-1].until) == (True, 2_000_000)


@simulated
async def test_instruments_hear_a_submissions_way():
    gpu, heard, instruments = Gpu(CARD), [], running_kernel().instruments
    instruments.submitted += (lambda sent: heard.append(f"submitted {sent.name}"),)
    instruments.wait_began += (lambda wait: heard.append(f"{wait.actor.name} waits"),)
    instruments.ran += (lambda sent, ran: heard.append(f"ran {ran.commands.name} to {ran.end}"),)
    instruments.wait_ended += (lambda row: heard.append("woke"),)
    asyncio.current_task().set_name("main")
    await gpu.graphics.submit(work_list(gpu, 1, name="a"), work_list(gpu, 2, name="b"), name="s")
    assert heard == ["submitted s", "main waits", "ran a to 1000", "ran b to 3000", "woke"]


def test_a_list_that_outlasts_many_changes_of_pace_keeps_them_all():
    async def scenario():
        gpu = Gpu(CARD)
        long, short = gpu.graphics.submit(work_list(gpu, 100_000)), work_list(gpu, 5)
        for _ in range(1500):
            await asyncio.sleep(5 * us)
            await gpu.compute.submit(short)
        await long
        return impl_of(long).subject.lists[0].knots()

    knots = gpasim.run(scenario).value
    assert (len(knots), knots[-1][1]) == (3002, 100_000_000)
    assert knots == sorted(knots)
