"""Images in `reads=` and `writes=`, and the present that reads them."""

import asyncio
import copy
import json
import pickle

import pytest

import gpasim
from gpasim import Barrier, Dispatch, Draw, Gpu, InputError, UsageError, faults, ms
from tests.helpers import CARD, simulated

DRAW, POST = Draw(name="scene", duration=2 * ms), Dispatch(name="post", duration=1 * ms)


def races(body, **options):
    async def scenario():
        gpu = Gpu(CARD)
        await body(gpu, gpu.swapchain(images=2))

    return gpasim.run(scenario, allow_hazards=["data-race"], **options).hazards


def draw(gpu, image, **options):
    return gpu.graphics.submit(gpu.command_list(name="frame").add(DRAW, writes=image), **options)


@simulated
async def test_an_image_is_its_index():
    gpu = Gpu(CARD)
    chain = gpu.swapchain()
    _, image = await chain.acquire(), await chain.acquire()
    assert (image, "ab"[image], {1: "one"}[image], image + 1) == (1, "b", "one", 2)
    assert [repr(image), f"{image} {image:02}", json.dumps([image])] == ["1", "1 01", "[1]"]
    assert pickle.loads(pickle.dumps(image)) == 1
    gpu.command_list().add(DRAW, writes=[copy.deepcopy(image), gpu.buffer(size=4)])
    with pytest.raises(InputError, match=r"the very value that `await chain\.acquire"):
        gpu.command_list().add(DRAW, writes=int(image))
    with pytest.raises(UsageError, match=r"image 1 of swapchain .* belongs to another GPU"):
        Gpu(CARD).command_list().add(DRAW, reads=image)
    await chain.present(int(image))


@pytest.mark.parametrize("ending", ["returns", "stays"])
@pytest.mark.parametrize(
    "order", ["nothing", "sleep", "other work", "wait=", "fence", "later work", "await"]
)
def test_a_present_must_come_after_the_work_that_draws(order, ending, tmp_path):
    async def body(gpu, chain):
        image, fence = await chain.acquire(), gpu.fence()
        before = gpu.graphics.submit(gpu.command_list().add(POST))
        drawn = draw(gpu, image, signal=fence)
        after = gpu.graphics.submit(gpu.command_list().add(POST))
        if order in ("sleep", "await"):
            await (drawn if order == "await" else asyncio.sleep(1))
        waits = {"other work": before, "wait=": drawn, "fence": fence, "later work": after}
        chain.present(image, wait=waits.get(order, ()))
        if ending == "stays":
            await asyncio.sleep(1)

    hazards = races(body)
    assert len(hazards) == (order in ("nothing", "sleep", "other work"))
    for hazard in hazards:
        assert hazard.message == (
            "'scene' in list 'frame' on queue 'graphics' draws into image 0 of swapchain "
            "'swapchain-1', and task 'scenario' presents image 0 of swapchain 'swapchain-1'. "
            "Nothing orders them: pass wait= with submission 'frame', or a fence that it signals, "
            "when you present."
        )
        assert "A swapchain waits for no queue" in hazard.fix
        assert hazard.steps[-1].site.code.startswith("chain.present(")


@pytest.mark.parametrize("drawn_before", [False, True])
@pytest.mark.parametrize("until", ["presented", "shown", "free", "other acquired", "acquired"])
def test_an_image_that_was_presented_must_be_acquired_before_it_is_drawn_into(until, drawn_before):
    async def body(gpu, chain):
        image = await chain.acquire()
        shown = chain.present(image, wait=draw(gpu, image) if drawn_before else ())
        if until != "presented":
            await shown
        if until not in ("presented", "shown"):
            other = chain.present(await chain.acquire())
            if until != "other acquired":
                await other
        if until == "acquired":
            assert await chain.acquire() == image
        draw(gpu, image)

    hazards = races(body)
    assert len(hazards) == (until != "acquired")
    assert all("until you acquire it again" in hazard.message for hazard in hazards)


def test_a_present_may_wait_for_work_that_is_submitted_later():
    async def body(gpu, chain):
        image, fence = await chain.acquire(), gpu.fence()
        shown = chain.present(image, wait=fence)
        await asyncio.sleep(1 * ms)
        draw(gpu, image, signal=fence)
        await shown

    assert not races(body)


@pytest.mark.parametrize(
    ("steps", "race"),
    [
        ("draw draw", False),
        ("draw blend", False),
        ("draw sample", True),
        ("sample draw", True),
        ("draw post", True),
        ("post draw", True),
        ("draw barrier post barrier draw", False),
    ],
)
def test_only_draws_into_an_image_keep_their_order_with_no_barrier(steps, race):
    async def body(gpu, chain):
        image, commands = await chain.acquire(), gpu.command_list()
        for step in steps.split():
            commands.add(
                {"post": POST, "barrier": Barrier()}.get(step, DRAW),
                reads=[image] * (step in ("blend", "sample")),
                writes=[image] * (step in ("draw", "blend", "post")),
            )
        await chain.present(image, wait=gpu.graphics.submit(commands))

    assert len(races(body)) == race


def test_draws_on_two_queues_race():
    async def body(gpu, chain):
        image = await chain.acquire()
        overlay = gpu.create_queue("graphics").submit(gpu.command_list().add(DRAW, writes=image))
        await chain.present(image, wait=[draw(gpu, image), overlay])

    (hazard,) = races(body)
    assert "slice" not in hazard.fix


def loop(waits):
    async def body(gpu, chain):
        recorded = {}
        for _ in range(9):
            image = await chain.acquire()
            if image not in recorded:
                lists = gpu.command_list(), gpu.command_list()
                recorded[image] = lists[0].add(DRAW, writes=image), lists[1].add(POST, writes=image)
            scene, post = recorded[image]
            drawn = gpu.graphics.submit(scene)
            finished = gpu.compute.submit(post, wait=drawn)
            chain.present(image, wait=finished if waits else drawn)
            if not waits:
                await asyncio.sleep(1)

    return body


@pytest.mark.parametrize("seed", [None, *range(10)])
def test_a_loop_that_reuses_a_list_for_each_image_has_no_race_however_late(seed):
    assert not races(loop(True), seed=seed, faults=[faults.timing()] * (seed is not None))


def test_a_loop_reports_its_mistake_once_and_the_page_shows_it(tmp_path):
    async def scenario():
        gpu = Gpu(CARD)
        await loop(False)(gpu, gpu.swapchain())

    run = gpasim.run(scenario, check=False)
    assert "'post' in list" in run.hazards[0].message
    assert sum("when you present" in hazard.message for hazard in run.hazards) == 1
    run.save_html(page := tmp_path / "run.html")
    assert "presents image 0" in page.read_text(encoding="utf-8")


def test_a_present_that_a_lost_device_drops_is_no_race():
    async def body(gpu, chain):
        image = await chain.acquire()
        chain.present(image, wait=draw(gpu, image))
        await asyncio.sleep(1)

    assert not races(body, faults=[faults.DeviceLoss(at=1 * ms)])
