"""Measure a G-buffer pass that three threads record on three lists, and a bundle inside the UI.

A sample begins on the first list, is continued on the others, and reads the sum of its parts. A
sample on a secondary list has no result of its own: each call of the list gets a copy.
"""

from gpasim import CommandList, Draw, Gpu, Session, expect, open_context, us

GBUFFER, WIDGET, LEFT_WIDGET, RIGHT_WIDGET = range(4)
CHUNKS = [Draw(vertices=300_000, duration=micros * us) for micros in (300, 450, 250)]


def _record_gbuffer(session: Session, index: int) -> list[CommandList]:
    lists = []
    for chunk, work in enumerate(CHUNKS):
        commands = session.context.gpu.command_list(name=f"g-buffer {chunk}, pass {index}")
        with session.record(index, commands) as recorder:
            if chunk == 0:
                recorder.begin_sample(GBUFFER)
            else:
                recorder.continue_sample(GBUFFER)
            commands.add(work)
            if chunk == len(CHUNKS) - 1:
                recorder.end_sample()
        lists.append(commands)
    return lists


def _record_ui(session: Session, index: int) -> CommandList:
    gpu = session.context.gpu
    bundle = gpu.command_list(secondary=True, name=f"widget, pass {index}")
    with session.record(index, bundle) as inner, inner.sample(WIDGET):
        bundle.add(Draw(vertices=600, duration=40 * us))
    commands = gpu.command_list(name=f"ui, pass {index}")
    with session.record(index, commands) as recorder:
        for copy in (LEFT_WIDGET, RIGHT_WIDGET):
            commands.execute(bundle)
            recorder.copy_samples(inner, [copy])
    return commands


async def scenario() -> None:
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu, api="dx12") as context:
        session = context.create_session(name="frame")
        session.enable("GPUTime", "PrimitivesIn")
        with session.running():
            for index in range(session.pass_count):
                gpu.graphics.submit(*_record_gbuffer(session, index), _record_ui(session, index))
        results = await session.wait_results()

    expect(results[GBUFFER]).has("GPUTime", 1_000_000, tolerance=30).has("PrimitivesIn", 300_000)
    expect(results[RIGHT_WIDGET]).has("GPUTime", 40_000, tolerance=10).has("PrimitivesIn", 200)
    assert WIDGET not in results
