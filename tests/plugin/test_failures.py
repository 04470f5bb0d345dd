"""What a failing test shows."""

import re

import pytest

FAILURES = {
    "hang": (
        "await gpu.fence(name='never').reached(gpasim.FenceState.SIGNALED)  # here",
        "*Hang: *nothing can ever run again*",
    ),
    "hazard": (
        """
        session = open_context(gpu).create_session()
        session.enable("GPUTime")
        session.begin()
        session.delete()  # here
        """,
        "*HazardError: deleted-while-active*",
    ),
    "invariant": (
        """
        context = open_context(gpu)
        gpasim.always(lambda: context.state.name != "CLOSED")  # here
        context.close()
        """,
        "*expected: always*",
    ),
    "background task": (
        """
        async def worker():
            raise KeyError("lost")  # here
        asyncio.create_task(worker())
        await asyncio.sleep(1)
        """,
        "*Raised in background task 'worker'*",
    ),
    "task that fails when cancelled": (
        """
        async def worker():
            try:
                await asyncio.sleep(9)
            finally:
                raise KeyError("late")  # here
        asyncio.create_task(worker())
        await asyncio.sleep(1)
        """,
        "*KeyError: 'late'",
    ),
    "status": ("open_context(gpu).create_session().begin()  # here", "*NO_COUNTERS_ENABLED*"),
    "timeout": (
        """
        async with asyncio.timeout(1):  # here
            await asyncio.sleep(2)
        """,
        "*TimeoutError",
    ),
}


def with_body(body):
    lines = [line.removeprefix(" " * 8) for line in body.strip("\n").splitlines()]
    return "async def test_it(gpu, tmp_path):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("kind", FAILURES)
def test_it_fails_the_test_at_the_users_line(project, kind):
    body, message = FAILURES[kind]
    project.write(with_body(body))
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([message, "*- gpasim -*", "Failed at * on the plain schedule*"])
    result.stdout.fnmatch_lines([">*# here"])
    places = re.findall(r"^(\S+\.py):(\d+):", result.stdout.str(), re.MULTILINE)
    assert {file for file, _ in places} == {"test_it.py"}
    assert int(places[-1][1]) == project.line_of("# here")
    assert project.replay_commands(result) == [["test_it.py::test_it"]]


def test_other_traceback_styles(project):
    project.write(with_body(FAILURES["hazard"][0]))
    line = project.line_of("# here")
    project.run("--tb=line").stdout.fnmatch_lines([f"*test_it.py:{line}: *HazardError*"])
    project.run("--tb=short").stdout.fnmatch_lines([f"test_it.py:{line}: in test_it"])
    project.run("--tb=native").stdout.fnmatch_lines([f'*test_it.py", line {line}, in test_it'])
    project.write(with_body(FAILURES["status"][0]))
    project.run("--full-trace").stdout.fnmatch_lines(["*gpa?session?session.py:*"])


def test_hazards_in_fixtures_and_allowing_them(project):
    project.write("""
        def misuse(gpu):
            session = open_context(gpu).create_session()
            session.enable("GPUTime")
            session.begin()
            session.delete()

        @pytest.fixture
        def early(gpu): misuse(gpu)

        @pytest.fixture
        def late(gpu):
            yield
            misuse(gpu)

        async def test_early(early): pass
        async def test_late(late): pass

        @pytest.mark.gpasim(allow_hazards=["deleted-while-active"])
        async def test_allowed(early): pass
    """)
    result = project.run()
    result.assert_outcomes(passed=2, failed=1, errors=1)
    result.stdout.fnmatch_lines(["FAILED *test_early - *", "ERROR *test_late - *"])


def test_a_hang_names_the_fixture_and_teardown_follows_a_hang(project):
    project.write("""
        @pytest.fixture
        async def stuck(): await asyncio.Event().wait()

        @pytest.fixture
        async def tidy(gpu):
            gpasim.always(lambda: now() < 5)
            yield
            await asyncio.sleep(10)
            print("tidied", open_context(gpu).state.name)

        async def test_setup(gpu, stuck): pass
        async def test_call(tidy): await asyncio.Event().wait()
    """)
    result = project.run()
    result.assert_outcomes(errors=1, failed=1)
    result.stdout.fnmatch_lines(["E *task 'fixture stuck' *", "E *task 'test_call' *", "tidied *"])


@pytest.mark.parametrize("runs", [1, 20])
def test_skip_xfail_and_parametrize(project, runs):
    project.write(f"""
        pytestmark = pytest.mark.gpasim(runs={runs})
        CALLS = []

        @pytest.mark.skip
        async def test_skip_mark(): assert False

        async def test_skip_call():
            CALLS.append(1)
            pytest.skip("no")

        async def test_xfail_call(): pytest.xfail("known")

        @pytest.mark.xfail(raises=gpasim.Hang, strict=True)
        async def test_xfail_hang(): await asyncio.Event().wait()

        @pytest.mark.xfail(strict=True)
        async def test_strict_xpass(): pass

        @pytest.mark.parametrize("n", [1, 2])
        async def test_parameter(n): assert n == 1

        async def test_no_such_fixture(missing): pass

        def test_a_skip_ends_the_search(): assert len(CALLS) <= 2
    """)
    project.run().assert_outcomes(skipped=2, xfailed=2, failed=2, passed=2, errors=1)
    project.run("--lf").assert_outcomes(failed=2, errors=1)
    project.run("-x").assert_outcomes(skipped=2, xfailed=2, failed=1)


def test_the_debugger_stops_once_in_the_users_frame(project):
    project.write("""
        @pytest.mark.gpasim(runs=20)
        async def test_it(gpu):
            context = open_context(gpu)
            await asyncio.Event().wait()
    """)
    pytester = project.pytester
    commands = b"p 'state', context.state.name\ncontinue\n"
    result = pytester.run(*pytester._getpytestargs(), "--pdb", stdin=commands, timeout=120)
    result.stdout.fnmatch_lines(["*'state', 'OPEN'*", "*1 failed*"])
    assert result.stdout.str().count("entering PDB") == 1


@pytest.mark.parametrize("runs", [1, 20])
def test_ctrl_c_stops_the_session_and_tears_down(project, runs):
    project.write(f"""
        @pytest.fixture
        async def tidy():
            yield
            await asyncio.sleep(1)
            print("tidied at", now())

        @pytest.mark.gpasim(runs={runs})
        async def test_it(tidy):
            await asyncio.sleep(1)
            raise KeyboardInterrupt

        def test_never_reached(): pass
    """)
    result = project.pytester.runpytest_inprocess("-s", no_reraise_ctrlc=True)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert result.stdout.str().count("tidied at 2") == 1
    result.assert_outcomes()
