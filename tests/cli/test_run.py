"""`gpasim run`."""

import sys
from pathlib import Path

import pytest

SCENARIOS = Path(__file__).parents[2] / "scenarios"

PROFILES = """
async def scenario():
    print("chatter")
    work = [Dispatch(duration=250 * us)] * {samples}
    gpu = Gpu("RX 6800 XT")
    results = await profile(gpu, work, {counters})
    return results[0]["GPUTime"]
"""
ONE = PROFILES.format(samples=1, counters=["GPUTime"])
HAZARD = """
async def scenario():
    session = open_context(Gpu("RX 6800 XT")).create_session()
    session.enable("GPUTime")
    session.begin()
    session.delete()
"""


def test_a_pass_shows_the_results_the_value_the_time_and_the_digest(cli, write):
    write(ONE)
    answer, document = cli("run s.py"), cli("run s.py --json").json
    assert answer.status == 0
    for text in ("chatter", "GPUTime  ns     250,000", "modelled", "Returned 250000.0", "250 us"):
        assert text in answer.out
    assert document["digest"] in answer.out
    assert (document["value"], document["elapsed"]) == (250_000, 250e-6)
    assert document["results"][0]["samples"] == [{"id": 0, "values": {"GPUTime": 250_000}}]


@pytest.mark.parametrize("samples", [1, 3, 30])
@pytest.mark.parametrize("counters", [2, 8, 40])
def test_results_of_any_shape_fit_the_terminal(cli, write, samples, counters):
    write(PROFILES.format(samples=samples, counters=f"counters_for(gpu.card).names[:{counters}]"))
    short, full = cli("run s.py").out, cli("run s.py --full").out
    assert max(map(len, (short + full).splitlines())) <= 80
    assert len(short.splitlines()) < 100
    assert full.count(" 250,000") >= samples


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({"s.py": "async def only(x=1): return 7\nasync def helper(gpu): ..."}, "s.py"),
        ({"s.py": "async def a(): ...\nasync def scenario(): return 7"}, "s.py"),
        ({"s.py": "async def a(): ...\nasync def b(): return 7"}, "s.py::b"),
        ({"s.py": "async def b(): return 7\nrun = gpasim.run(b)"}, "s.py"),
        ({"s.py": "async def b(): return 7\nif __name__ == '__main__': 1 / 0"}, "s.py"),
        ({"a b/queue.py": "import queue\nasync def b(): return queue.Queue(7).maxsize"}, None),
        ({"d/s.py": "from n import *\nasync def b(): return N", "d/n.py": "N = 7"}, None),
        ({"p/s.py": "from . import N\nasync def b(): return N", "p/__init__.py": "N = 7"}, None),
    ],
)
def test_finding_the_scenario(cli, write, files, target):
    for name, text in files.items():
        write(text, name)
    assert cli(f"run '{target or next(iter(files))}' --json").json["value"] == 7


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("", "t.py", "There is no file t.py. Did you mean 's.py'?"),
        ("", "s.py:b", "Use two colons"),
        ("", ".", "is a folder"),
        ("", "s.py", "has no scenario"),
        ("def scenario(): ...", "s.py", "scenario is not async"),
        ("async def scenario(gpu): ...", "s.py", "called with no arguments"),
        ("async def a(): ...\nasync def b(): ...", "s.py", "s.py::a\n  s.py::b"),
        ("async def frame(): ...", "s.py::fram", "Did you mean 'frame'?"),
        ("x = 3", "s.py::x", "is of type int"),
        ("def (", "s.py", "SyntaxError"),
        ("import nowhere", "s.py", "line 3, in <module>\n    import nowhere"),
        ("raise SystemExit(0)", "s.py", "does not import"),
        ("async def a(): raise SystemExit(0)", "s.py", "called exit"),
        ("gpu = Gpu('RX 6800 XT')", "s.py", "Gpu() needs a running simulation"),
        (ONE, "s.py --seed x", "'--seed'"),
        (ONE, "s.py --replay nonsense", "replay string"),
        (ONE, "s.py --replay x --seed 1", "Drop --seed"),
        (ONE, "s.py --allow-hazard early-pol", "Did you mean 'early-poll'"),
        (ONE, "s.py --limit spin=3", "Did you mean 'spins'"),
        (ONE, "s.py --limit spins=nan", "whole number"),
        (ONE, "s.py --html gone/page.html", "no folder gone"),
        (ONE, "s.py --html s.py", "would overwrite the input"),
    ],
)
def test_bad_usage_gets_one_message(cli, write, text, arguments, message):
    write(text)
    answer = cli(f"run {arguments} --json")
    assert (answer.status, answer.err.count("gpasim: ")) == (2, 1)
    assert message in answer.err
    assert message in answer.json["error"]["message"]
    assert "site-packages" not in answer.err
    assert "src/gpasim" not in answer.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Gpu('RX 6800 XY')", "Unknown card"),
        ("await profile(Gpu('gfx11'), Barrier(), 'GPUTim')", "Did you mean 'GPUTime'"),
        ("Dispatch(duration=-1)", "duration cannot be -1"),
        ("Dispatch(duration=float('nan'))", "duration cannot be nan"),
        ("await asyncio.Event().wait()", "Hang"),
    ],
)
def test_a_mistake_in_a_scenario_shows_its_line_and_no_traceback(cli, write, line, message):
    write(f"async def scenario():\n    {line}")
    answer = cli("run s.py")
    assert (answer.status, answer.err) == (1, "")
    assert message in answer.out
    assert line in answer.out
    assert "Traceback" not in answer.out


def test_a_traceback_has_only_the_users_frames_also_in_groups_and_causes(cli, write):
    write("""
        async def child():
            try:
                await asyncio.wait_for(asyncio.sleep(2), 1)
            except TimeoutError as error:
                raise ValueError("late") from error
        async def scenario():
            async with asyncio.TaskGroup() as group:
                group.create_task(child())
    """)
    text = cli("run s.py --json").json["error"]["traceback"]
    assert "ValueError: late" in text
    assert text.count('File "') == text.count('File "s.py"') == 3


def test_the_printed_command_repeats_a_failure(cli, write):
    write(ONE, "my frame.py")
    first = cli("run 'my frame.py' --seed 3 --fault 'DeviceLoss(at=100us)' --json").json
    again = cli(first["replay_command"].removeprefix("gpasim ") + " --json").json
    assert first["error"]["type"] == again["error"]["type"] == "DeviceLost"
    assert first["digest"] == again["digest"]


def test_a_file_whose_own_run_fails_still_gets_its_report(cli, write):
    write("async def scenario(): assert 1 > 2\ngpasim.run(scenario)")
    answer = cli("run s.py")
    assert (answer.status, "on line 4 failed" in answer.err) == (1, True)


def test_a_hazard_fails_until_the_option_that_it_names_is_given(cli, write):
    write(HAZARD)
    answer = cli("run s.py")
    assert answer.status == 1
    assert "pass --allow-hazard deleted-while-active" in answer.out
    for name in ("deleted-while-active", "all"):
        answer = cli(f"run s.py --allow-hazard {name}")
        assert (answer.status, "Fix: End or abort" in answer.out) == (0, True)


def test_limits(cli, write):
    write("async def scenario():\n    for _ in range(50): await asyncio.sleep(1)")
    assert "--limit time=..." in cli("run s.py --limit time=10s").out
    assert cli("run s.py --limit time=1m,polls=1e2").status == 0


def test_a_failure_still_writes_its_page_and_trace(cli, write, tmp_path):
    write(ONE)
    assert cli("run s.py --fault 'DeviceLoss(at=1us)' --html p.html --trace t.pb").status == 1
    assert "<html" in (tmp_path / "p.html").read_text(encoding="utf-8")
    assert b"DeviceLoss" in (tmp_path / "t.pb").read_bytes()


def test_names_stay_text(cli, write):
    write(r"""
        async def scenario():
            gpu = Gpu("RX 6800 XT")
            name = "[red]:smile:\x1b[2J"
            await gpu.graphics.submit(gpu.command_list(name=name).add(Barrier()))
            note(name)
            raise ValueError(name)
    """)
    out = cli("run s.py --events").out
    assert "\x1b" not in out
    assert r"note: [red]:smile:\x1b[2J" in out
    assert r"ValueError: [red]:smile:\x1b[2J" in out


def test_any_value_becomes_strict_json(cli, write):
    write("""
        import numpy as np
        async def scenario():
            loop = []
            loop.append(loop)
            return {1: np.array([1.5, np.nan]), (2,): {SessionState.STARTED}, "x": loop, "y": b"z"}
    """)
    assert cli("run s.py --json").json["value"] == {
        "1": [1.5, None],
        "[2]": ["STARTED"],
        "x": ["..."],
        "y": "b'z'",
    }


def test_events_as_json(cli, write):
    write("async def scenario():\n    await asyncio.sleep(2)\n    note('here')")
    events = cli("run s.py --events --json").json["events"]
    assert {"time": 2, "kind": "task", "name": "scenario", "mark": "note", "text": "here"} in events


def test_streams_and_thread_traces_are_shown(cli):
    stream, trace = (f"run '{SCENARIOS / n}.py'" for n in ("streaming_capture", "thread_trace"))
    [result] = cli(f"{stream} --json").json["results"]
    assert len(result["series"]["GPUBusy"]) == len(result["times"])
    assert f"{len(result['times'])} intervals streamed" in cli(stream).out
    [result] = cli(f"{trace} --json").json["results"]
    assert f"{sum(result['tokens']):,} tokens of thread trace" in cli(trace).out


def test_only_a_terminal_gets_a_report_wrapped(cli, write, monkeypatch):
    write(HAZARD)
    assert max(map(len, cli("run s.py").out.splitlines())) > 80
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    assert max(map(len, cli("run s.py").out.splitlines())) <= 80


def test_samples_are_shown_with_the_names_of_their_work(cli, write):
    write(ONE.replace("Dispatch(", "Dispatch(name='blur', "))
    assert "0 blur" in cli("run s.py").out


def test_a_fault_for_a_queue_that_the_scenario_lacks_is_bad_usage(cli, write):
    write(ONE)
    answer = cli("""run s.py --fault 'QueueStall(1ms, queue="grafics")'""")
    assert answer.status == 2
    assert "Did you mean 'graphics'" in answer.err
