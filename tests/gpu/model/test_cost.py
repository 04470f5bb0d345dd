import attrs
import pytest

from gpasim.counters import all_cards, find_card
from gpasim.errors import InputError
from gpasim.gpu.clock_modes import ClockMode, Clocks, clocks_for
from gpasim.gpu.model.cost import CostModel, cost_model
from gpasim.gpu.work import MAX_DURATION, MAX_SIZE, Barrier, Copy, Dispatch, Draw, Shader
from tests.gpu.model.bench import CARD_IDS, CARDS, NAVI_21, random_works

cost = cost_model(NAVI_21).cost

ARITHMETIC = Dispatch(groups=100_000, shader=Shader(valu=2000, loads=0))
STREAMING = Dispatch(groups=100_000, shader=Shader(valu=4, stores=4, access_bytes=16))
FULL_SCREEN = Draw(pixels=1920 * 1080)


@pytest.mark.parametrize("kind", [Draw, Dispatch, Copy, Barrier])
@pytest.mark.parametrize("duration", [0, 1e-9, 250e-6, 1 / 3, MAX_DURATION])
def test_a_duration_is_taken_exactly(kind, duration):
    found = cost(kind(duration=duration))
    assert found.ns == round(duration * 1e9)
    assert found.ns_at(clocks_for(NAVI_21, ClockMode.PROFILING)) == found.ns
    assert found.ns_at(attrs.evolve(clocks_for(NAVI_21, ClockMode.PROFILING))) == found.ns


@pytest.mark.parametrize(
    ("work", "least_us", "most_us"),
    [
        (Barrier(), 0.5, 5),
        (Dispatch(), 0.5, 5),
        (FULL_SCREEN, 20, 200),
        (Copy(2**30), 4_000, 6_000),  # read and written at about 500 GB/s
        (Copy(2**30, direction="upload"), 35_000, 60_000),  # PCIe 4.0
        (ARITHMETIC, 1_300, 1_700),  # 12.8 billion operations on 4,608 lanes at 2 GHz
    ],
    ids=repr,
)
def test_times_are_believable(work, least_us, most_us):
    assert least_us <= cost(work).ns / 1000 <= most_us


@pytest.mark.parametrize("work", [ARITHMETIC, STREAMING, FULL_SCREEN, Copy(2**26)], ids=repr)
def test_a_bigger_card_is_faster(work):
    times = [
        cost_model(find_card(chip)).cost(work).ns for chip in ("gfx1030", "gfx1032", "gfx1035")
    ]
    assert times[0] < times[1] < times[2]


@pytest.mark.parametrize(
    ("lighter", "heavier"),
    [
        (Dispatch(groups=10_000), Dispatch(groups=20_000)),
        (
            STREAMING,
            attrs.evolve(STREAMING, shader=attrs.evolve(STREAMING.shader, l2_hit=0, l1_hit=0)),
        ),
        [Dispatch(groups=50_000, shader=Shader(loads=20, vgprs=v)) for v in (32, 256)],
        (FULL_SCREEN, Draw(pixels=1920 * 1080, pixel_bytes=16, blend=True)),
        [Draw(pixels=10**6, occluded=0.9, depth_test=test) for test in ("early", "late")],
        (Draw(vertices=30_000), Draw(vertices=30_000, tessellation=8)),
        (Draw(vertices=30_000), Draw(vertices=30_000, instances=10)),
    ],
)
def test_more_work_takes_longer(lighter, heavier):
    assert cost(heavier).ns > 1.2 * cost(lighter).ns


@pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)
def test_work_known_only_by_its_duration_has_typical_loads(card):
    for kind in (Draw, Dispatch):
        found = cost_model(card).cost(kind(duration=1e-3))
        assert 600 <= found.shader_load <= 750
        assert 150 <= found.memory_load <= 710
    found = cost_model(card).cost(Copy(duration=1e-3))
    assert (found.shader_load, found.memory_load) == (0, 920)


def test_loads_follow_the_description():
    assert cost(ARITHMETIC).shader_load > 850 > 50 > cost(ARITHMETIC).memory_load
    assert cost(STREAMING).memory_load > 850 > 200 > cost(STREAMING).shader_load
    assert cost(Dispatch(groups=1, duration=1e-3)).shader_load < 20
    relaxed = attrs.evolve(ARITHMETIC, duration=2e-9 * cost(ARITHMETIC).ns)
    assert cost(relaxed).shader_load == pytest.approx(cost(ARITHMETIC).shader_load / 2, abs=1)
    assert cost(attrs.evolve(ARITHMETIC, duration=0)).shader_load == 1000


@pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)
def test_any_work_has_a_whole_time_and_loads_in_range(card):
    for work in random_works(1, 200):
        found = cost_model(card).cost(work)
        assert type(found.ns) is type(found.shader_load) is type(found.memory_load) is int
        assert found.ns > 0 or work.duration is not None
        assert 0 <= found.shader_load <= 1000, work
        assert 0 <= found.memory_load <= 1000, work


def test_every_known_chip_can_run_work():
    for card in {card.chip: card for card in all_cards()}.values():
        assert CostModel(card).cost(Draw(vertices=300, events={"CB:0:1": 1})).ns > 0


@pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)
@pytest.mark.parametrize("kind", [Draw, Dispatch, Copy, Barrier])
def test_each_clock_mode_changes_the_time(card, kind):
    found = cost_model(card).cost(kind(duration=1e-3))
    ns = {mode: found.ns_at(clocks_for(card, mode)) for mode in ClockMode}
    assert ns["peak"] < ns["none"] < ns["profiling"] < min(ns["min_memory"], ns["min_engine"])
    assert len(set(ns.values())) == 5


def test_work_follows_the_clock_that_bounds_it():
    base = clocks_for(NAVI_21, ClockMode.PROFILING)
    slow_engine = Clocks(base.engine_hz / 2, base.memory_hz)
    slow_memory = Clocks(base.engine_hz, base.memory_hz / 2)
    for work, bound, other in (
        (ARITHMETIC, slow_engine, slow_memory),
        (STREAMING, slow_memory, slow_engine),
        (attrs.evolve(STREAMING, duration=1.0), slow_memory, slow_engine),
    ):
        assert cost(work).ns_at(bound) / cost(work).ns == pytest.approx(2, abs=0.05)
        assert cost(work).ns_at(other) / cost(work).ns == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("duration", [None, 0, 250e-6])
def test_a_dispatch_has_the_waves_that_its_size_implies(duration):
    work = Dispatch(groups=(10, 3), group_size=(13, 5), wave_size=32, duration=duration)
    assert [group[:2] for group in cost(work).waves] == [("cs", 90)]
    assert cost_model(find_card("RX 580")).cost(work).waves[0].waves == 60


def test_waves_are_listed_by_hardware_stage():
    work = Draw(vertices=192, tessellation=2, geometry=3, vertex_shader=Shader(valu=72))
    assert [group.stage for group in cost(work).waves] == ["hs", "gs", "vs", "ps"]
    assert cost(work).waves[0] == ("hs", 3, 100)
    older = cost_model(find_card("RX 580")).cost(work)
    assert [group.stage for group in older.waves] == ["ls", "hs", "es", "gs", "vs", "ps"]
    assert [group.stage for group in cost(Draw(pixel_bytes=0)).waves] == ["vs"]
    assert cost(Copy(64)).waves == cost(Dispatch(groups=0)).waves == ()


def test_costs_are_remembered_but_never_across_cards():
    work, other = Dispatch(groups=5000), cost_model(find_card("RX 580"))
    first = cost(work)
    assert cost(work) is first
    assert cost(Dispatch(groups=5000)) is first
    assert first.work == work
    assert other.cost(work).ns > cost(work).ns == first.ns
    assert cost(attrs.evolve(work, name="again")).activity is first.activity


def test_a_cost_does_not_depend_on_what_was_costed_before():
    works = [Dispatch(groups=groups, duration=1e-3) for groups in range(1, 4400)]
    forwards, backwards = CostModel(NAVI_21), CostModel(NAVI_21)
    loads = [forwards.cost(work).shader_load for work in works]
    assert loads == [backwards.cost(work).shader_load for work in reversed(works)][::-1]
    assert loads == sorted(loads)


def test_work_that_would_outlast_the_limit_is_refused():
    with pytest.raises(InputError, match=r"would take .* s on AMD Radeon RX 6800 XT.* smaller"):
        cost(Dispatch(groups=MAX_SIZE, shader=Shader(valu=1e9)))
