"""Fixtures of simulated tests."""

import pytest


@pytest.mark.parametrize(
    "options",
    [
        ["--asyncio-mode=strict"],
        ["--asyncio-mode=auto"],
        ["--anyio-mode=auto"],
        ["-o", "asyncio_default_fixture_loop_scope=session"],
        ["-o", "asyncio_default_test_loop_scope=module", "--asyncio-mode=auto"],
        ["-p", "no:asyncio", "-o", "filterwarnings=ignore:Unknown config", "-k", "not both"],
    ],
)
def test_async_fixtures_share_the_tests_clock(project, options):
    project.write("""
        import contextvars
        VARIABLE = contextvars.ContextVar("variable")
        ENDS = []

        @pytest.fixture
        async def plain():
            await asyncio.sleep(100)
            VARIABLE.set("set")
            yield now()
            await asyncio.sleep(1000)
            ENDS.append(now())

        @pytest_asyncio.fixture(loop_scope="session")
        async def decorated(plain):
            await asyncio.sleep(10)
            return now()

        @pytest_asyncio.fixture
        def decorated_sync(decorated):
            return now()

        @pytest.mark.gpasim
        class TestIt:
            @pytest.fixture(autouse=True)
            async def method(self):
                self.began = now()

            async def test_one(self, plain, decorated, decorated_sync):
                assert (self.began, plain, decorated, decorated_sync) == (0, 100, 110, 110)
                assert VARIABLE.get() == "set"

        def test_teardown_ran_on_that_clock():
            assert ENDS == [1110]
            assert VARIABLE.get(None) is None
    """)
    assert project.run(*options).parseoutcomes()["passed"] == 2


def test_plain_async_fixture_works_under_the_asyncio_marker_too(project):
    project.write("""
        @pytest.fixture
        async def plain(): return simulated()

        @pytest.mark.asyncio
        async def test_it(gpu, plain): assert plain
    """)
    project.run().assert_outcomes(passed=1)


def test_sync_fixtures_make_and_close_simulated_objects(project):
    project.write("""
        SEEN = []

        @pytest.fixture
        def card(): return Gpu("RX 6700 XT")

        @pytest.fixture
        def context(card):
            with open_context(card) as context:
                yield context
                SEEN.append(now())
            SEEN.append(context.state.name)

        @pytest.fixture
        def later(request):
            return lambda: request.addfinalizer(lambda: SEEN.append(now()))

        @pytest.fixture
        def baseline(): return gpasim.run(race).value

        @pytest.mark.gpasim
        async def test_it(context, later, baseline, request, tmp_path, monkeypatch, caplog):
            assert baseline == "a"
            assert context.create_session()
            assert request.getfixturevalue("gpu").card.name.endswith("6800 XT")
            later()
            request.addfinalizer(lambda: SEEN.append(now()))
            await asyncio.sleep(5)

        def test_afterwards():
            assert SEEN == [5, 5, 5, "CLOSED"]
            assert asyncio._get_running_loop() is None
    """)
    project.run().assert_outcomes(passed=2)


def test_wider_sync_fixtures_and_installed_plugins_stay_outside(project):
    installed = project.pytester.mkdir("site-packages")
    project.pytester.syspathinsert(installed)
    project.write(
        """
        @pytest.fixture
        def theirs(): return asyncio.run(asyncio.sleep(0, "real"))

        @pytest.fixture
        def their_context(gpu): return open_context(gpu)
        """,
        "site-packages/their_plugin.py",
    )
    project.write("""
        @pytest.fixture(scope="module")
        def wide(): return asyncio.run(asyncio.sleep(0, "real"))

        async def test_outside(wide, theirs, their_context): assert wide == theirs == "real"

        @pytest.fixture(scope="module")
        def shared_gpu(): return Gpu("RX 6800 XT")

        @pytest.fixture
        def own_loop():
            coroutine = asyncio.sleep(0)
            try:
                asyncio.run(coroutine)
            finally:
                coroutine.close()

        @pytest.mark.gpasim
        async def test_shared_gpu(shared_gpu): pass

        @pytest.mark.gpasim
        async def test_own_loop(own_loop): pass
    """)
    result = project.run("-p", "their_plugin")
    result.assert_outcomes(passed=1, errors=2)
    result.stdout.fnmatch_lines(
        ["E *the fixture 'shared_gpu' needs function scope.", "E *'own_loop' is inside the test's*"]
    )


@pytest.mark.parametrize("scope", ["class", "session"])
def test_wider_async_fixture_is_refused_and_still_serves_other_tests(project, scope):
    project.write(f"""
        @pytest_asyncio.fixture(scope="{scope}", loop_scope="session")
        async def wide(): return simulated()

        @pytest.fixture
        def by_name(request): return request.getfixturevalue("wide")

        class TestIt:
            async def test_before(self, gpu, wide): pass
            async def test_before_by_name(self, gpu, by_name): pass

            @pytest.mark.asyncio(loop_scope="session")
            async def test_real(self, wide): assert wide is False

            async def test_after(self, gpu, wide): pass
            async def test_after_by_name(self, gpu, by_name): pass
    """)
    result = project.run()
    result.assert_outcomes(passed=1, errors=4)
    result.stdout.fnmatch_lines([f"The async fixture 'wide' has {scope} scope, but *"] * 4)


def test_overriding_a_wide_autouse_fixture_lifts_the_refusal(project):
    project.write(
        """
        @pytest_asyncio.fixture(scope="session", loop_scope="session", autouse=True)
        async def database(): pass
        """,
        "conftest.py",
    )
    project.write("""
        async def test_refused(gpu): pass

        class TestOverridden:
            @pytest.fixture
            def database(self): pass

            async def test_it(self, gpu): pass
    """)
    project.run().assert_outcomes(passed=1, errors=1)


def test_async_fixture_by_name_works_only_from_sync_code(project):
    project.write("""
        @pytest.fixture
        async def late(): return await asyncio.sleep(7, "late")

        @pytest.fixture
        def by_name(request): return request.getfixturevalue("late"), now()

        async def test_sync(gpu, by_name): assert by_name == ("late", 7)
        async def test_async(gpu, request): request.getfixturevalue("late")
    """)
    result = project.run()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["getfixturevalue() cannot await the async fixture 'late'*"])


@pytest.mark.parametrize("marker", ["asyncio", "gpasim"])
def test_task_groups_across_yield_behave_as_under_pytest_asyncio(project, marker):
    project.write(f"""
        pytestmark = pytest.mark.{marker}

        @pytest_asyncio.fixture
        async def asyncios():
            async with asyncio.TaskGroup() as group:
                yield group

        @pytest_asyncio.fixture
        async def anyios():
            async with anyio.create_task_group() as group:
                yield group

        DONE = []
        async def job():
            await asyncio.sleep(0.01)
            DONE.append(True)

        async def test_asyncio(asyncios): asyncios.create_task(job())
        async def test_teardown_waited(): assert DONE
        async def test_anyio(anyios): pass
    """)
    result = project.run()
    result.assert_outcomes(passed=3, errors=1)
    result.stdout.fnmatch_lines(["*teardown of test_anyio*", "*cancel scope in a different task*"])


@pytest.mark.parametrize("runs", [1, 3])
def test_a_cancellation_that_escapes_a_fixture_leaves_nothing_stale(project, runs):
    project.write(f"""
        pytestmark = pytest.mark.gpasim(runs={runs})

        async def cancel_and_await():
            task = asyncio.create_task(asyncio.sleep(1))
            task.cancel()
            await task

        @pytest.fixture
        async def early(gpu): await cancel_and_await()

        @pytest.fixture
        async def late(gpu):
            yield
            await cancel_and_await()

        async def test_early(early): pass
        async def test_late(late): pass
        async def test_next(gpu): await gpu.graphics.submit(gpu.command_list())
    """)
    result = project.run()
    result.assert_outcomes(passed=2, errors=2)
    result.stdout.fnmatch_lines(
        ["E *The fixture early ended with Cancelled*", "E *The teardown of late ended with Canc*"]
    )


FAILING_SERVER = """
    async def serve():
        raise KeyError("broken")

    @pytest.fixture
    async def server():
        task = asyncio.create_task(serve())
        yield
        {}

    async def test_it(gpu, server):
        await asyncio.sleep(1)
"""


def test_a_teardown_may_await_a_task_that_failed_earlier(project):
    project.write(FAILING_SERVER.format("with pytest.raises(KeyError): await task"))
    project.run().assert_outcomes(passed=1)


def test_a_failure_that_no_teardown_awaits_is_still_reported(project):
    project.write(FAILING_SERVER.format("pass"))
    result = project.run()
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*background task 'serve' at 0 ns, which nothing awaited*"])
