"""What pytest shows of a test that does not end, or leaves a deadlock."""

import pytest

STUCK = """
    import os
    from gpasim.runner import long_runs

    long_runs.FIRST_WARNING = 0

    async def stuck():
        async def render():
            for _ in range(2000):
                await asyncio.sleep(16 * ms)
            os._exit(0)  # so that whatever pytest has held back is lost

        asyncio.create_task(render())
        await asyncio.create_task(asyncio.Event().wait(), name="loader")
"""

TESTS = {
    "marked": "@pytest.mark.gpasim\n    async def test_it(): await stuck()",
    "stressed": "@pytest.mark.gpasim(runs=5)\n    async def test_it(): await stuck()",
    "run": "def test_it(): gpasim.run(stuck)",
    "stress": "def test_it(): gpasim.stress(stuck, runs=5).check()",
}


@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, ()) for kind in TESTS), ("stressed", ("-n1", "--max-worker-restart=0"))],
)
def test_the_warning_of_a_long_run_is_on_the_terminal_before_the_test_ends(project, kind, options):
    project.write(f"{STUCK}\n    {TESTS[kind]}")
    result = project.run_apart(*options)
    result.stderr.fnmatch_lines(["test_it.py::test_it: gpasim: still running after *"])


@pytest.mark.parametrize(
    "wait", ["await loaded.wait()", "while not loaded.is_set(): await asyncio.sleep(16 * ms)"]
)
def test_a_hang_behind_a_render_loop_never_passes_under_a_time_limit(project, wait):
    project.write(f"""
        @pytest.mark.gpasim(runs=50, time_limit=3)
        async def test_it(gpu):
            async def render():
                while True:
                    await gpu.graphics.submit(gpu.command_list().add(Dispatch(duration=5 * ms)))
                    await asyncio.sleep(11 * ms)

            async def loader():
                {wait}

            loaded = asyncio.Event()
            asyncio.create_task(render())
            if await race() == "a":
                loaded.set()
            await asyncio.create_task(loader())
    """)
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*Waiting longest: task 'loader'*"])


def test_a_deadlock_that_a_test_leaves_fails_it(project):
    project.write("""
        @pytest.mark.parametrize("crossed", [True, False])
        async def test_it(gpu, crossed):
            a, b = gpu.fence(), gpu.fence()
            gpu.compute.submit(wait=[a] * crossed, signal=b)
            gpu.graphics.submit(wait=b, signal=a)
    """)
    result = project.run()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*the scenario returned, and left a deadlock behind*"])
