import numpy as np
import pytest

from gpasim.counters import Event, _formula, counters_for
from gpasim.counters.cards import GENERATIONS
from gpasim.errors import InputError

CATALOGUE = counters_for("RX 6800 XT")
BUSY = CATALOGUE["GPUBusy"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * sum(A.X)", 15),
        ("max(A.X - A.Y, 0)", 4),
        ("min(A.X, A.Y)", 0),
        ("sum(A.X / A.Y)", 0.9),
        ("sum(A.X if A.Y else 10)", 13),
        ("sum(A.X if not A.Y else 0)", 4),
        ("max(A.X * sum(A.Y)) / simds", 14),
        ("sum(A.X) / timestamp_hz", 0.07),
        ("sum(A.X) / 0", 0),
    ],
)
def test_the_notation_means_the_same_for_one_sample_and_many(text, expected):
    tree = _formula.parse(text, {"A.X": range(3), "A.Y": range(3, 6)}, {"simds": 2})
    values = [1.0, 4.0, 2.0, 2.0, 0.0, 5.0]
    rows = np.array([values, values]).T
    assert _formula.for_one_sample(tree)(values, 100) == pytest.approx(expected)
    assert _formula.for_many_samples(tree)(rows, 100)[0] == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    "text", ["A.X", "sum(A.X + B.X)", "print(1)", "2 ** 3", "unknown", "sum()"]
)
def test_anything_outside_the_notation_is_refused(text):
    with pytest.raises(ValueError, match=r"formula cannot|instance"):
        _formula.parse(text, {"A.X": range(3), "B.X": range(3, 5)}, {})


def test_a_formula_reads_plainly():
    assert BUSY.formula == "min(100 * CPF.BUSY / CPF.CYCLES, 100)"


def test_numbers_give_a_float():
    for events in ({"CPF:0:24": 1, "CPF:0:0": 4}, {Event("CPF", 0, 24): np.uint8(1), "CPF:0:0": 4}):
        value = BUSY.evaluate(events)
        assert (value, type(value)) == (25, float)
    assert BUSY.evaluate({}) == BUSY.evaluate({"CPF:0:24": 7}) == 0


def test_arrays_give_an_array():
    values = BUSY.evaluate({"CPF:0:24": [[1], [8]], "CPF:0:0": np.array([4, 0, 16])})
    assert values.tolist() == [[25, 0, 6.25], [100, 0, 50]]
    assert BUSY.evaluate({"SPI:0:1": [1, 2]}).tolist() == [0, 0]
    assert BUSY.evaluate({"CPF:0:24": []}).shape == (0,)


def test_unsigned_counts_do_not_wrap():
    counts = {"TCP:0:9": np.array([1, 1], np.uint64), "TCP:0:18": np.array([3, 0], np.uint64)}
    assert CATALOGUE["L0CacheHitCount"].evaluate(counts).tolist() == [-2, 1]


def test_times_follow_the_timestamp_frequency():
    assert CATALOGUE["GPUTime"].evaluate({"GPUTime:0:0": 25_000}) == 250_000
    assert CATALOGUE["GPUTime"].evaluate({"GPUTime:0:0": 25}, timestamp_hz=25_000_000) == 1000
    old = counters_for("R9 390")["GPUTime"]
    assert (old.evaluate({"GPUTime:0:0": 25_000}), old.unit) == (0.25, "milliseconds")


@pytest.mark.parametrize(
    ("events", "hz", "message"),
    [
        ({"CPF:24": 1}, 1, "BLOCK:instance:event"),
        ({24: 1}, 1, "BLOCK:instance:event"),
        ({"cpf:0:24": 1}, 1, "Did you mean 'CPF'"),
        ({"CPF:0:24": "1"}, 1, "must be a number"),
        ({"CPF:0:24": None}, 1, "must be a number"),
        ({"CPF:0:24": [[1], [1, 2]]}, 1, "must be a number"),
        ({"CPF:0:24": [1, 2], "CPF:0:0": [1, 2, 3]}, 1, "one length"),
        ([1, 2], 1, "must map"),
        ({}, 0, "timestamp_hz"),
        ({}, float("nan"), "timestamp_hz"),
    ],
)
def test_bad_input_is_explained(events, hz, message):
    with pytest.raises(InputError, match=message):
        BUSY.evaluate(events, hz)


def test_compute_wants_a_row_for_each_input():
    with pytest.raises(InputError, match=r"\(2, samples\)"):
        BUSY.compute(np.zeros((3, 1)), 1)


@pytest.mark.parametrize("generation", GENERATIONS)
def test_many_samples_give_what_each_gives_alone(generation):
    rng = np.random.default_rng(1)
    for counter in [*counters_for(generation), *counters_for(generation, streaming=True)]:
        inputs = rng.integers(0, 4, (len(counter.inputs), 3)) * [0.0, 1.0, 1e6]
        together = counter.compute(inputs, 1e8)
        alone = [counter.compute(inputs[:, [i]], 1e8)[0] for i in range(3)]
        assert together.tolist() == pytest.approx(alone, rel=1e-12), counter.name
        assert not np.shares_memory(together, inputs)
