import pickle

import pytest
from hypothesis import given, strategies as st

from gpasim.counters import Event, all_cards, counters_for
from gpasim.counters.cards import GENERATIONS
from gpasim.errors import GpaError

CARD = "RX 6800 XT"
each_generation = pytest.mark.parametrize("generation", GENERATIONS)


def test_counters_are_found_by_name_and_by_index():
    catalogue = counters_for(CARD)
    assert catalogue is counters_for("6800xt", "Vulkan")
    assert catalogue["gpubusy"] is catalogue[4] is catalogue[3:5][1]
    assert catalogue.index("GPUBusy") == catalogue.index(catalogue[4]) == 4
    assert "GPUBUSY" in catalogue
    assert catalogue[4] in catalogue
    assert "Nothing" not in catalogue
    assert counters_for("RX 580")["GPUBusy"] not in catalogue


@pytest.mark.parametrize("index", [-1, 145])
def test_an_index_out_of_range(index):
    with pytest.raises(GpaError, match=r"INDEX_OUT_OF_RANGE.*0 to 144"):
        counters_for(CARD)[index]


@pytest.mark.parametrize(
    ("card", "options", "name", "advice"),
    [
        (CARD, {}, "GPUBuzy", "Did you mean 'GPUBusy'"),
        (CARD, {}, "WaveOccupancyPct", "offered for streaming"),
        (CARD, {}, "SPI:0:1", "hardware_counters=True"),
        (CARD, {"streaming": True}, "GPUTime", "offered for discrete"),
        (CARD, {"derived_counters": False}, "GPUTime", "hidden"),
        (CARD, {"hardware_counters": True}, "SPI0_PERF_VS_BUZY", "'SPI0_PERF_VS_BUSY'"),
        (CARD, {"hardware_counters": True}, "SPI:4:1", "no counter"),
        (CARD, {"hardware_counters": True}, "SPI0_332", "no counter"),
        ("RX 5700 XT", {}, "ESGSLimitedByVgpr", "offered under DX12"),
    ],
)
def test_a_missing_counter_comes_with_advice(card, options, name, advice):
    with pytest.raises(GpaError, match=f"COUNTER_NOT_FOUND.*{advice}"):
        counters_for(card, **options)[name]


def test_an_unknown_api():
    with pytest.raises(GpaError, match=r"API_NOT_SUPPORTED.*metal"):
        counters_for(CARD, "metal")


@each_generation
def test_every_counter_is_described_and_reads_named_events(generation):
    raw = counters_for(generation, hardware_counters=True)
    for counter in [*counters_for(generation, "dx12"), *counters_for(generation, streaming=True)]:
        assert counter.description.endswith(".")
        assert all(map(raw.event_name, counter.inputs)), counter.name
    for block in raw.blocks.values():
        for event_id in block.events:
            assert "not known" not in raw[f"{block.name}:0:{event_id}"].description


def test_one_meaning_has_one_name_whatever_its_id():
    ids = {"gfx7": 58, "gfx9": 42, "gfx103": 45, "gfx12": 38}
    assert {counters_for(g).event_name(Event("SPI", 0, i)) for g, i in ids.items()} == {"CS_BUSY"}
    assert counters_for(CARD).event_name("SPI:0:0") is None
    assert counters_for(CARD).event_name("VGT:0:1") is None


def test_some_chips_renumber_an_event():
    assert counters_for("RX 580")["TessellatorBusyCycles"].inputs[0].id == 125
    assert counters_for("R9 Fury")["TessellatorBusyCycles"].inputs[0].id == 124


def test_a_card_has_instances_to_suit_its_size():
    small, large = counters_for("RX 6600 XT"), counters_for(CARD)
    blocks = ["CPF", "SQ_CS", "TA", "CB", "VGT"]
    assert [small.instances(block) for block in blocks] == [1, 2, 32, 8, 0]
    assert [large.instances(block) for block in blocks] == [1, 4, 72, 16, 0]
    for card in {card.chip: card for card in all_cards() if card.supported}.values():
        catalogue = counters_for(card)
        assert all(0 < catalogue.instances(n) <= b.instances for n, b in catalogue.blocks.items())


def test_the_driver_knows_a_block_by_one_id():
    blocks = counters_for(CARD).blocks
    assert [blocks[name].driver_id for name in ("CPF", "SQ", "SQ_PS", "GL2C")] == [0, 6, 6, 38]
    assert blocks["GPUTime"].driver_id is None


def test_hardware_counters_follow_the_derived_ones():
    catalogue = counters_for(CARD, hardware_counters=True)
    events = sum(block.instances * block.event_ids for block in catalogue.blocks.values())
    assert len(catalogue) == 145 + events == 145 + len(counters_for(CARD, derived_counters=False))
    assert (catalogue[144].is_hardware, catalogue[144].event) == (False, None)
    assert catalogue[145].name == "CPF_PERF_SEL_ALWAYS_COUNT"
    counter = catalogue["spi2_perf_vs_busy"]
    assert counter == catalogue["SPI2_001"] == catalogue["spi:2:1"]
    assert (counter.group, counter.event, counter.data_type) == ("SPI2", ("SPI", 2, 1), "uint64")
    assert counter.evaluate({"SPI:2:1": 2**60 + 1}) == 2**60 + 1


@each_generation
@given(data=st.data())
def test_a_hardware_counter_is_the_same_by_index_name_and_key(generation, data):
    catalogue = counters_for(generation, derived_counters=False)
    index = data.draw(st.integers(0, len(catalogue) - 1))
    counter = catalogue[index]
    assert catalogue[counter.name].index == catalogue[str(counter.event)].index == index
    assert catalogue.names[index] == counter.name


@each_generation
def test_each_streaming_counter_fits_one_pass(generation):
    catalogue = counters_for(generation, "dx12", streaming=True)
    assert "GPUBusy" in catalogue
    assert [counter.index for counter in catalogue] == list(range(len(catalogue)))
    assert all([each.timing for each in catalogue.plan([c])] == [False] for c in catalogue)


def test_catalogues_counters_and_plans_cross_processes():
    catalogue = counters_for(CARD)
    events = {"CPF:0:24": 1, "CPF:0:0": 4}
    assert catalogue["GPUBusy"].evaluate(events) == 25
    originals = (catalogue, catalogue["GPUBusy"], catalogue.plan(["GPUBusy"]))
    same, counter, plan = pickle.loads(pickle.dumps(originals))
    assert same is catalogue
    assert counter.evaluate(events) == 25
    assert plan.sources(counter) == ((0, 0), (0, 1))
