"""An in-game overlay and a capture tool share one context.

A context runs one session at a time, and its sessions share one pass planner. So each tool holds a
lock from its first pass count to its end, and waits for its results outside the lock.
"""

import anyio

from gpasim import Context, Dispatch, Gpu, Results, SessionState, always, ms, open_context, us

FRAME = Dispatch(name="frame", groups=8192, duration=900 * us)


async def _measure(context: Context, turn: anyio.Lock, name: str, counters: list[str]) -> Results:
    gpu = context.gpu
    session = context.create_session(name=name)
    session.enable(*counters)
    async with turn:
        with session.running():
            for index in range(session.pass_count):
                commands = gpu.command_list(name=f"{name}, pass {index}")
                with session.record(index, commands) as recorder, recorder.sample(0):
                    commands.add(FRAME)
                await gpu.graphics.submit(commands)
    results = await session.wait_results(timeout=20 * ms)
    session.delete()
    return results


async def scenario() -> dict[str, float]:
    """Return what each tool measured."""
    seen = {}

    async def overlay() -> None:
        for frame in range(3):
            results = await _measure(context, turn, f"overlay {frame}", ["GPUTime"])
            seen["overlay, ns"] = results[0]["GPUTime"]
            await anyio.sleep(1 * ms)

    async def capture() -> None:
        await anyio.sleep(500 * us)
        counters = ["GPUTime", "CSWavefrontsLaunched", "L2CacheHit"]
        results = await _measure(context, turn, "capture", counters)
        seen["capture, waves"] = results[0]["CSWavefrontsLaunched"]

    with open_context(Gpu("RX 6800 XT")) as context:
        turn = anyio.Lock()
        always(
            lambda: sum(s.state is SessionState.STARTED for s in context.sessions) <= 1,
            "at most one session is running",
        )
        async with anyio.create_task_group() as tools:
            tools.start_soon(overlay, name="overlay")
            tools.start_soon(capture, name="capture")

    assert seen == {"overlay, ns": 900_000, "capture, waves": 8192}
    return seen
