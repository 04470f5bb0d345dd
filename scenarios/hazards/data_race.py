"""A draw uses the particles that a compute job writes, and nothing orders the two.

The job is over long before the draw starts, so the picture is right, until the job gets longer.
"""

from gpasim import Dispatch, Draw, Gpu, us


async def scenario():
    """The shadows take longer than the simulation, and that is all that protects the draw."""
    await _frame(wait_for_compute=False)


async def fixed():
    """The draw waits for a fence that the simulation signals."""
    await _frame(wait_for_compute=True)


async def _frame(wait_for_compute):
    gpu = Gpu("RX 6800 XT")
    particles = gpu.buffer(name="particles", size=1 << 20)
    simulated = gpu.fence(name="simulated")
    physics = gpu.command_list(name="physics")
    physics.add(Dispatch(name="simulate", duration=200 * us), writes=particles)
    shadows = gpu.command_list(name="shadows").add(Draw(name="cascades", duration=600 * us))
    scene = gpu.command_list(name="scene")
    scene.add(Draw(name="sparks", duration=300 * us), reads=particles[:65536])
    gpu.compute.submit(physics, signal=simulated)
    gpu.graphics.submit(shadows)
    await gpu.graphics.submit(scene, wait=[simulated] if wait_for_compute else [])
