"""The capture model against plain sums, and against itself with unlimited room."""

import numpy as np
import pytest
from hypothesis import example, given, strategies as st

import gpasim
from gpasim import Barrier, Copy, Dispatch, Draw, Gpu, Shader, find_card, us
from gpasim._faces import impl_of
from gpasim.gpu.capture import waves
from gpasim.gpu.capture.intervals import stream_of
from gpasim.gpu.capture.tokens import LAYOUT, Token
from gpasim.gpu.capture.trains import Instructions, Selection, Shape, Window
from gpasim.gpu.capture.waves import trace_of
from gpasim.gpu.model.cost import cost_model
from tests.helpers import CARD

card = find_card(CARD)
ROOMY = 2**24

durations = st.sampled_from([0, 1e-9, 3 * us, 7.001 * us, 40 * us])
dispatches = st.builds(Dispatch, groups=st.integers(0, 1500), duration=durations)
draws = st.builds(Draw, vertices=st.integers(3, 3000), pixels=st.integers(0, 50_000))
others = st.sampled_from([Barrier(), Copy(4096)])
frames = st.tuples(
    st.lists(dispatches | draws | others, max_size=4), st.lists(dispatches, max_size=3)
)


def watch(graphics, compute=(), name=CARD):
    async def scenario():
        gpu = Gpu(name)
        probe = impl_of(gpu).engine.open_probe()
        first = gpu.graphics.submit(gpu.command_list().add(graphics))
        await gpu.compute.submit(gpu.command_list().add(compute))
        await first
        impl_of(gpu).engine.close_probe(probe)
        return probe

    return gpasim.run(scenario).value


def trace(probe, size=ROOMY, wraps=False, card=card, **selection):
    sizes = [size] * card.shader_engines
    return trace_of(card, [Window(0, probe)], Selection(**selection), sizes, wraps=wraps)


def of_kind(result, token):
    tokens = np.concatenate(list(result))
    return tokens[tokens["token"] == token]


@given(frames)
def test_every_wave_starts_and_ends_once_in_order_of_time(frame):
    result = trace(watch(*frame))
    costs = [cost_model(card).cost(work) for works in frame for work in works]
    launched = sum(group.waves for cost in costs for group in cost.waves)
    assert len(of_kind(result, Token.WAVE_START)) == launched
    assert len(of_kind(result, Token.WAVE_END)) == launched
    assert all((np.diff(tokens["time"]) >= 0).all() for tokens in result)
    assert not any(result.lost)


@given(frames, st.integers(0, 20_000), st.booleans())
@example(([], [Dispatch(groups=9, duration=0)]), 160, False)
def test_a_small_buffer_holds_the_first_or_the_last_tokens_of_a_large_one(frame, size, wraps):
    probe = watch(*frame)
    small, room = trace(probe, size, wraps), size // LAYOUT.itemsize
    for kept, lost, everything in zip(small, small.lost, trace(probe), strict=True):
        assert lost == max(len(everything) - room, 0)
        assert np.array_equal(kept, everything[lost:] if wraps else everything[:room])
    assert (small.truncated, small.wrapped) == (any(small.lost) > wraps, any(small.lost) and wraps)


@given(frames, st.integers(0, 0xFFFF))
def test_the_token_mask_only_filters(frame, mask):
    probe = watch(*frame)
    for some, everything in zip(trace(probe, token_mask=mask), trace(probe), strict=True):
        assert np.array_equal(some, everything[everything["token"] & mask != 0])


@pytest.mark.parametrize("name", ["R9 390", "RX 580", "RX 5700 XT", CARD, "RX 7900 XTX"])
def test_waves_spread_over_the_card_and_never_overfill_it(name):
    card = find_card(name)
    result = trace(watch([Dispatch(groups=20_000)], name=name), card=card)
    starts, ends = (of_kind(result, token) for token in (Token.WAVE_START, Token.WAVE_END))
    starts, ends = np.sort(starts, order="wave"), np.sort(ends, order="wave")
    assert (starts["wave"] == np.arange(20_000)).all()
    assert (starts["time"] < ends["time"]).all()
    in_flight = np.arange(1, 20_001) - np.searchsorted(ends["time"], starts["time"])
    assert card.simds <= in_flight.max() <= card.simds * card.waves_per_simd
    shape = Shape.of(card)
    places = np.unique(starts[["shader_array", "compute_unit", "simd"]])
    assert len(places) == shape.arrays * shape.units * shape.simds


def test_instruction_tokens_come_from_the_waves_on_the_target():
    probe = watch([Dispatch(groups=5000)])
    result = trace(probe, shader_array=1, compute_unit=3, simd_mask=0b10)
    starts = of_kind(result, Token.WAVE_START)
    there = (starts["shader_array"] == 1) & (starts["compute_unit"] == 3) & (starts["simd"] == 1)
    assert there.any()
    assert sorted(of_kind(result, Token.INST)["wave"]) == sorted(starts["wave"][there])
    for nowhere in ({"simd_mask": 0}, {"compute_unit": 9}, {"shader_array": 2}):
        assert len(of_kind(trace(probe, **nowhere), Token.INST)) == 0


def test_the_instruction_mask_chooses_what_is_counted():
    shader = Shader(valu=100, salu=0, scalar_loads=0, loads=7, barriers=2)
    probe = watch([Dispatch(groups=1, shader=shader)])
    counted = [of_kind(trace(probe, instructions=kind), Token.INST) for kind in Instructions]
    assert [tokens["value"].tolist() for tokens in counted] == [[109], [7], [9], [2]]


def test_commands_leave_register_and_event_tokens_in_every_engine():
    probe = watch([Draw(name="sky"), Barrier(), Dispatch(name="blur"), Copy(64)])

    def commands(**selection):
        result = trace(probe, token_mask=Token.REG | Token.EVENT, **selection)
        assert all(np.array_equal(tokens, result[0]) for tokens in result)
        return [result.labels[work] for work in result[0]["work"]]

    assert commands() == ["sky", "barrier", "blur"]
    assert commands(reg_mask=0x4) == ["barrier", "blur"]
    assert commands(reg_mask=0x2) == ["sky", "barrier"]


@pytest.mark.parametrize("duration", [0, 10.0])
@pytest.mark.parametrize("wraps", [False, True])
def test_only_what_fits_is_made_of_a_huge_dispatch(duration, wraps):
    probe = watch([Dispatch(groups=2**40, duration=duration)])
    result = trace(probe, 32_000, wraps, token_mask=Token.WAVE_START)
    assert result.lost == (2**38 - 1000,) * 4
    first = 2**40 - 4000 if wraps else 0
    assert (result[0]["wave"] == first + 4 * np.arange(1000)).all()


def test_a_trace_has_a_ceiling_whatever_its_buffers(monkeypatch):
    monkeypatch.setattr(waves, "MOST_BYTES", 2**16)
    result = trace(watch([Dispatch(groups=2**40, duration=1)]), 2**32 - 1)
    assert (result.nbytes, result.truncated) == (2**16, True)


def test_tokens_are_read_only_and_export_as_safe_csv(tmp_path):
    result = trace(watch([Dispatch(name="=evil()", groups=1)]), token_mask=Token.WAVE_START)
    assert result.waves == {"=evil()": 1}
    with pytest.raises(ValueError, match="read-only"):
        result[0]["time"] = 0
    header, row = result.to_csv(tmp_path / "t.csv").splitlines()
    assert header == "engine,time,token,work,stage,wave,shader_array,compute_unit,simd,value"
    assert row.endswith(",WAVE_START,'=evil(),cs,0,0,0,0,0")
    assert (tmp_path / "t.csv").read_text().splitlines() == [header, row]


@given(frames, st.integers(32, 65504))
def test_intervals_hold_each_command_once(frame, interval):
    probe = watch(*frame)
    stream = stream_of(probe, interval, 10**6)
    exposure = stream.exposure
    assert not stream.truncated
    assert np.sum(exposure.fraction) == pytest.approx(sum(map(len, frame)))
    assert np.allclose(exposure.cycles[:-1], interval)
    assert (exposure.busy_cycles <= exposure.cycles + 1e-6).all()
    if probe.intervals:
        assert stream.ends[-1] == pytest.approx(probe.intervals[-1].end)


@given(frames, st.integers(0, 30))
def test_a_truncated_stream_is_the_start_of_the_whole_one(frame, most):
    probe = watch(*frame)
    whole, cut = stream_of(probe, 1000, 10**6), stream_of(probe, 1000, most)
    assert cut.truncated == (len(whole.ends) > most)
    assert np.allclose(cut.ends, whole.ends[:most])
    shares = [stream.exposure.by_window(stream.exposure.fraction) for stream in (cut, whole)]
    assert np.allclose(shares[0], shares[1][:most])
