"""Only a search that has passed lets its test pass."""

import pytest

FRAME = """
    async def frame():
        gpu = Gpu("RX 6800 XT")
        sent = gpu.graphics.submit(gpu.command_list().add(Dispatch(duration=9 * ms)))
        await asyncio.sleep(16 * ms)
        return sent
"""


def test_a_report_that_is_never_looked_at_fails_its_test(project):
    project.write(
        FRAME
        + """
    async def buggy(): assert (await frame()).done()

    def test_dropped(): gpasim.stress(buggy, runs=5)
    def test_only_counted(): assert gpasim.stress(buggy, runs=5).runs == 5
    def test_taken_for_true(): assert gpasim.stress(buggy, runs=5)
    def test_inconclusive(): gpasim.stress(frame, runs=5, faults=faults.DeviceLoss(at=20))

    def test_ok_as_it_passed(): gpasim.stress(frame, runs=5)
    def test_ok_as_it_is_expected(): assert gpasim.stress(buggy, runs=5).failures
    def test_ok_as_it_is_read(): assert "late" in str(gpasim.stress(buggy, runs=5))
    def test_skipped_after_it():
        gpasim.stress(buggy, runs=5)
        pytest.skip()
    def test_ok_after_another(): pass
    """
    )
    result = project.run()
    result.assert_outcomes(failed=4, passed=4, skipped=1)
    result.stdout.fnmatch_lines(["*never looked at this report*"])
    result.stdout.no_fnmatch_line("FAILED*test_ok*")


def test_a_tests_own_fault_must_have_an_opportunity_and_a_suites_is_only_reported(project):
    project.write(
        FRAME
        + """
    @pytest.mark.gpasim(runs=5, faults=[faults.DeviceLoss(at=20)])
    async def test_own(): await frame()

    @pytest.mark.gpasim(faults=[faults.DeviceLoss(at=20)])
    async def test_own_in_one_run(): await frame()

    @pytest.mark.gpasim(runs=5, faults=[faults.DeviceLoss(at=30)])
    class TestGroup:
        async def test_ok(self): await frame()

    @pytest.mark.gpasim
    async def test_ok_in_one_run(): await frame()
    """
    )
    stall = "--gpasim-fault=QueueStall(1ms, queue=upload)"
    result = project.run("--junitxml=out.xml", "-o", "gpasim_faults=AllocationFailure", stall)
    result.assert_outcomes(failed=2, passed=2)
    result.stdout.fnmatch_lines(
        [
            "E*Inconclusive: test_own: inconclusive, after 5 runs*",
            "E*The fault DeviceLoss(at=20s) never had an opportunity. The run is over at 16 ms*",
            "E*MisplacedFault: The fault DeviceLoss(at=20s) never had an opportunity*",
            "The fault AllocationFailure() never had an opportunity*",
            "The fault DeviceLoss(at=30s) never had an opportunity*",
        ]
    )
    assert (project.path / "out.xml").read_text().count("<failure") == 2


@pytest.mark.parametrize(
    ("marker", "option", "strike"),
    [
        ("[faults.Jitter(3 * us)]", "Jitter(4us)", {1, 2, 3, 4}),
        ("[]", "Jitter(2us)", {1, 2}),
        ("'none'", "Jitter(4us)", {4}),
        ("['none', faults.Jitter(3 * us)]", "Jitter(4us)", {3, 4}),
        ("[faults.Jitter(3 * us)]", "none", set()),
    ],
)
def test_faults_add_up_and_only_none_drops_any(project, marker, option, strike):
    project.write(f"""
        pytestmark = pytest.mark.gpasim(faults=[faults.Jitter(2 * us)])

        @pytest.mark.gpasim(runs=5, faults={marker})
        async def test_it(): await race()
    """)
    result = project.run("-o", "gpasim_faults=Jitter(1us)", f"--gpasim-fault={option}")
    result.assert_outcomes(passed=1)
    assert {n for n in range(5) if f"Jitter(up_to={n}us)" in result.stdout.str()} == strike


def test_one_run_stays_plain_under_the_suites_timing_and_never_claims_to_be_if_it_is_not(project):
    project.write("""
        @pytest.mark.gpasim(runs=1)
        async def test_it():
            for _ in range(20):
                await asyncio.sleep(1)
            assert now() == 20
    """)
    project.run("--gpasim-fault=timing").assert_outcomes(passed=1)
    result = project.run("--gpasim-fault=Jitter(1ms)")
    result.stdout.fnmatch_lines(["Failed at * with * departures that its faults took*"])
    result.stdout.no_fnmatch_line("*plain schedule*")


@pytest.mark.parametrize(
    ("body", "found_with"),
    [
        ("assert (await frame()).done()", ()),
        ("assert (await frame()).done()", ["--gpasim-fault=timing"]),
        ("await (await frame())", ["--gpasim-fault=DeviceLoss"]),
    ],
)
def test_plain_pytest_tries_a_committed_corpus(project, body, found_with):
    source = FRAME + "\n    @pytest.mark.gpasim\n    async def test_it(): "
    project.write(source + body)
    plain = "-o", "gpasim_corpus=corpus", "-p", "no:cacheprovider"
    project.run(*plain).assert_outcomes(passed=1)
    project.run(*plain, "--gpasim-runs=60", *found_with).assert_outcomes(failed=1)
    result = project.run(*plain)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["Corpus: failure-*.json (*) still fails, *", "*--gpasim-replay=*"])

    project.write(source + "await frame()")
    project.run(*plain).assert_outcomes(passed=1)
    entry = next(project.path.glob("corpus/*/*.json"))
    entry.write_text(f"<<<<<<< HEAD\n{entry.read_text()}")
    result = project.run(*plain)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*Inconclusive: test_it: inconclusive*"])


def test_a_test_that_nearly_all_runs_skip_is_inconclusive(project):
    project.write("""
        @pytest.mark.gpasim(runs=60)
        async def test_nearly_all(gpu):
            await gpu.copy.submit()
            if now():
                pytest.skip("late")

        @pytest.mark.gpasim(runs=60)
        async def test_some():
            if await race() == "b":
                pytest.skip("b")
    """)
    result = project.run()
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["E* of the runs skipped the test*", "* runs skipped the test."])
