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


def test_a_search_is_late_unless_it_is_told_not_to_be_and_then_the_summary_says_so(project):
    project.write(RACE.format(pause=0))
    project.run().assert_outcomes(passed=1, failed=1)
    for off in (["--gpasim-no-timing"], ["-o", "gpasim_timing=false"]):
        result = project.run(*off)
        result.assert_outcomes(passed=2)
        result.stdout.fnmatch_lines(["Nothing was late, because timing is turned off."])
    result = project.run("-k", "test_it and not exact", "--gpasim-fault=timing(up_to=1ms)")
    result.assert_outcomes(passed=1, deselected=1)
    result.stdout.no_fnmatch_line("*Nothing was late*")


def test_the_marker_turns_lateness_off_also_where_the_ini_file_has_the_fault(project):
    project.write(RACE.format(pause=0).replace("runs=40", "runs=40, timing=False"))
    project.run().assert_outcomes(passed=2)
    project.run("-o", "gpasim_faults=timing").assert_outcomes(passed=2)


def test_the_ini_file_sets_the_runs_of_tests_that_do_not_say(project):
    project.write(RACE.format(pause=0).replace("runs=40", "runs=1"))
    result = project.run("-o", "gpasim_runs=20")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["FAILED*test_exact*"])
    project.run("-o", "gpasim_runs=many").stdout.fnmatch_lines(["*gpasim_runs must be a whole*"])


@pytest.mark.parametrize("where", [(), ("-o", "gpasim_corpus=failures", "-n", "2")])
def test_a_failure_survives_an_edit(project, where):
    options = ["--gpasim-max-failures=1", *where]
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
