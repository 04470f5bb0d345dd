"""Cards, catalogues, values and pass counts against the real library's."""

import csv
import gzip
import json

import numpy as np
import pytest

from gpasim.counters import Event, all_cards, counters_for, find_card
from tests.counters.rpn import interpret
from tests.reference import read_cases, reference_files

catalogues = pytest.mark.parametrize("path", reference_files("counters", "catalogue*.json.gz"))


def read_catalogue(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def variants(reference):
    """Yield a card of each chip, with the blocks and the counters that hold for it."""
    cards = [c for c in all_cards() if c.generation == reference["generation"] and c.supported]
    by_chip = {card.chip: card for card in reversed(cards)}
    assert by_chip.keys() >= reference["chip_overrides"].keys()
    for chip, card in by_chip.items():
        override = reference["chip_overrides"].get(chip, {})
        changed = override.get("blocks", {})
        blocks = {name: b | changed.get(name, {}) for name, b in reference["blocks"].items()}
        yield card, blocks, replaced(reference["counters"], override.get("counters", []))


def replaced(counters, overrides):
    by_name = {counter["name"]: counter for counter in overrides}
    return [by_name.get(counter["name"], counter) for counter in counters]


def listings(reference):
    """Yield each catalogue of a generation, with the counters that it should list."""
    for card, _, counters in variants(reference):
        yield counters_for(card, "dx12"), counters
        vulkan = replaced(counters, reference["vulkan_overrides"])
        vulkan = [c for c in vulkan if c["name"] not in reference["not_in_vulkan"]]
        yield counters_for(card, "vulkan"), vulkan
        if streaming := reference.get("streaming_counters"):
            yield counters_for(card, "dx12", streaming=True), streaming


def catalogue_of(case):
    card = find_card(device_id=case["device_id"], revision_id=case["revision_id"])
    assert card.name == case["card"]
    return counters_for(card, case["api"])


@pytest.mark.parametrize("path", reference_files("counters", "*.csv"))
def test_cards(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    text = ("generation", "chip", "name")
    expected = {tuple(v if k in text else int(v, 0) for k, v in row.items()) for row in rows}
    ours = {card: tuple(getattr(card, field) for field in rows[0]) for card in all_cards()}
    assert expected <= set(ours.values())
    first_listed = {}
    for row in rows:
        first_listed.setdefault((int(row["device_id"], 0), int(row["revision_id"], 0)), row["name"])
    for (device_id, revision_id), name in first_listed.items():
        card = find_card(device_id=device_id, revision_id=revision_id)
        assert card.name == name
        assert ours[card] in expected


@catalogues
def test_blocks(path):
    for card, blocks, _ in variants(read_catalogue(path)):
        catalogue = counters_for(card, hardware_counters=True)
        assert list(catalogue.blocks) == list(blocks)
        for name, expected in blocks.items():
            block = catalogue.blocks[name]
            figures = {key: value for key, value in expected.items() if key != "events"}
            assert {key: getattr(block, key) for key in figures} == figures, name
            for event_id, vendor_name in expected["events"].items():
                counter = catalogue[f"{name}:0:{event_id}"]
                assert counter.name == f"{counter.group}_{vendor_name}"
                assert catalogue.event_name(Event(name, 0, int(event_id)))


@catalogues
def test_timing_events_share_a_pass(path):
    reference = read_catalogue(path)
    catalogue = counters_for(reference["generation"], hardware_counters=True)
    passes = len(catalogue.plan(["GPUTime:0:0", "GPUTime:0:1"]))
    assert passes == (1 if reference["timing_events_share_a_pass"] else 2)


@catalogues
def test_listings(path):
    for catalogue, expected in listings(read_catalogue(path)):
        assert list(catalogue.names) == [counter["name"] for counter in expected]
        for index, (ours, real) in enumerate(zip(catalogue, expected, strict=True)):
            facts = (index, real["group"], real["type"], real["unit"], real["inputs"])
            inputs = list(map(str, ours.inputs))
            assert (ours.index, ours.group, ours.data_type, ours.unit, inputs) == facts, ours.name


def random_inputs(counter, samples, rng):
    """Return counts of mixed sizes, with single instances and whole events often at zero."""
    shape = (len(counter.inputs), samples)
    counts = rng.integers(1, 10 ** rng.integers(1, 8, samples), shape)
    counts[rng.random(shape) < rng.choice([0, 0.3, 0.9], samples)] = 0
    kinds = {}
    rows = [kinds.setdefault((e.block, e.id), len(kinds)) for e in counter.inputs]
    counts *= rng.choice([0, 1, 1, 50], (len(kinds), samples))[rows]
    counts[:, 0] = 0
    return counts.astype(np.float64)


@catalogues
def test_formulas_on_random_events(path):
    rng = np.random.default_rng(0)
    hz = 27_000_000
    seen = set()
    for catalogue, expected in listings(read_catalogue(path)):
        for real in expected:
            # A formula gets many samples once, and a few more with each other chip's figures.
            key = (real["name"], real["rpn"], *real["inputs"])
            if key in seen and "num_" not in real["rpn"].lower() and "max_w" not in real["rpn"]:
                continue
            counter = catalogue[real["name"]]
            inputs = random_inputs(counter, 4 if key in seen else 40, rng)
            seen.add(key)
            want = [interpret(real["rpn"], c, catalogue.card, hz) for c in inputs.T.tolist()]
            singly = [counter.compute(column[:, None], hz)[0] for column in inputs.T]
            for got in (counter.compute(inputs, hz), singly):
                assert np.allclose(got, want, rtol=1e-9, atol=1e-9), counter.name


@pytest.mark.parametrize("path", reference_files("counters", "values*.jsonl.gz"))
def test_values(path):
    for case in read_cases(path):
        catalogue = catalogue_of(case)
        assert find_card(case["card"]) == catalogue.card
        values = {
            name: catalogue[name].evaluate(case["events"], timestamp_hz=case["timestamp_hz"])
            for name in case["values"]
        }
        assert values == pytest.approx(case["values"], rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("path", reference_files("counters", "passes*.jsonl.gz"))
def test_passes(path):
    for case in read_cases(path):
        right = (case["passes"], case.get("passes_with_stable_sort"))
        assert len(catalogue_of(case).plan(case["counters"])) in right, case
