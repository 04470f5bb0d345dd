"""What pytest shows of a test that does not end, or leaves a deadlock."""

import pytest

PLUGIN = ("-p", "gpasim.pytest_plugin.live_warnings")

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
    result = project.run_apart(*PLUGIN, *options)
    result.stderr.fnmatch_lines(["test_it.py::test_it: gpasim: still running after *"])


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
