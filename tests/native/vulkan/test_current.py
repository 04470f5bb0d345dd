"""What is newer than Vulkan 1.3. Most of it needs a current Mesa: see .ci/native-new-mesa."""

import attrs
import pytest

from gpasim import Copy, Dispatch, Draw, HazardError
from tests.native import shaders
from tests.native.vulkan.generator.registry import value_of
from tests.native.vulkan.test_work import only

MESHES = "#extension GL_EXT_mesh_shader : require\n"
RAYS = "#extension GL_EXT_ray_tracing : require\n"
PAYLOAD = "layout(location = 0) rayPayloadInEXT uint found;"
SHADERS = {
    "task": MESHES + "layout(local_size_x = 2) in; void main() { EmitMeshTasksEXT(1, 1, 1); }",
    "mesh": MESHES
    + """
        layout(local_size_x = 8) in;
        layout(triangles, max_vertices = 8, max_primitives = 5) out;
        void main() {
            uint i = gl_LocalInvocationIndex;
            SetMeshOutputsEXT(8, 5);
            gl_MeshVerticesEXT[i].gl_Position = vec4(i & 1, i >> 1, 0, 4);
            if (i < 5) gl_PrimitiveTriangleIndicesEXT[i] = uvec3(i, i + 1, i + 2);
        }""",
    "rgen": RAYS
    + """
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
        layout(push_constant) uniform Push { uvec2 scene; Words hits; };
        layout(location = 0) rayPayloadEXT uint found;
        void main() {
            traceRayEXT(accelerationStructureEXT(scene), 0, 255, 0, 0, 0,
                        vec3(gl_LaunchIDEXT), 0, vec3(0, 0, 1), 9, 0);
            hits.words[gl_LaunchIDEXT.x] += found;
        }""",
    "rmiss": RAYS + PAYLOAD + "void main() { found = 1; }",
    "rchit": RAYS + PAYLOAD + "void main() { found = 10; }",
}


@pytest.fixture
def current(vulkan, shader_folder):
    def run(case, *stages, **options):
        for stage in stages:
            target = "--target-env", "vulkan1.2", "--glsl-version", "460"
            code = shaders.compiled(stage, SHADERS[stage], *target)
            (shader_folder / f"{stage}.spv").write_bytes(code)
        printed = vulkan(case, source="current.c", **options).value.stdout
        if printed.startswith("lacking"):
            pytest.skip(f"this lavapipe is {printed}")
        return printed

    return run


def test_a_shader_object_costs_what_a_pipeline_does_and_so_does_its_binary(current, work):
    refusals = [
        value_of("VkResult", f"VK_{n}") for n in ("INCOMPLETE", "INCOMPATIBLE_SHADER_BINARY_EXT")
    ]
    assert list(map(int, current("computing_objects").split())) == [*refusals, 3, 0]
    of_pipeline, *of_objects = only(Dispatch, work)
    assert of_pipeline.group_size == (96, 1, 1)
    assert of_objects == [of_pipeline] * 2


def test_a_shader_object_must_outlive_its_work(current):
    with pytest.raises(HazardError, match=r"used-in-flight.*destroys an unnamed shader"):
        current("computing_objects", env={"TOO_SOON": "1"})


def test_shader_objects_draw_as_a_pipeline_does(current, work):
    current("drawing_objects")
    of_pipeline, *others = only(Draw, work)
    assert (of_pipeline.pixel_bytes, of_pipeline.culled) == (4, 0.5)
    blended = attrs.evolve(of_pipeline, blend=True)
    depth_only = attrs.evolve(blended, pixel_shader=None, pixel_bytes=0)
    assert others == [of_pipeline, blended, depth_only, of_pipeline]


def test_a_mesh_draw_has_the_threads_and_the_primitives_of_its_groups(current, work):
    current("meshes", "mesh", "task")
    direct, *_, with_tasks = draws = only(Draw, work)
    groups = [6, 2 + 4, 2, 6 * 2]
    assert [(each.vertices, each.primitives) for each in draws] == [(8 * n, 5 * n) for n in groups]
    assert 0 < direct.vertex_shader.salu < with_tasks.vertex_shader.salu


def test_a_draw_of_transform_feedback_has_the_vertices_that_were_counted(current, work):
    current("feedback")
    assert [(each.vertices, each.instances) for each in only(Draw, work)] == [(9, 2)]


def test_structures_and_rays_take_time_and_a_size_can_be_waited_for(current, work):
    size, *hits = map(int, current("rays", "rgen", "rmiss", "rchit").split())
    assert hits == [30, 3, 1]
    assert size > 0
    assert only(Copy, work) == [Copy(size, name="copy acceleration structure")]
    dispatches = only(Dispatch, work)
    assert [(each.name, each.groups) for each in dispatches] == [
        *(("build acceleration structure", groups) for groups in (2, 1)),
        *(("trace rays", (groups, 1, 1)) for groups in (3, 4, 5)),
    ]
    shader = dispatches[-1].shader
    assert (shader.rays, shader.stores, shader.salu) == (1, 1, 4 + 4)


def test_the_second_way_to_map_memory_is_guarded_too(current):
    assert current("mapping") == "42\n"
    with pytest.raises(HazardError, match="data-race"):
        current("mapping", env={"TOO_SOON": "1"})


def test_the_second_way_to_bind_sets_is_followed(current):
    assert current("sets", env={"PUSH": "1"}, allow_hazards=["validation"]) == "0 1\n"
    with pytest.raises(HazardError, match=r"used-in-flight.*destroys an unnamed buffer"):
        current("sets", allow_hazards=["validation"])


def test_each_clock_that_can_be_calibrated_is_simulated(current):
    assert current("calibration") == "0:3000 1:3000 2:3000 "
