"""A DX12 editor and its Vulkan preview window are profiled on one GPU.

Each API has its own context, so each can have a session active at the same time. The counters and
the clocks are the GPU's, though: the two take turns on it, and neither context closes until both
have their results.
"""

import asyncio

from gpasim import ClockMode, Dispatch, Gpu, open_context, us


async def scenario():
    """Both sessions are active at once, and each counts only its own work."""
    gpu = Gpu("RX 7900 XTX")
    turn = asyncio.Lock()
    with open_context(gpu, api="dx12") as dx12, open_context(gpu, api="vulkan") as vulkan:
        async with asyncio.TaskGroup() as tasks:
            editor = tasks.create_task(_capture(dx12, "editor", 2048, turn), name="editor")
            preview = tasks.create_task(_capture(vulkan, "preview", 512, turn), name="preview")
        assert gpu.clock.state is ClockMode.PROFILING
    assert gpu.clock.state is ClockMode.NONE
    groups = [task.result()["CSThreadGroupsLaunched"] for task in (editor, preview)]
    assert groups == [2048, 512]
    return {"editor": dict(editor.result()), "preview": dict(preview.result())}


async def _capture(context, name, groups, turn):
    gpu = context.gpu
    queue = gpu.create_queue("graphics", name=f"{name} queue")
    session = context.create_session(name=name)
    session.enable("GPUTime", "CSThreadGroupsLaunched")
    with session.running():
        for index in range(session.pass_count):
            commands = gpu.command_list(name=f"{name} pass {index}")
            with session.record(index, commands) as recorder, recorder.sample(0):
                commands.add(Dispatch(name="lighting", groups=groups, duration=200 * us))
            async with turn:
                await queue.submit(commands)
    return await session.wait_result(0)
