"""A culling step skips the shadow list in one pass, so the results never come.

The timeout says which list is missing. Nothing is lost by it: once the list is submitted, a second
wait gets the results.
"""

from gpasim import Draw, Gpu, ms, note, open_context, us


async def scenario() -> str:
    """Return the timeout's message."""
    gpu = Gpu("RX 6800 XT")
    with open_context(gpu) as context:
        session = context.create_session(name="frame")
        session.enable("GPUTime", "PSBusy")
        lists = []
        with session.running():
            for index in range(session.pass_count):
                commands = gpu.command_list(name="shadows")
                with session.record(index, commands) as recorder, recorder.sample(0):
                    commands.add(Draw(duration=800 * us))
                lists.append(commands)
        skipped = lists.pop(1)
        gpu.graphics.submit(*lists)

        try:
            await session.wait_results(timeout=5 * ms)
        except TimeoutError as error:
            message = str(error)
        else:
            raise AssertionError("the results came without their second pass")
        assert "pass 1: list 'shadows' was recorded but never submitted" in message

        note("submitting the list that was skipped")
        gpu.graphics.submit(skipped)
        await session.wait_results(timeout=5 * ms)
    return message
