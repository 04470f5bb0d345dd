"""`runs=N`: the search, its report, the cache and pages."""

import json
import re

import pytest

RACY = """
    @pytest.mark.gpasim(runs=40)
    @pytest.mark.parametrize("name", ["a b; $(c)/../d"])
    async def test_it(name):
        winner = await race()
        print("winner", winner)
        assert winner == "a"
"""


def test_each_run_has_fresh_fixtures_and_one_test_is_reported(project):
    project.write("""
        import collections, warnings
        COUNT = collections.Counter()

        @pytest.fixture(scope="module")
        def wide():
            COUNT["wide"] += 1
            yield
            COUNT["wide down"] += 1

        @pytest.fixture
        def plain(request):
            COUNT["plain"] += 1
            yield []
            COUNT["plain down"] += 1

        @pytest.fixture
        async def waited():
            assert now() == 0
            yield []
            await asyncio.sleep(1)
            COUNT["waited down"] += 1

        class TestIt:
            @pytest.mark.gpasim(runs=30)
            @pytest.mark.filterwarnings("always")
            async def test_it(self, wide, plain, waited, tmp_path, record_property, capsys):
                assert not (plain or waited or vars(self) or list(tmp_path.iterdir()))
                self.dirty = plain.append(1), waited.append(1), (tmp_path / "x").touch()
                record_property("key", 1)
                warnings.warn("once")
                COUNT["test"] += 1
                await race()

        def test_counts():
            runs = COUNT["test"]
            assert runs >= 30
            assert COUNT == {
                "wide": 1, "test": runs, "plain": runs, "plain down": runs, "waited down": runs
            }
    """)
    result = project.run("--junitxml=report.xml", "-o", "junit_family=xunit1")
    result.assert_outcomes(passed=2, warnings=1)
    result.stdout.fnmatch_lines(["test_it.py::TestIt::test_it: 30 runs passed, * different"])
    assert (project.path / "report.xml").read_text().count("<property ") == 1


def test_a_failure_is_shown_once_with_a_command_that_repeats_it(project):
    project.write(RACY)
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([">*assert winner == *", "*- gpasim -*", "Failed like this in *"])
    assert [line for line in result.outlines if line.startswith("winner")] == ["winner b"]
    assert "runs passed" not in result.stdout.str()
    [command] = project.replay_commands(result)
    replayed = project.run(*command, "-s")
    replayed.assert_outcomes(failed=1)
    assert len(re.findall(r"winner [ab]$", replayed.stdout.str(), re.MULTILINE)) == 1
    assert project.replay_commands(replayed) == [command]


def test_a_replay_that_no_longer_fits_says_so(project):
    project.write(RACY)
    [command] = project.replay_commands(project.run())
    project.write(RACY.replace("await race()", "'a'"))
    result = project.run(*command)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *ReplayMismatch*"])


def test_each_cause_gets_its_command(project):
    project.write("""
        @pytest.mark.gpasim(runs=60)
        async def test_it():
            first, second = await race(), await race()
            assert first == "a"
            if second == "b":
                raise KeyError("second")
    """)
    result = project.run()
    result.stdout.fnmatch_lines(["Failed like this in *", "Failed otherwise in *"])
    crashes = [project.run(*command).outlines[-2] for command in project.replay_commands(result)]
    assert sorted("KeyError" in crash for crash in crashes) == [False, True]


@pytest.mark.parametrize("phase", ["setup", "teardown"])
def test_races_in_fixtures_are_found_and_replayed(project, phase):
    project.write(f"""
        @pytest.fixture
        async def racy():
            setup = await race()
            yield
            teardown = await race()
            assert teardown == "a" or {phase == "setup"}

        @pytest.fixture
        async def checked(racy):
            assert await race() == "a" or {phase == "teardown"}

        @pytest.mark.gpasim(runs=60)
        async def test_it(checked): pass
    """)
    result = project.run()
    result.stdout.fnmatch_lines([f"*ERROR at {phase} of test_it*", "Failed like this in *"])
    assert "runs passed" not in result.stdout.str()
    [command] = project.replay_commands(result)
    project.run(*command).stdout.fnmatch_lines([f"*ERROR at {phase} of test_it*"])


def test_a_failure_that_does_not_repeat_still_fails(project):
    project.write("""
        CALLS = []

        @pytest.mark.gpasim(runs=20)
        async def test_it():
            await race()
            CALLS.append(1)
            assert len(CALLS) != 7
    """)
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *did not repeat on the same schedule*"])


def test_a_skip_on_some_schedules_hides_no_failure(project):
    project.write("""
        @pytest.mark.gpasim(runs=60)
        async def test_it():
            if await race() == "b":
                pytest.skip("not this order")
            assert await race() == "a"
    """)
    project.run().assert_outcomes(failed=1)


def test_runs_option(project):
    project.write("""
        @pytest.mark.gpasim
        async def test_unstressed(): assert await race() == "a"

        @pytest.mark.gpasim(runs=40)
        async def test_stressed(): assert await race() == "a"

        @pytest.mark.gpasim(runs=1)
        async def test_pinned(): assert await race() == "a"
    """)
    project.run().assert_outcomes(passed=2, failed=1)
    project.run("--gpasim-runs=40").assert_outcomes(passed=1, failed=2)
    project.run("--gpasim-runs=1").assert_outcomes(passed=3)


def test_many_passes_are_summed_unless_verbose(project):
    project.write("""
        @pytest.mark.gpasim(runs=3)
        @pytest.mark.parametrize("n", range(11))
        async def test_it(n): pass
    """)
    project.run().stdout.fnmatch_lines(["11 stressed tests (-v lists them): 33 runs passed, *"])
    project.run("-v").stdout.fnmatch_lines(["*test_it?10?: 3 runs passed, all the same"])


class TestLastFailure:
    SOURCE = """
        @pytest.mark.gpasim(runs=200, faults={faults})
        async def test_it():
            winners = "".join([await race() for _ in range(4)])
            print("\\nwinners", winners)
            assert winners != {losing!r}
    """

    def first_run(self, project, *options, losing="abab", faults="[]"):
        project.write(self.SOURCE.format(losing=losing, faults=faults))
        lines = project.run("-s", *options).outlines
        return next(line.split()[1] for line in lines if line.startswith("winners"))

    def test_is_tried_first_until_it_passes(self, project):
        assert self.first_run(project) == "aaaa"
        assert self.first_run(project) == "abab"
        assert self.first_run(project, losing="fixed") == "abab"
        assert self.first_run(project) == "aaaa"

    def test_is_dropped_with_its_faults(self, project):
        self.first_run(project, faults="[faults.DeviceLoss(at=100)]")
        assert self.first_run(project) == "aaaa"

    @pytest.mark.parametrize("change", [{"version": 99}, {"replay": "nonsense"}, {"replay": 7}])
    def test_an_entry_that_cannot_be_read_is_ignored(self, project, change):
        self.first_run(project)
        [entry] = (project.path / ".pytest_cache/v/gpasim").iterdir()
        entry.write_text(json.dumps(json.loads(entry.read_text()) | change))
        assert self.first_run(project) == "aaaa"

    def test_no_cache_is_needed(self, project):
        project.write(RACY)
        project.run("-p", "no:cacheprovider").assert_outcomes(failed=1)


def test_under_xdist(project):
    project.write(
        RACY
        + """
    @pytest.mark.gpasim(runs=20)
    async def test_fine(): await race()
    """
    )
    alone = project.run("-p", "no:cacheprovider")
    result = project.run_apart("-n", "2")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["test_it.py::test_fine: 20 runs passed, * different"])
    assert project.replay_commands(result) == project.replay_commands(alone) != []
    assert len(list((project.path / ".pytest_cache/v/gpasim").iterdir())) == 1


def test_failing_tests_save_their_pages(project):
    project.write("""
        @pytest.mark.parametrize("name", ["../x", "..?x", "x" * 400])
        async def test_plain(gpu, name):
            gpasim.note("a remarkable note")
            assert False

        @pytest.mark.gpasim(runs=30)
        async def test_stressed(): assert await race() == "a"

        async def test_passes(gpu): pass

        @pytest.mark.xfail
        async def test_expected(gpu): assert False
    """)
    result = project.run("--gpasim-html=out/pages")
    result.assert_outcomes(failed=4, passed=1, xfailed=1)
    pages = sorted(project.path.rglob("*.html"))
    assert len(pages) == 4
    for page in pages:
        assert page.parent == project.path / "out/pages"
        assert re.fullmatch(r"test_[\w-]{,100}\.html", page.name)
        assert f"Its page: {page}" in result.outlines
        assert ("a remarkable note" in page.read_text()) == ("plain" in page.name)
        assert '"watchedUntil":0' not in page.read_text()
        assert re.search(r'id="command"[^>]*>pytest .*test_', page.read_text())


def test_a_page_that_cannot_be_saved_hides_no_failure(project):
    project.write("async def test_it(gpu): assert 1 == 2")
    result = project.run("--gpasim-html=tox.ini/pages")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *assert 1 == 2", "Its page could not be saved: *"])


def test_a_test_that_is_not_deterministic_fails(project):
    project.write("""
        import itertools
        COUNTER = itertools.count(1)

        @pytest.mark.gpasim(runs=5)
        async def test_it(): await asyncio.sleep(next(COUNTER))
    """)
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *two runs of one schedule parted*", "test_it.py:*"])


def test_a_run_stuck_in_plain_python_is_broken_into_and_not_run_again(project):
    project.write("""
        @pytest.fixture
        async def spinning():
            while True: pass

        @pytest.mark.gpasim(runs=2, stuck_after=0.2)
        async def test_fixture(gpu, spinning): pass

        @pytest.mark.gpasim(runs=2, stuck_after=0.2)
        async def test_body(gpu):
            while True: pass

        async def test_next(gpu): assert now() == 0
    """)
    result = project.run()
    result.assert_outcomes(failed=2, passed=1)
    result.stdout.fnmatch_lines(["E *'fixture spinning' is stuck*", "E *'test_body' is stuck*"])


def test_ctrl_c_loses_no_finding(project):
    project.write("""
        WINNERS = []

        @pytest.mark.gpasim(runs=100)
        async def test_it():
            if WINNERS.count("b") == 3:
                raise KeyboardInterrupt
            WINNERS.append(await race())
            assert WINNERS[-1] == "a"
    """)
    result = project.pytester.runpytest_inprocess(no_reraise_ctrlc=True)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["*gpasim had found AssertionError*"])
    [command] = project.replay_commands(result)
    project.run(*command).assert_outcomes(failed=1)


def test_timed_faults_strike_in_every_run(project):
    project.write("""
        @pytest.mark.gpasim(runs=5, faults=[faults.DeviceLoss(at=1)])
        async def test_it(gpu): await gpu.reached(gpasim.GpuState.LOST)
    """)
    project.run().assert_outcomes(passed=1)


def test_the_command_works_from_where_pytest_was_started(project, monkeypatch):
    folder = project.pytester.mkdir("sub folder")
    source = """
        class TestIt:
            @pytest.mark.gpasim(runs=30)
            async def test_it(self): assert await race() == "a"
    """
    project.write(source, "sub folder/test_it.py")
    monkeypatch.chdir(folder)
    [command] = project.replay_commands(project.run())
    assert command[0] == "test_it.py::TestIt::test_it"
    project.run(*command).assert_outcomes(failed=1)


def test_a_search_that_breaks_costs_one_test_and_exit_ends_the_session(project, monkeypatch):
    project.write("""
        @pytest.mark.gpasim(runs=5)
        async def test_stressed(): pytest.exit("enough", returncode=7)

        async def test_next(gpu): pass
    """)
    assert project.run().ret == 7
    monkeypatch.setattr("gpasim.pytest_plugin.stressing.search", lambda *args, **options: 1 / 0)
    project.run().assert_outcomes(errors=1, passed=1)


def test_a_wall_clock_timeout_ends_the_search_and_tears_down(project):
    project.write("""
        STANDING, CALLS = [], []

        @pytest.fixture
        async def tracked():
            STANDING.append(1)
            yield
            STANDING.pop()

        @pytest.mark.gpasim(runs=500)
        async def test_it(tracked):
            CALLS.append(1)
            if len(CALLS) == 3:
                pytest.fail("Timeout (>1.0s) from pytest-timeout.")

        def test_next(): assert (STANDING, len(CALLS)) == ([], 3)
    """)
    result = project.run()
    result.assert_outcomes(errors=1, passed=1)
    result.stdout.fnmatch_lines(["E *from pytest-timeout."])


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_subtests_are_refused_under_stress(project):
    project.write("""
        @pytest.mark.gpasim(runs=5)
        async def test_it(subtests):
            pass
    """)
    result = project.run()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*cannot use subtests*"])
