"""What is estimated about a draw, from a pipeline that no driver has seen."""

import pytest

import gpasim
from gpasim import UsageError
from gpasim.native.spirv.opcodes import Model
from gpasim.native.vulkan.constants import SCRATCH_BYTES, Setting
from gpasim.native.vulkan.indirect import Scratch
from gpasim.native.vulkan.pipelines import Pipeline, StageCode
from gpasim.native.vulkan.resources import Subpass, texel_bytes
from gpasim.native.vulkan.work import draw, drawing
from gpasim.world.world import current_world
from tests.native.shaders import compiled

MESH = "layout(location = 0) in vec4 place; void main() { gl_Position = place; }"
STRIPS = "layout(triangles) in; layout(triangle_strip, max_vertices = 6) out; void main() {}"
DEPTH = "void main() { gl_FragDepth = 0.5; }"
RGBA8, RGBA16F, BC1, D32 = 37, 97, 131, 126
SCREEN = 128 * 200  # so a triangle has 200 pixels, and a side of 20


def drawn(vertices, instances=1, views=1, stages=None, **settings):
    stages = {
        Model.VERTEX: compiled("vert", MESH),
        Model.FRAGMENT: compiled("frag", "void main() {}"),
        **(stages or {}),
    }
    settings = {"viewport_pixels": SCREEN, "scissor_pixels": 2**40, **settings}

    async def scenario():
        pipeline = Pipeline(current_world("the test"))
        pipeline.stages = {at: StageCode(code, at, "main", ()) for at, code in stages.items()}
        pipeline.subpass = Subpass.of((RGBA8, 0, RGBA16F), True, 0)
        named = {Setting[name.upper()]: value for name, value in settings.items()}
        return draw(drawing(pipeline, named, Subpass(view_mask=2**views - 1)), vertices, instances)

    return gpasim.run(scenario).value


@pytest.mark.parametrize(
    ("vertices", "options", "primitives", "pixels"),
    [
        (3, {}, 1, 200),
        (2, {}, 0, 0),
        (30, {"instances": 2}, 10, 4000),
        (3000, {}, 1000, SCREEN / 4),
        (30, {"views": 2}, 10, 4000),
        (30, {"cull_mode": 2}, 10, 1000),
        (30, {"cull_mode": 3}, 10, 0),
        (30, {"discard": 1}, 10, 0),
        (30, {"polygon_mode": 1}, 10, 600),
        (30, {"polygon_mode": 2}, 10, 30),
        (30, {"topology": 0}, 30, 30),
        (30, {"topology": 1, "cull_mode": 2}, 15, 300),
        (30, {"topology": 2}, 29, 580),
        (30, {"topology": 5}, 28, 5600),
        (30, {"topology": 8}, 5, 1000),
        (30, {"topology": 10, "patch_size": 4}, 7, 1400),
    ],
)
def test_primitives_and_pixels(vertices, options, primitives, pixels):
    work = drawn(vertices, **options)
    assert (work.primitives, work.pixels) == (primitives, pixels)


def test_stages_and_targets():
    plain = drawn(3, blend=1)
    assert (plain.tessellation, plain.geometry, plain.depth_test) == (0, 0, "off")
    assert (plain.pixel_bytes, plain.blend) == (12, True)
    stages = {
        Model.TESSELLATION_EVALUATION: b"",
        Model.GEOMETRY: compiled("geom", STRIPS),
        Model.FRAGMENT: compiled("frag", DEPTH),
    }
    full = drawn(3, stages=stages, depth_test=1)
    assert (full.tessellation, full.geometry, full.depth_test) == (4, 6, "late")


def test_a_typical_shader_stands_in_for_a_damaged_one():
    work = drawn(3, stages={Model.FRAGMENT: b"\x03\x02\x23\x07"})
    assert work.pixel_shader is None
    assert work.vertex_shader.loads == 1


def test_texel_sizes():
    assert [texel_bytes(each) for each in (RGBA8, RGBA16F, BC1, D32, 10**9)] == [4, 8, 0.5, 4, 4]


def test_room_for_indirect_arguments_is_used_again_and_has_a_limit():
    scratch = Scratch()
    for _ in range(5):
        scratch.give_back(scratch.take(SCRATCH_BYTES // 2), SCRATCH_BYTES // 2)
    assert scratch.take(12) == SCRATCH_BYTES // 2
    with pytest.raises(UsageError, match="more than 256 MiB"):
        scratch.take(SCRATCH_BYTES)
