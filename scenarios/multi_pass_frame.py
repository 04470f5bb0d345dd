"""Profile a deferred frame: shadows, G-buffer, tiled lighting and tone mapping.

The counters do not fit the hardware's registers at once, so the frame is submitted once for each
pass. Each render pass is one sample, under the same id every time.
"""

from gpasim import Dispatch, Draw, Gpu, SessionState, Shader, expect, ms, open_context

SCREEN = 2560 * 1440
MATERIAL = Shader(valu=180, samples=6, vgprs=48, trilinear=0.8)
LIGHTING = Shader(valu=900, loads=12, lds=24, lds_bytes=8192, vgprs=64, divergence=0.2)

FRAME = [
    Draw(name="shadows", vertices=2_400_000, pixels=4096 * 4096, culled=0.5, pixel_bytes=0),
    Draw(
        name="g-buffer",
        vertices=3_600_000,
        pixels=3 * SCREEN,
        culled=0.45,
        occluded=0.5,
        pixel_bytes=16,
        pixel_shader=MATERIAL,
    ),
    Dispatch(name="lighting", groups=(160, 90), group_size=(16, 16), shader=LIGHTING),
    Draw(name="tone map", vertices=3, pixels=SCREEN, depth_test="off"),
]
COUNTERS = ["GPUTime", "PSBusy", "CSBusy", "CulledPrims", "L2CacheHit", "FetchSize"]


async def scenario() -> float:
    """Return the frame's GPU time in milliseconds."""
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu, api="vulkan") as context:
        session = context.create_session(name="frame")
        session.enable(*COUNTERS)
        with session.running():
            for index in range(session.pass_count):
                commands = gpu.command_list(name=f"frame, pass {index}")
                with session.record(index, commands) as recorder:
                    for sample_id, work in enumerate(FRAME):
                        with recorder.sample(sample_id):
                            commands.add(work)
                gpu.graphics.submit(commands)
                await session.wait_pass(index, timeout=16 * ms)
        results = await session.wait_results(timeout=16 * ms)

    expect(session).went_through(SessionState.STARTED, SessionState.RESULT_COLLECTED)
    expect(results[2]).has("CSBusy", at_least=80).has("PSBusy", 0)
    return results.total["GPUTime"] / 1e6
