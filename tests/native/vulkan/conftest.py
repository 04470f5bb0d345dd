"""Runs the Vulkan programs of this folder, and collects the work that the simulated GPU runs."""

from pathlib import Path

import pytest

from gpasim.gpu.execution.engine import Engine
from gpasim.native.vulkan import SHIM
from tests.native import cube, shaders
from tests.native.programs import needs_shim, run_program

ADD = """
#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 5) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(push_constant) uniform Push { Words data; };
void main() { data.words[gl_GlobalInvocationID.x] += 1; }
"""
BOUND = """
layout(binding = 0) buffer Unused { uint unused; };
layout(binding = 1) buffer Data { uint word; };
void main() { word += 1; }
"""


@pytest.fixture(scope="session")
def shader_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaders")
    modules = (shaders.compiled("comp", ADD, "--target-env", "vulkan1.2"), *cube.modules())
    modules += (shaders.compiled("comp", BOUND),)
    for name, code in zip(("add", "cube", "filled", "white", "bound"), modules, strict=True):
        (folder / f"{name}.spv").write_bytes(code)
    return folder


@pytest.fixture
def vulkan(compiled, shader_folder):
    """`vulkan(*arguments, ...)` gives the `Run` of a program that exits with 0."""
    needs_shim(SHIM)

    def run(*arguments, source="cases.c", flags=(), under=(), env=None, **options):
        program = compiled(Path(__file__).with_name(source), "-lvulkan", *flags)
        env = {"SHADERS": str(shader_folder), **(env or {})}
        done = run_program(*under, program, *arguments, env=env, **options)
        assert done.value.returncode == 0, done.value
        return done

    return run


@pytest.fixture
def work(monkeypatch):
    """All the work that has started, in order."""
    started, start = [], Engine.start

    def start_and_keep(engine, submission, commands, program):
        started.extend(cost.work for cost in program.costs)
        return start(engine, submission, commands, program)

    monkeypatch.setattr(Engine, "start", start_and_keep)
    return started
