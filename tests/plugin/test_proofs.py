"""Proofs and `sometimes` in pytest, and how a failure is shown there."""

import sys


def test_the_marker_proves_and_says_so(project):
    project.write("""
        @pytest.mark.gpasim(prove=2)
        async def test_right():
            assert await race() in "ab"

        @pytest.mark.gpasim(prove=0)
        async def test_wrong():
            assert await race() == "a"
    """)
    result = project.run()
    result.assert_outcomes(passed=1, failed=1)
    proved = "*test_right: No order with up to 2 late events fails: 2 orders in 2 runs."
    result.stdout.fnmatch_lines([proved])


def test_the_option_proves_each_test_and_one_run_turns_that_off(project):
    project.write("""
        @pytest.mark.gpasim
        async def test_wrong():
            assert await race() == "a"
    """)
    project.run("--gpasim-prove=1", "--gpasim-runs=1").assert_outcomes(passed=1)
    project.run("--gpasim-prove=all").assert_outcomes(failed=1)


def test_a_sometimes_that_is_never_true_fails_only_a_search(project):
    project.write("""
        @pytest.mark.gpasim
        async def test_it():
            gpasim.sometimes(await race() == "c", "a third one wins")
    """)
    project.run().assert_outcomes(passed=1)
    result = project.run("--gpasim-runs=9")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*The sometimes 'a third one wins' at * never came true."])


FAILING = """
    async def scenario():
        if await race() == "b":
            raise LookupError("the wrong" + " one")

    @pytest.mark.gpasim(runs=20)
    async def test_marked():
        await scenario()

    def test_checked():
        gpasim.stress(scenario, runs=20).check()
"""


def test_a_failure_is_printed_once(project):
    project.write(FAILING)
    result = project.run("-rN")
    result.assert_outcomes(failed=2)
    assert result.stdout.str().count("the wrong one") == 2


def test_the_debugger_can_ask_for_the_time_and_a_history(project):
    project.pytester.makepyfile("""
        import gpasim, pytest

        async def scenario(gpu):
            await (job := gpu.graphics.submit(gpu.command_list().add(gpasim.Dispatch(duration=3))))
            raise LookupError

        async def test_marked(gpu):
            await scenario(gpu)

        def test_run():
            gpasim.run(lambda: scenario(gpasim.Gpu("RX 6800 XT")))
    """)
    typed = b"p 'seen', gpasim.now(), len(job.history)\nc\n" * 2
    result = project.pytester.run(sys.executable, "-m", "pytest", "--pdb", stdin=typed, timeout=60)
    assert result.stdout.str().count("('seen', 3.0, 3)") == 2
