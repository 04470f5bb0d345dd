import pytest

RACE = """
    @pytest.mark.gpasim(runs=40)
    async def test_it(gpu):
        await asyncio.sleep({pause})
        start = gpasim.now()
        await asyncio.sleep(0.001)
        assert gpasim.now() - start < 0.02

    async def test_exact(gpu):
        await asyncio.sleep(0.001)
        assert gpasim.now() == 0.001
"""


def test_the_summary_says_that_timing_was_not_varied(project):
    project.write(RACE.format(pause=0))
    result = project.run()
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["Timing was not varied: add `faults.timing()`."])
    result = project.run("-k", "test_it and not exact", "--gpasim-fault=timing(up_to=1ms)")
    result.assert_outcomes(passed=1, deselected=1)
    result.stdout.no_fnmatch_line("*Timing was not varied*")


def test_the_ini_default_is_for_stressed_tests_and_the_option_can_turn_it_off(project):
    project.write(RACE.format(pause=0))
    project.run("-o", "gpasim_faults=timing").assert_outcomes(passed=1, failed=1)
    project.run("-o", "gpasim_faults=timing", "--gpasim-fault=none").assert_outcomes(passed=2)


@pytest.mark.parametrize("where", [(), ("-o", "gpasim_corpus=failures", "-n", "2")])
def test_a_failure_survives_an_edit(project, where):
    options = ["-o", "gpasim_faults=timing", "--gpasim-max-failures=1", *where]
    project.write(RACE.format(pause=0))
    project.run(*options).assert_outcomes(passed=1, failed=1)
    assert len(list(project.pytester.path.glob("failures/test_it-*/*.json"))) == bool(where)
    project.write(RACE.format(pause=2e-6))
    project.run(*options).stdout.fnmatch_lines(["Corpus: failure-*.json (*) still fails, *"])


def test_the_time_budget_ends_a_search_and_a_plain_run_that_never_ends(project):
    project.write("""
        @pytest.mark.gpasim(runs=10**9)
        async def test_many(gpu):
            await asyncio.sleep(1)

        @pytest.mark.gpasim(runs=2)
        async def test_endless(gpu):
            while True:
                await gpu.copy.submit()
                await asyncio.sleep(1)
    """)
    result = project.run("--gpasim-time-limit=200ms")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*The plain run was cut short*", "*the time limit was reached*"])


@pytest.mark.parametrize(
    ("option", "problem"),
    [
        ("--gpasim-fault=timeing", "Did you mean 'timing'"),
        ("--gpasim-time-limit=soon", "takes a time"),
        ("--gpasim-max-failures=0", "from 1 up"),
    ],
)
def test_a_bad_option_is_refused_before_any_test(project, option, problem):
    project.write(RACE.format(pause=0))
    project.run(option).stderr.fnmatch_lines([f"*{problem}*"])
