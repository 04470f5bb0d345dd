"""A render loop with three frames in flight: a ring of sessions and buffers, and a swapchain.

A slot of the ring is used again only once the frame that had it last has been read back.
"""

from gpasim import Barrier, Dispatch, Draw, Gpu, ms, open_context

IN_FLIGHT = 3


async def scenario(frames=12):
    """Returns each frame's GPU time in nanoseconds, and the refreshes that repeated an image."""
    gpu = Gpu("RX 6800 XT")
    chain, finished = gpu.swapchain(refresh=60, images=IN_FLIGHT), gpu.fence(name="finished")
    slots = range(IN_FLIGHT)
    constants = [gpu.buffer(name=f"constants {slot}", size=256) for slot in slots]
    particles = [gpu.buffer(name=f"particles {slot}", size=1 << 20) for slot in slots]
    times = []
    with open_context(gpu) as context:
        sessions = [context.create_session(name=f"slot {slot}") for slot in slots]

        async def read_back(frame):
            await finished.wait(frame + 1, timeout=500 * ms)
            session = sessions[frame % IN_FLIGHT]
            times.append((await session.wait_result(0))["GPUTime"])
            session.reset()

        for frame in range(frames):
            slot = frame % IN_FLIGHT
            if frame >= IN_FLIGHT:
                await read_back(frame - IN_FLIGHT)
            image = await chain.acquire(timeout=500 * ms)
            constants[slot].write()
            session, commands = sessions[slot], gpu.command_list(name=f"frame {frame}")
            session.enable("GPUTime")
            with session.running(), session.record(0, commands) as recorder, recorder.sample(0):
                simulate = Dispatch(name="simulate", duration=2 * ms)
                commands.add(simulate, reads=constants[slot], writes=particles[slot])
                commands.add(Barrier())
                scene = Draw(name="scene", duration=9 * ms)
                commands.add(scene, reads=particles[slot], writes=image)
            drawn = gpu.graphics.submit(commands, signal=finished.at(frame + 1))
            chain.present(image, wait=drawn)
        for frame in range(max(frames - IN_FLIGHT, 0), frames):
            await read_back(frame)
    return times, chain.missed
