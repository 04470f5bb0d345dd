"""`gpasim stress`."""

import sys

import pytest

RACE = """
from work import WORK
async def scenario():
    gpu = Gpu("RX 6800 XT")
    first = gpu.graphics.submit(gpu.command_list().add(WORK))
    await gpu.copy.submit(gpu.command_list().add(Barrier(duration=20 * us)))
    assert first.state is SubmissionState.COMPLETE
"""
FRAGILE = """
FAULTS = [gpasim.faults.Jitter(up_to=1 * ms)]
async def scenario():
    await asyncio.sleep(1)
    assert now() == 1
"""


@pytest.fixture
def race(write):
    write("WORK = Barrier(duration=10 * us)", "work.py")
    write(RACE)


@pytest.mark.usefixtures("race")
def test_a_race_is_found_told_and_replayed(cli, tmp_path):
    assert cli("run s.py").status == 0
    answer = cli("stress s.py --runs 60 --html race.html")
    assert answer.status == 1
    [command] = [line.strip() for line in answer.out.splitlines() if "--replay" in line]
    assert (
        cli(command.removeprefix("gpasim ") + " --json").json["error"]["type"] == "AssertionError"
    )
    assert (tmp_path / "race.html").exists()


@pytest.mark.usefixtures("race")
def test_workers_find_the_same(cli):
    alone = cli("stress s.py --runs 40 --json").json
    assert alone["failed"] > 0
    assert cli("stress s.py --runs 40 --workers 2 --json").json == alone


@pytest.mark.usefixtures("race")
@pytest.mark.filterwarnings("ignore")  # Dask's own
def test_a_cluster_finds_the_same(cli):
    distributed = pytest.importorskip("distributed")
    alone = cli("stress s.py --runs 40 --json").json
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        answer = cli(f"stress s.py --runs 40 --cluster {cluster.scheduler_address} --json")
    assert answer.json == alone


@pytest.mark.parametrize(
    ("option", "status"),
    [("", 1), ("--fault none", 0), ("--fault timing(0)", 1), ("--fault none --fault timing(0)", 0)],
)
def test_faults_add_to_the_files_and_only_none_drops_those(cli, write, option, status):
    write(FRAGILE)
    assert cli(f"stress s.py --runs 30 --no-timing {option}").status == status


def test_an_inconclusive_search_is_not_ok(cli, write):
    write("async def scenario(): await asyncio.sleep(1 * ms)")
    answer = cli("stress s.py --runs 5 --fault DeviceLoss(at=20) --json")
    assert (answer.status, answer.json["ok"], answer.json["verdict"]) == (3, False, "inconclusive")
    assert "never had an opportunity" in cli("run s.py --fault DeviceLoss(at=20)").out


def test_a_seeded_run_with_a_very_long_string_is_replayed_by_its_seed(cli, write):
    write("""
        async def scenario():
            for _ in range(2000):
                await asyncio.sleep(1)
            assert now() == 2000
    """)
    first = cli("run s.py --seed 3 --fault timing --json").json
    assert first["replay_command"] == "gpasim run s.py --seed=3 --fault=timing"
    assert cli(f"run s.py --replay {first['replay']} --json").json["digest"] == first["digest"]


def test_the_time_limit_ends_the_search(cli, write):
    write("async def scenario(): await asyncio.sleep(1)")
    document = cli("stress s.py --runs 1000000000 --time-limit 200ms --json").json
    assert (document["stopped"], document["ok"]) == ("time limit", True)


def test_an_interrupted_search_has_not_passed(cli, write):
    write("""
        runs = []
        async def scenario():
            runs.append(1)
            if len(runs) == 9:
                raise KeyboardInterrupt
    """)
    answer = cli("stress s.py --json")
    assert (answer.status, answer.json["stopped"]) == (130, "interrupt")


def test_only_a_terminal_gets_a_progress_bar(cli, write, monkeypatch):
    write("async def scenario(): ...")
    assert cli("stress s.py --runs 5").err == ""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "5 of 5 runs, 0 failed" in cli("stress s.py --runs 5").err


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FRAGILE, "--runs 0", "--runs"),
        (FRAGILE, "--time-limit soon", "--time-limit takes a time"),
        (FRAGILE, "--workers 2 --cluster ''", "not both"),
        ("FAULTS = [3]\nasync def scenario(): ...", "", "FAULTS in "),
        ("def scenario(): ...", "", "is not async"),
    ],
)
def test_bad_usage(cli, write, text, options, message):
    write(text)
    answer = cli(f"stress s.py {options}")
    assert (answer.status, answer.out) == (2, "")
    assert message in answer.err


RACE = """
    async def scenario():
        first = asyncio.create_task(asyncio.sleep(1 * ms))
        await asyncio.sleep(2 * ms)
        assert first.done()
"""


def test_prove_says_what_it_has_proved_and_how_to_replay_what_it_finds(cli, write):
    write(RACE)
    answer = cli("prove s.py --late 0")
    assert answer.status == 0
    assert "scenario: No order with no late events fails: 1 order in 1 run." in answer.out
    document = cli("prove s.py --late all --json").json
    assert (document["verdict"], document["exhausted"]) == ("failed", True)
    assert cli(document["failures"][0]["replay_command"].removeprefix("gpasim ")).status == 1
    assert "--late takes a number" in cli("prove s.py --late many").err


def test_a_page_gives_advice_in_terms_of_options(cli, write, tmp_path):
    write("async def scenario():\n    while True:\n        await asyncio.sleep(1)")
    assert cli("run s.py --limit time=3s --html page.html").status == 1
    assert "raise the limit: --limit time=" in (tmp_path / "page.html").read_text()
