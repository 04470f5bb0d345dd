import pickle

import pytest

from gpasim.counters import all_cards, counters_for, find_card
from gpasim.errors import GpaError, InputError, Status


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("RX 6800 XT", (0x73BF, 0xC1)),
        ("6800xt", (0x73BF, 0xC1)),
        ("AMD Radeon(TM) RX 6800 XT", (0x73BF, 0xC1)),
        (" rx_6800-xt ", (0x73BF, 0xC1)),
        ("0x73bf:0xc1", (0x73BF, 0xC1)),
        ("RX 6800", (0x73BF, 0xC3)),
        ("rx 580", (0x67DF, 0xC1)),
        ("7900 XTX", (0x744C, 0xC8)),
        ("5700 XT", (0x731F, 0xC1)),
        ("Pro 5700 XT", (0x7319, 0x40)),
        ("w7900", (0x7448, 0x00)),
        ("fury", (0x7300, 0xC8)),
    ],
)
def test_names_are_forgiving(name, ids):
    card = find_card(name)
    assert (card.device_id, card.revision_id) == ids
    assert find_card(card) is card


def test_a_chip_or_a_generation_names_a_card():
    for card in all_cards():
        assert find_card(card.chip.upper()).chip == card.chip
        assert find_card(card.generation).generation == card.generation


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"Did you mean .*RX 6800 XT"):
        find_card("RX 6800 XTT")


def test_an_ambiguous_name_lists_choices_that_work():
    with pytest.raises(InputError, match=r"fits different cards.*'73BF:40'.*gfx103"):
        find_card("AMD Radeon(TM) Graphics")
    assert find_card("73BF:40").name == "AMD Radeon(TM) Graphics"


def test_the_device_id_alone_decides_whether_a_card_is_known():
    assert find_card(device_id=0x7550).name == "AMD Radeon RX 9070 XT"
    unlisted = find_card(device_id=0x7550, revision_id=0x12)
    assert (unlisted.chip, unlisted.revision_id) == ("gfx1201", 0x12)
    assert "GPUTime" in counters_for(unlisted)


def test_an_unknown_device_is_bad_input_and_unsupported_hardware():
    with pytest.raises(InputError, match="0x1234") as caught:
        find_card(device_id=0x1234)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, GpaError)
    assert error.status is Status.HARDWARE_NOT_SUPPORTED


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"name": ""},
        {"name": "Radeon"},
        {"name": 6800},
        {"name": "RX 580", "device_id": 0x67DF},
        {"revision_id": 1},
        {"device_id": "0x73BF"},
        {"device_id": True},
        {"device_id": 0x73BF, "revision_id": -1},
    ],
)
def test_bad_requests_are_refused(arguments):
    with pytest.raises(InputError):
        find_card(**arguments)


@pytest.mark.parametrize("name", ["Tahiti", "MI300X", "1506:C1", "164E:C1", "13C0:D8"])
def test_unsupported_cards_are_found_but_have_no_counters(name):
    card = find_card(name)
    assert not card.supported
    with pytest.raises(GpaError) as caught:
        counters_for(card)
    assert caught.value.status is Status.HARDWARE_NOT_SUPPORTED
    assert card.why_unsupported in str(caught.value)
