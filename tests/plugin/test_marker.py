"""Which tests are simulated, and with what settings."""

import pytest

MODES = ["--asyncio-mode=strict", "--asyncio-mode=auto", "--anyio-mode=auto"]


@pytest.mark.parametrize("mode", MODES)
def test_every_way_of_asking_gives_a_fresh_simulated_clock(project, mode):
    project.write("""
        async def an_hour():
            assert now() == 0
            await anyio.sleep(3600)
            assert now() == 3600

        @pytest.mark.gpasim
        async def test_marker(): await an_hour()

        async def test_fixture(gpu): await an_hour()

        @pytest.fixture
        def queue(gpu): return gpu.compute

        async def test_fixture_at_one_remove(queue): await an_hour()

        @pytest.mark.asyncio(loop_scope="session")
        @pytest.mark.gpasim
        async def test_with_asyncio_marker(): await an_hour()

        @pytest.mark.anyio
        @pytest.mark.gpasim
        async def test_with_anyio_marker(): await an_hour()

        @pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.gpasim)])
        async def test_param(n): await an_hour()

        async def test_marked_by_hook(): await an_hour()

        @pytest.mark.gpasim
        class TestClass:
            async def test_method(self): await an_hour()

            @staticmethod
            async def test_static(): await an_hour()
    """)
    project.write(
        """
        def pytest_collection_modifyitems(items):
            for item in items:
                if "by_hook" in item.name:
                    item.add_marker("gpasim")
        """,
        "conftest.py",
    )
    result = project.run(mode, "-k", "not trio")
    assert result.ret == 0
    assert result.parseoutcomes()["passed"] == 9


def test_markers_merge_and_the_closest_wins(project):
    project.write("""
        pytestmark = pytest.mark.gpasim(card="RX 7900 XTX", limits=gpasim.Limits(time=10))

        async def test_module(gpu):
            assert gpu.card == gpasim.find_card("RX 7900 XTX")

        @pytest.mark.gpasim(card="RX 6700 XT")
        async def test_own_card_and_the_modules_limit(gpu):
            assert gpu.card == gpasim.find_card("RX 6700 XT")
            await asyncio.sleep(11)

        @pytest.mark.parametrize("gpu", ["RX 5700 XT"], indirect=True)
        async def test_parameter(gpu):
            assert gpu.card == gpasim.find_card("RX 5700 XT")

        def test_sync_neighbour_is_ordinary():
            assert asyncio._get_running_loop() is None
    """)
    result = project.run()
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["E *Hang: *would go on past 10 s*"])


def test_card_comes_from_the_ini_file(project):
    project.write("async def test_card(gpu): print('card is', gpu.card.name)")
    project.run("-s").stdout.fnmatch_lines(["*card is *RX 6800 XT"])
    project.run("-s", "-o", "gpasim_card=rx 7900 xtx").stdout.fnmatch_lines(["*card is *7900 XTX"])
    result = project.run("-o", "gpasim_card=RX 6800 XY")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["gpasim_card: *Did you mean*"])


def test_seed_gives_the_schedule_that_run_gives_and_the_option_overrides_it(project):
    project.write("""
        WINNERS = {gpasim.run(race, seed=seed).value: seed for seed in range(20)}
        print("seed for b:", WINNERS["b"])

        @pytest.mark.gpasim(seed=WINNERS["a"])
        async def test_a(): assert await race() == "a"

        @pytest.mark.gpasim(seed=WINNERS["b"])
        async def test_b(): assert await race() == "b"
    """)
    result = project.run("-s")
    result.assert_outcomes(passed=2)
    [seed] = [line.split()[-1] for line in result.outlines if "seed for b:" in line]
    result = project.run(f"--gpasim-seed={seed}")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines([f"Failed at 1 s of simulated time, with seed {seed}. *"])
    [command] = project.replay_commands(result)
    project.run(*command).assert_outcomes(failed=1)


def test_faults_and_replay_arguments(project):
    project.write("""
        async def work(gpu=None):
            gpu = gpu or Gpu("RX 6800 XT")
            commands = gpu.command_list()
            commands.add(Dispatch(duration=2 * ms))
            with pytest.raises(gpasim.DeviceLost):
                await gpu.graphics.submit(commands)

        @pytest.mark.gpasim(faults=[faults.DeviceLoss(at=1 * ms)])
        async def test_fault(gpu): await work(gpu)

        REPLAY = gpasim.run(work, faults=[faults.DeviceLoss(at=1 * ms)]).replay

        @pytest.mark.gpasim(runs=50)
        class TestStressed:
            @pytest.mark.gpasim(replay=REPLAY)
            async def test_replay_carries_its_faults(self): await work()
    """)
    project.run().assert_outcomes(passed=2)
    project.run("-k", "replay", "--gpasim-runs=5", "--gpasim-seed=1").assert_outcomes(passed=1)


BAD_ARGUMENTS = {
    "100": "name each argument*",
    "run=5": "there is no argument 'run'. Did you mean 'runs'?",
    "zzz=5": "there is no argument 'zzz'. It takes seed, replay, *",
    "runs=0": "runs must be a whole number from 1 up, not 0.",
    "runs=True": "runs must be a whole number*",
    "runs='9'": "runs must be a whole number*",
    "seed=1.5": "seed must be a whole number*",
    "faults=['jitter']": "faults takes values from gpasim.faults*",
    "allow_hazards=['early-pol']": "*Did you mean 'early-poll'*",
    "stuck_after=0": "stuck_after must be real seconds above 0*",
    "limits=5": "limits must be a gpasim.Limits*",
    "card='RX 6800 XY'": "*Did you mean*",
    "card=6800.5": "*6800.5*",
    "replay='nonsense'": "*replay string*",
    "replay=7": "*replay*7*",
    "replay='x', runs=5": "*Leave out runs=.",
}


def test_bad_arguments_fail_their_own_test_with_one_message(project):
    project.write(
        "".join(
            f"@pytest.mark.gpasim({arguments})\nasync def test_{index}(): pass\n"
            for index, arguments in enumerate([*BAD_ARGUMENTS, "runs=1"])
        )
    )
    result = project.run()
    result.assert_outcomes(passed=1, errors=len(BAD_ARGUMENTS))
    for index, message in enumerate(BAD_ARGUMENTS.values()):
        lines = [f"*ERROR at setup of test_{index} _*", f"@pytest.mark.gpasim: {message}", "[_=]*"]
        result.stdout.fnmatch_lines(lines, consecutive=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gpasim-runs=0"], "*--gpasim-runs must be 1 or more*"),
        (["--gpasim-seed=x"], "*--gpasim-seed: invalid int*"),
        (["--gpasim-replay=nonsense"], "ERROR: --gpasim-replay: *"),
        (["--gpasim-replay=x", "--gpasim-runs=5"], "*repeats one run*"),
        (["--gpasim-html=tox.ini"], "*takes a folder*"),
    ],
)
def test_bad_options_stop_the_session(project, options, message):
    result = project.run(*options)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


def test_tests_that_cannot_be_simulated_say_why(project):
    project.write("""
        import unittest
        from hypothesis import given, strategies

        @pytest.mark.gpasim
        def test_sync(): pass

        def test_sync_with_gpu(gpu): pass

        @pytest.mark.asyncio
        async def test_by_name(request): request.getfixturevalue("gpu")

        @pytest.mark.gpasim
        async def test_generator(): yield

        @pytest.mark.gpasim
        @given(strategies.integers())
        async def test_given(n): pass

        @pytest.mark.gpasim
        class TestCase(unittest.IsolatedAsyncioTestCase):
            async def test_method(self): pass
    """)
    result = project.run()
    result.assert_outcomes(errors=5, failed=1)
    result.stdout.fnmatch_lines(
        [
            "test_sync is marked gpasim, but is not async*Write `async def test_sync`.",
            "test_sync_with_gpu uses the gpu fixture, but is not async*",
            "test_generator yields*",
            "Each of Hypothesis's examples needs its own simulation*",
            "unittest runs test_method itself, on the real clock*",
            "The gpu fixture lasts for one simulated test*",
        ]
    )
