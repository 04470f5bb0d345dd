"""The swapchain, timestamps and simultaneous lists."""

import asyncio

import pytest

import gpasim
from gpasim import (
    Barrier,
    DeviceLost,
    Dispatch,
    Dx12Device,
    GpaTimeout,
    Gpu,
    Hang,
    InputError,
    QueueFamily,
    UsageError,
    VulkanDevice,
    faults,
    ms,
    open_context,
    us,
)
from gpasim.report.layout import chart_of
from tests.helpers import CARD, simulated, states, work_list

# The swapchain


async def show(gpu, chain, *millis):
    shown = []
    for each in millis:
        image = await chain.acquire()
        shown.append(chain.present(image, wait=gpu.graphics.submit(work_list(gpu, each * 1000))))
    await shown[-1]
    return [round(each.shown_at / ms, 6) for each in shown]


@pytest.mark.parametrize(
    ("images", "millis", "times", "missed"),
    [
        (3, [1, 1, 1, 1, 1], [10, 20, 30, 40, 50], 0),
        (3, [10, 10, 10], [10, 20, 30], 0),
        (3, [1, 25, 1], [10, 30, 40], 1),
        (3, [12, 12, 12, 12], [20, 30, 40, 50], 0),
        (2, [12, 12, 12, 12], [20, 30, 50, 70], 2),
        (2, [0, 0, 0], [0, 10, 20], 0),
    ],
)
@simulated
async def test_images_are_shown_in_order_one_a_refresh(images, millis, times, missed):
    gpu = Gpu(CARD)
    chain = gpu.swapchain(refresh=100, images=images)
    assert await show(gpu, chain, *millis) == times
    assert chain.missed == missed
    await asyncio.sleep(35 * ms)
    assert chain.missed == missed + 3


@simulated
async def test_refreshes_do_not_drift():
    gpu = Gpu(CARD)
    times = await show(gpu, gpu.swapchain(), *[1] * 120)
    assert times == [round(frame * 1000 / 60, 6) for frame in range(1, 121)]


@simulated
async def test_an_image_is_free_when_the_next_is_shown_and_goes_to_one_task():
    chain = Gpu(CARD).swapchain(refresh=100, images=2)

    async def frame():
        image = await chain.acquire(timeout=25 * ms)
        chain.present(image)
        return image, round(gpasim.now() / ms)

    *got, late = await asyncio.gather(*(frame() for _ in range(5)), return_exceptions=True)
    assert got == [(0, 0), (1, 0), (0, 10), (1, 20)]
    assert isinstance(late, GpaTimeout)


@simulated
async def test_a_presentation_is_a_task_that_waits_for_a_fence():
    gpu = Gpu(CARD)
    chain, fence = gpu.swapchain(refresh=100), gpu.fence()
    shown = chain.present(await chain.acquire(), wait=[fence.at(2)])
    await asyncio.sleep(15 * ms)
    assert (shown.done(), shown.shown_at, chain.missed) == (False, None, 0)
    fence.signal(2)
    await asyncio.wait([shown])
    assert shown.shown_at == 20 * ms


@pytest.mark.parametrize(
    ("presents", "words"), [(False, "holds 2 images"), (True, "nothing that was submitted signals")]
)
def test_a_hang_says_why_no_image_comes(presents, words):
    async def scenario():
        gpu = Gpu(CARD)
        chain = gpu.swapchain(images=2)
        while True:
            image = await chain.acquire()
            if presents:
                chain.present(image, wait=gpu.fence())

    with pytest.raises(Hang, match=words):
        gpasim.run(scenario)


@simulated(faults=[faults.DeviceLoss(at=5 * ms)])
async def test_a_lost_device_ends_every_wait():
    gpu = Gpu(CARD)
    chain, commands = gpu.swapchain(images=2), work_list(gpu, 9000)
    stamp, sent = commands.timestamp(), gpu.graphics.submit(commands)
    shown = [chain.present(await chain.acquire(), wait=each) for each in (sent, gpu.fence())]
    errors = await asyncio.gather(*shown, stamp, chain.acquire(), return_exceptions=True)
    assert [type(error) for error in errors] == [DeviceLost] * 4


@pytest.mark.parametrize(("slots", "racy"), [(3, False), (2, True)])
def test_to_acquire_an_image_shows_that_its_last_frame_has_run(slots, racy):
    async def scenario():
        gpu = Gpu(CARD)
        chain, ring = gpu.swapchain(), [gpu.buffer(size=8) for _ in range(slots)]
        for frame in range(9):
            image = await chain.acquire()
            ring[frame % slots].write()
            commands = gpu.command_list().add(Dispatch(), reads=ring[frame % slots])
            chain.present(image, wait=gpu.graphics.submit(commands))

    run = gpasim.run(scenario, check=False)
    assert (bool(run.hazards), bool(run.error)) == (racy, racy)
    assert sum(span.kind == "presentation" for span in chart_of(run).spans()) == 9


@simulated
async def test_bad_input_is_refused():
    gpu = Gpu(CARD)
    for bad in ({"refresh": 0}, {"refresh": "60"}, {"refresh": float("nan")}, {"images": 1}):
        with pytest.raises(InputError, match=next(iter(bad))):
            gpu.swapchain(**bad)
    with pytest.raises(InputError, match="simultaneous"):
        gpu.command_list(simultaneous=1)
    chain = gpu.swapchain()
    image = await chain.acquire()
    with pytest.raises(InputError, match="acquire"):
        chain.present("front")
    with pytest.raises(InputError, match="wait= takes"):
        chain.present(image, wait=3)
    chain.present(image)
    with pytest.raises(UsageError, match="not acquired"):
        chain.present(image)


# Timestamps


@simulated
async def test_timestamps_count_at_100_mhz_and_again_when_their_list_runs_again():
    gpu = Gpu(CARD)
    commands = work_list(gpu, 30)
    first = commands.timestamp()
    last = commands.add(Dispatch(duration=70 * us)).timestamp()
    gpu.graphics.submit(commands)
    assert (await first, gpasim.now(), last.done()) == (3000, pytest.approx(30 * us), False)
    await commands
    gpu.compute.submit(commands)
    assert await asyncio.gather(first, last.wait(timeout=1)) == [13_000, 20_000]
    with pytest.raises(UsageError, match="closed"):
        commands.timestamp()
    await commands
    commands.reset()
    assert last.result() == 20_000


@simulated
async def test_timestamps_have_the_drivers_frequency_and_their_familys_bits():
    gpu = Gpu(CARD)
    families = [QueueFamily("graphics", 64), QueueFamily("compute", 8), QueueFamily("copy", 0)]
    vulkan = VulkanDevice(gpu, queue_families=families, timestamp_period=40)
    bundle = gpu.command_list(secondary=True).add(Barrier(duration=100 * us))
    stamp, commands = bundle.timestamp(), gpu.command_list().execute(bundle)

    async def on(queue):
        await queue.submit(commands)
        return await stamp

    assert [await on(gpu.graphics), await on(gpu.compute)] == [2500, 5000 % 256]
    with pytest.raises(UsageError, match="timestamp_bits=0"):
        gpu.copy.submit(commands)
    Dx12Device(gpu, timestamp_hz=1_000_000)
    assert await on(gpu.copy) == 300
    open_context(vulkan)
    assert await on(gpu.graphics) == 10_000


@simulated
async def test_a_timestamp_fails_if_its_list_is_reset_before_it_ran():
    commands = Gpu(CARD).command_list()
    stamp = commands.timestamp()
    commands.reset()
    with pytest.raises(UsageError, match="was reset"):
        await stamp


def test_a_timestamp_shows_the_work_before_it():
    async def scenario():
        gpu = Gpu(CARD)
        data = gpu.buffer(size=16)
        earlier, commands = gpu.command_list().add(Dispatch(), writes=data[:4]), gpu.command_list()
        stamp = commands.add(Dispatch(), writes=data[4:8]).timestamp()
        gpu.compute.submit(earlier, commands.add(Dispatch(), writes=data[8:]))
        await stamp
        data.read()

    (hazard,) = gpasim.run(scenario, check=False).hazards
    assert "writes bytes [8:16]" in hazard.message


# Simultaneous lists


@simulated
async def test_a_simultaneous_list_is_done_when_all_its_runs_are():
    gpu = Gpu(CARD)
    commands = gpu.command_list(simultaneous=True).add(Barrier(duration=100 * us))
    gpu.graphics.submit(commands, commands)
    await asyncio.sleep(150 * us)
    gpu.compute.submit(commands)
    with pytest.raises(UsageError, match="still in flight"):
        commands.reset()
    await commands
    assert states(commands)[1:] == [
        ("PENDING", 0),
        ("RUNNING", 0),
        ("PENDING", 100),
        ("RUNNING", 100),
        ("COMPLETE", pytest.approx(250, abs=5)),  # two runs at once slow each other
    ]


def test_two_runs_of_a_simultaneous_list_race_if_it_writes():
    async def scenario():
        gpu = Gpu(CARD)
        commands = gpu.command_list(simultaneous=True).add(Dispatch(), writes=gpu.buffer(size=4))
        await asyncio.gather(gpu.graphics.submit(commands), gpu.compute.submit(commands))

    (hazard,) = gpasim.run(scenario, check=False).hazards
    assert "pass wait=" in hazard.message
