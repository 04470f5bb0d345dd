import copy
import inspect
import math
import pickle

import attrs
import numpy as np
import pytest

from gpasim.counters import find_card
from gpasim.errors import InputError
from gpasim.gpu.model.cost import cost_model
from gpasim.gpu.work import MAX_DURATION, MAX_SIZE, Barrier, Copy, Dispatch, Draw, Shader, Work

KINDS = [Draw, Dispatch, Copy, Barrier]
EXAMPLES = [
    Dispatch(name="blur", groups=(4, 3), shader=Shader(valu=7), events={"TCP:0:9": 5}),
    Draw(vertices=30, depth_test="late", duration=1e-3),
    Copy(4096, direction="upload"),
    Barrier(),
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_duration_alone_is_valid_and_so_is_nothing(kind):
    assert isinstance(kind(), Work)
    assert (kind().duration, kind().name, kind().events) == (None, None, None)
    assert kind(duration=1e-3).duration == 1e-3


def test_label_is_the_name_or_else_the_kind():
    assert [kind().label for kind in KINDS] == ["draw", "dispatch", "copy", "barrier"]
    assert Draw(name="shadows").label == "shadows"


def test_each_kind_names_the_queues_that_run_it():
    assert Draw.queues == ("graphics",)
    assert Dispatch.queues == ("graphics", "compute")
    assert Copy.queues == Barrier().queues == ("graphics", "compute", "copy")


def test_only_the_bytes_of_a_copy_may_be_positional():
    assert Copy(16) == Copy(bytes=16)
    for call in (lambda: Dispatch(16), lambda: Draw(3), lambda: Copy(16, "upload")):
        with pytest.raises(TypeError, match="positional"):
            call()


def test_a_mistyped_field_gets_a_suggestion():
    with pytest.raises(TypeError, match=r"Dispatch has no field 'group'\. Did you mean 'groups'"):
        Dispatch(group=4)


def test_the_signature_shows_fields_types_and_defaults():
    parameter = inspect.signature(Draw).parameters["instances"]
    assert (parameter.default, parameter.annotation) == (1, "int")


@pytest.mark.parametrize("work", EXAMPLES, ids=lambda work: work.label)
def test_work_is_a_frozen_value_that_costing_does_not_change(work):
    before = (hash(work), repr(work), pickle.dumps(work))
    cost_model(find_card("RX 6800 XT")).cost(work)
    assert (hash(work), repr(work), pickle.dumps(work)) == before
    for twin in (pickle.loads(before[2]), copy.deepcopy(work), attrs.evolve(work)):
        assert twin == work
        assert hash(twin) == hash(work)
    assert attrs.evolve(work, name="other") != work
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        work.duration = 1.0


def test_a_default_that_is_spelt_out_changes_nothing():
    assert Dispatch(group_size=64, events={}) == Dispatch()
    assert Dispatch(duration=1.0) != Draw(duration=1.0)


def test_repr_shows_only_what_differs_from_the_defaults():
    assert repr(EXAMPLES[0]) == (
        "Dispatch(name='blur', events={'TCP:0:9': 5}, groups=(4, 3), shader=Shader(valu=7.0))"
    )


def test_numpy_scalars_and_whole_floats_become_plain_numbers():
    work = Draw(
        duration=np.float32(0.5), vertices=np.int64(6), pixels=2e6, culled=1, blend=np.True_
    )
    values = (work.duration, work.vertices, work.pixels, work.culled, work.blend)
    assert values == (0.5, 6, 2_000_000, 1.0, True)
    assert list(map(type, values)) == [float, int, int, float, bool]
    assert Dispatch(groups=[np.uint8(200), 200], wave_size=np.int32(32)) == Dispatch(
        groups=(200, 200), wave_size=32
    )


def test_pinned_events_are_copied_and_their_order_and_spelling_do_not_matter():
    events = {"tcp:00:9": 5.0, "CPF:0:24": np.int64(1)}
    work = Barrier(events=events)
    events.clear()
    assert work.events == {"TCP:0:9": 5, "CPF:0:24": 1}
    assert {work} == {Barrier(events={"CPF:0:24": 1, "TCP:0:9": 5})}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "duration",
    [-1e-9, math.nan, math.inf, MAX_DURATION * 2, 10**400, True, "1ms", 1j],
    ids=lambda value: str(value)[:9],
)
def test_a_bad_duration_is_refused(kind, duration):
    with pytest.raises(InputError, match=r"duration cannot be .+ Give seconds from 0 to 10,000,"):
        kind(duration=duration)


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (Barrier, {"name": 7}, "name cannot be 7. Give a string or None."),
        (Dispatch, {"groups": -1}, "groups cannot be -1. Give a whole number from 0 to 281,"),
        (Dispatch, {"groups": 1.5}, "groups cannot be 1.5"),
        (Dispatch, {"groups": True}, "groups cannot be True"),
        (Dispatch, {"groups": 10**5000}, "groups cannot be a number that large"),
        (Dispatch, {"groups": (1, 2, 3, 4)}, "Give a whole number or (x, y, z)."),
        (Dispatch, {"groups": (4, -1)}, "each axis of groups cannot be -1"),
        (Dispatch, {"groups": (MAX_SIZE, 2)}, "x * y * z of groups"),
        (Dispatch, {"group_size": 0}, "from 1 to 1,024"),
        (Dispatch, {"group_size": (32, 33)}, "x * y * z of group_size cannot be 1056"),
        (Dispatch, {"wave_size": 16}, "Give one of None, 32, 64."),
        (Dispatch, {"shader": "blur.hlsl"}, "Give a Shader or None."),
        (Draw, {"vertices": math.nan}, "vertices cannot be nan"),
        (Draw, {"vertices": np.arange(100)}, "vertices cannot be array([ 0,"),
        (Draw, {"instances": None}, "instances cannot be None"),
        (Draw, {"culled": 50}, "culled cannot be 50. Give a fraction (0.25 for 25%) from 0 to 1."),
        (Draw, {"depth_test": True}, "Give one of 'early', 'late', 'off'."),
        (Draw, {"blend": 1}, "Give True or False."),
        (Copy, {"bytes": MAX_SIZE + 1}, "bytes cannot be 281474976710657"),
        (Copy, {"direction": "up"}, "'local', 'upload', 'download'"),
        (Shader, {"valu": -1}, "valu cannot be -1. Give a count per thread"),
        (Shader, {"l2_hit": 1.01}, "l2_hit cannot be 1.01"),
        (Shader, {"anisotropy": 0}, "from 1 to 16"),
        (Barrier, {"events": [1]}, "events cannot be [1]. Give a mapping"),
        (Barrier, {"events": {"GPUBusy": 1}}, 'Give "BLOCK:instance:event"'),
        (Barrier, {"events": {"TCP:0:9": -1}}, "events['TCP:0:9'] cannot be -1"),
        (Barrier, {"events": {"TCP:0:9": 1, "tcp:0:9": 2}}, "twice"),
        (Barrier, {"events": {"GPUTime:0:0": 1}}, "Give duration=."),
    ],
)
def test_a_bad_field_is_refused_with_its_name_and_the_fix(kind, fields, message):
    with pytest.raises(InputError) as caught:
        kind(**fields)
    assert message in str(caught.value)
    assert len(str(caught.value)) < 160
