"""Times in seconds, and tables that say what their numbers are."""

import pytest

import gpasim
from gpasim import Dispatch, ExpectationError, Gpu, InputError, expect, ms, open_context
from gpasim.cli import main


def profiled(card, *counters):
    async def scenario():
        with open_context(Gpu(card), api="vulkan") as context:
            work = [Dispatch(duration=50 * ms), Dispatch(duration=10 * ms)]
            return await gpasim.profile(context, work, counters)

    return gpasim.run(scenario).value


@pytest.mark.parametrize("card", ["gfx7", "RX 6800 XT"])
def test_a_time_in_seconds_means_the_same_on_every_card(card):
    results = profiled(card, "GPUTime", "CSTime")
    assert (results[0].seconds(), results.seconds()) == (0.05, 0.06)
    assert 0 < results[1].seconds("cstime") <= 0.01
    expect(results[0]).took(50 * ms)
    expect(results).took(at_least=10 * ms, at_most=50 * ms)
    with pytest.raises(ExpectationError, match=r"at most 16 ms\n  actual: 50 ms in sample 0$"):
        expect(results).took(at_most=16 * ms)


def test_only_a_time_can_be_read_in_seconds():
    with pytest.raises(InputError, match="GPUBusy is not a time: its unit is percentage"):
        profiled("gfx7", "GPUBusy").seconds("GPUBusy")


def test_tables_can_carry_units_and_say_what_is_modelled():
    results = profiled("gfx7", "GPUTime", "CSTime")
    headings = "GPUTime (milliseconds; simulated clock),CSTime (milliseconds; modelled)"
    assert results.to_csv(units=True).splitlines()[0] == f"sample,{headings}"
    assert results[0].to_csv(units=True).splitlines()[0] == headings
    assert results.to_pandas().attrs == {
        "units": {"GPUTime": "milliseconds", "CSTime": "milliseconds"},
        "basis": {"GPUTime": "simulated clock", "CSTime": "modelled"},
    }


def test_the_command_line_can_write_units_too(capsys):
    assert main(["profile", "--duration", "1ms", "--csv", "-", "--csv-units"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == (
        "sample,name,queue,start (seconds),"
        "GPUTime (nanoseconds; simulated clock),GPUBusy (percentage; modelled)"
    )


@pytest.mark.parametrize("counters", ["Execution*", "ExecutionStart,ExecutionEnd"])
def test_the_terminal_says_when_start_and_end_come_from_different_passes(counters, capsys):
    assert main(["profile", "--duration", "1ms", "-c", counters]) == 0
    told = " ".join(capsys.readouterr().out.split())
    assert ("come from different passes" in told) == ("*" in counters)
