"""Installing gpasim changes no other test."""

import pytest

TESTS = """
    @pytest.mark.gpasim
    async def test_first(): assert simulated()

    @pytest_asyncio.fixture(scope="session", loop_scope="session")
    async def shared():
        print("\\nSEEN set-up")
        return asyncio.get_running_loop()

    @pytest.mark.asyncio(loop_scope="session")
    async def test_real(shared):
        assert shared is asyncio.get_running_loop()
        print("\\nSEEN", type(shared).__name__)

    @pytest.mark.asyncio
    @pytest.mark.parametrize("n", [1, 2])
    async def test_simulated(gpu, n): assert simulated()

    @pytest.mark.asyncio(loop_scope="session")
    async def test_real_again(shared):
        assert shared is asyncio.get_running_loop()
        print("\\nSEEN", type(shared).__name__)

    def test_sync(): assert asyncio._get_running_loop() is None
"""

LOOPS = """
    class Red(asyncio.SelectorEventLoop): pass
    class Blue(asyncio.SelectorEventLoop): pass
"""

CONFTESTS = {
    "nothing": "",
    "one factory": """
    def pytest_asyncio_loop_factories(config, item): return {"red": Red}
    """,
    "two factories": """
    def pytest_asyncio_loop_factories(config, item): return {"red": Red, "blue": Blue}
    """,
    "two policies": """
    @pytest.fixture(scope="session", params=[Red, Blue])
    def event_loop_policy(request):
        import warnings
        with warnings.catch_warnings(action="ignore"):  # policies are deprecated from 3.14
            class Policy(asyncio.DefaultEventLoopPolicy):
                _loop_factory = request.param
        return Policy()
    """,
}


@pytest.mark.parametrize("mode", ["strict", "auto"])
@pytest.mark.parametrize("conftest", CONFTESTS)
def test_others_keep_their_ids_and_loops_and_simulated_ids_are_plain(project, conftest, mode):
    project.write(LOOPS + CONFTESTS[conftest], "conftest.py")
    project.write(TESTS)
    options = [f"--asyncio-mode={mode}", "-W", "ignore:Overriding the"]
    without = [
        *options,
        "-p",
        "no:gpasim",
        "-o",
        "markers=gpasim",
        "-k",
        "real or sync and not simulated and not first",
    ]

    def seen(result):
        assert result.ret == 0
        return [line for line in result.outlines if line.startswith("SEEN")]

    expected = seen(project.run("-s", *without))
    assert len(expected) >= 3
    assert seen(project.run("-s", *options)) == expected
    ours = ["test_first", "test_simulated[1]", "test_simulated[2]"]
    assert sorted(project.ids(*options)) == sorted(project.ids(*without) + ours)


def test_anyio_tests_and_fixtures_stay_anyios(project):
    project.write("""
        pytestmark = pytest.mark.anyio

        @pytest.fixture(params=[("asyncio", {"debug": False}), ("asyncio", {"debug": True})])
        def anyio_backend(request): return request.param

        @pytest.fixture
        async def clock(anyio_backend): yield simulated()

        async def test_simulated(gpu, clock): assert clock and simulated()
        async def test_real(clock): assert not clock and not simulated()
    """)
    project.run().assert_outcomes(passed=3)
    real = ["test_real[anyio_backend0]", "test_real[anyio_backend1]"]
    assert project.ids() == ["test_simulated", *real]


def test_a_gpu_of_the_users_own_is_not_ours(project):
    project.write("""
        class TestOwn:
            @pytest.fixture
            def gpu(self): return "cuda:0"

            def test_sync(self, gpu): assert gpu == "cuda:0"

            @pytest.mark.asyncio
            async def test_async(self, gpu): assert not simulated()

        @pytest.mark.parametrize("gpu", [0])
        def test_parameter(gpu): assert gpu == 0

        class TestBuiltOnOurs:
            @pytest.fixture
            def gpu(self, gpu): return gpu.graphics

            async def test_async(self, gpu): assert simulated()
    """)
    project.run().assert_outcomes(passed=4)


def test_another_plugins_gpu_wins_though_loaded_first(project):
    project.pytester.syspathinsert()
    project.write("@pytest.fixture\ndef gpu(): return 'cuda:0'", "their_plugin.py")
    project.write("def test_it(gpu): assert gpu == 'cuda:0'")
    project.run("-p", "their_plugin").assert_outcomes(passed=1)


def test_a_run_that_does_not_use_it_imports_next_to_nothing(project):
    project.pytester.makepyfile("""
        import sys

        def test_it():
            ours = {name for name in sys.modules if name.startswith("gpasim")}
            plugin = {f"gpasim.pytest_plugin{end}" for end in ("", ".selection", ".live_warnings")}
            assert ours == {"gpasim", *plugin}
            assert "numpy" not in sys.modules
    """)
    project.run_apart().assert_outcomes(passed=1)


def test_a_suite_with_warnings_as_errors_needs_no_new_setting(project):
    project.pytester.makeini("[pytest]\naddopts = -p no:looptime_plugin\nfilterwarnings = error")
    project.pytester.makepyfile(test_plain="def test_plain(): pass")
    project.run_apart().assert_outcomes(passed=1)


def test_a_simulated_test_uses_anyio_while_a_run_of_trio_is_suspended(project):
    project.write("""
        @pytest.fixture(scope="module")
        def anyio_backend():
            return "trio"

        @pytest.fixture(scope="module")
        async def service(anyio_backend):
            yield

        @pytest.mark.anyio
        async def test_before(service):
            pass

        async def test_simulated(gpu):
            with gpasim.within(1):
                await gpasim.profile(gpu, gpasim.Dispatch(), "GPUTime")

        @pytest.mark.anyio
        async def test_after(service):
            import anyio, sniffio
            await anyio.sleep(0)
            assert sniffio.current_async_library() == "trio"
    """)
    project.run().assert_outcomes(passed=3)
