import re

import attrs
import numpy as np
import pytest

from gpasim.counters import Event, counters_for
from gpasim.errors import InputError
from gpasim.gpu.model.cost import cost_model
from gpasim.gpu.model.events import count_events
from gpasim.gpu.model.exposure import Exposure
from gpasim.gpu.model.meanings import terms_of
from gpasim.gpu.work import Barrier, Dispatch, Draw
from tests.gpu.model.bench import (
    CARD_IDS,
    CARDS,
    NAVI_21,
    alone,
    named_events,
    random_works,
    read,
    sliced,
)

every_card = pytest.mark.parametrize("card", CARDS, ids=CARD_IDS)

CYCLES, BUSY = Event("CPF", 0, 0), Event("CPF", 0, 24)
WAVES = tuple(Event("SPI", engine, 49) for engine in range(4))
UNKNOWN = Event("RLC", 0, 3)


def merged(exposure):
    """Return the same entries in a single window."""
    return attrs.evolve(
        exposure,
        cycles=[np.sum(exposure.cycles)],
        busy_cycles=[np.sum(exposure.busy_cycles)],
        window=[0] * len(exposure.costs),
    )


def meaning(card, event):
    name = re.sub(r"_[0-3]$", "", counters_for(card).event_name(event))
    return terms_of(card.generation, event.block, name)


@every_card
def test_every_named_event_has_a_meaning_that_some_work_raises(card):
    events = tuple(event for event in named_events(card) if event.instance == 0)
    assert [event for event in events if meaning(card, event) is None] == []
    exposure = alone(card, random_works(2, 500))
    raised = {
        name for cost in exposure.costs for name in (*cost.activity.amounts, *cost.activity.rates)
    }
    raised = {name.rpartition(".")[2] for name in raised} | {"cycle_time", "busy_time"}
    wanted = {term.quantity.rpartition(".")[2] for event in events for term in meaning(card, event)}
    # What is left over is hardware that only some generations have.
    assert wanted - raised <= {
        "l0_hits",
        "l1_hits",
        "reads_64",
        "reads_128",
        "writes_64",
        "waves_32",
    }


@every_card
def test_counts_are_whole_and_only_on_instances_that_the_card_has(card):
    events = named_events(card)
    counts = count_events(card, events, alone(card, random_works(5, 60)))
    assert counts.shape == (len(events), 60)
    assert counts.dtype == np.float64
    assert (counts >= 0).all()
    assert (counts == np.floor(counts)).all()
    lacking = [event.instance >= counters_for(card).instances(event.block) for event in events]
    assert not counts[lacking].any()


@every_card
def test_a_count_depends_on_neither_the_other_events_nor_the_other_windows(card):
    events, works = named_events(card), random_works(6, 12)
    together = count_events(card, events, alone(card, works, idle=7.5))
    assert (count_events(card, events[::-7], alone(card, works, idle=7.5)) == together[::-7]).all()
    apart = [count_events(card, events, alone(card, [work], idle=7.5)) for work in works]
    assert (np.hstack(apart) == together).all()


@every_card
@pytest.mark.parametrize("interval", [1000, 65_504])
def test_a_series_adds_up_to_one_window(card, interval):
    works = [Dispatch(groups=7), Draw(vertices=3001, occluded=0.3, duration=1e-4), Barrier()]
    works += [Dispatch(duration=2e-4), Draw(tessellation=3, geometry=5)]
    exposure = sliced(card, works, interval)
    # Waves in flight are a reading, not a count.
    events = [
        e for e in named_events(card) if counters_for(card).event_name(e) != "WAVES_IN_FLIGHT"
    ]
    series = count_events(card, tuple(events), exposure, series=True)
    whole = count_events(card, tuple(events), merged(exposure))[:, 0]
    assert (series >= 0).all()
    assert [
        event for event, same in zip(events, series.sum(1) == whole, strict=True) if not same
    ] == []


def test_a_long_series_loses_nothing():
    exposure = sliced(NAVI_21, [Dispatch(groups=1001, duration=0.1)], 1000)
    lanes = tuple(Event("SQ_CS", engine, 82) for engine in range(4))
    series = count_events(NAVI_21, WAVES + lanes, exposure, series=True)
    whole = count_events(NAVI_21, WAVES + lanes, alone(NAVI_21, [exposure.costs[0].work]))
    assert series.shape == (8, 200_000)
    assert whole[:4, 0].tolist() == [251, 250, 250, 250]
    assert whole[4, 0] > 1e11
    assert (series.sum(1) == whole[:, 0]).all()


@pytest.mark.parametrize("series", [False, True])
@pytest.mark.parametrize("windows", [0, 1, 3])
def test_empty_windows_count_only_their_cycles(windows, series):
    exposure = Exposure([50] * windows, [0] * windows, [], [], [], [])
    counts = count_events(NAVI_21, (CYCLES, BUSY, *WAVES), exposure, series=series)
    assert counts.tolist() == [[50] * windows] + [[0] * windows] * 5
    assert count_events(NAVI_21, (), exposure, series=series).shape == (0, windows)


def test_an_exposure_of_uneven_lengths_is_refused():
    with pytest.raises(ValueError, match="busy_cycles"):
        Exposure([1, 2], [1], [], [], [], [])
    with pytest.raises(ValueError, match="for each cost"):
        Exposure([1], [1], [], [0], [], [])


def test_an_unknown_event_reads_zero_unless_pinned():
    works = [Draw(duration=1e-3), Draw(duration=1e-3, events={str(UNKNOWN): 42})]
    assert count_events(NAVI_21, (UNKNOWN,), alone(NAVI_21, works)).tolist() == [[0, 42]]


def test_a_pin_replaces_only_that_event_of_that_work():
    works = [Dispatch(groups=40, events={str(WAVES[1]): 500}), Dispatch(groups=8)]
    works.append(Dispatch(groups=400, events={str(WAVES[1]): 0, str(WAVES[2]): 1}))
    counts = count_events(NAVI_21, WAVES, merged(alone(NAVI_21, works)))
    assert counts[:, 0].tolist() == [112, 502, 13, 112]


def test_pins_reach_the_counters_even_past_what_is_possible():
    work = Barrier(duration=1e-6, events={str(BUSY): 500, "TA:3:15": 1000})
    values = read(NAVI_21, work)
    assert (values["GPUBusy"], values["GPUBusyCycles"], values["TexUnitBusy"]) == (25, 500, 200)


def test_a_pin_is_shared_out_over_a_series():
    exposure = sliced(NAVI_21, [Barrier(duration=1e-6, events={str(UNKNOWN): 10})], 250)
    (counts,) = count_events(NAVI_21, (UNKNOWN,), exposure, series=True)
    assert counts.sum() == 10
    assert set(counts) == {1, 2}


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("TPC:0:9", "has no block TPC. Did you mean"),
        ("TCP:0:61", "numbers the events of TCP from 0 to 60"),
        ("TCP:72:9", "has instances 0 to 71 of TCP"),
    ],
)
def test_a_pin_that_the_card_cannot_count_is_refused(key, message):
    with pytest.raises(InputError, match=message):
        cost_model(NAVI_21).cost(Barrier(events={key: 1}))
