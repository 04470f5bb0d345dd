"""Builds C programs that use GPUPerfAPI through its function table."""

from pathlib import Path

from gpasim import Status
from gpasim.native import vulkan
from gpasim.native.gpa.abi import FUNCTIONS, slots
from gpasim.native.gpa.arguments import KINDS
from tests.native.programs import needs_shim

HEADER = Path(__file__).with_name("gpa_client.h")


def client(compiled, major, source, *flags):
    """Return a program made of `source`, after a table of this major version and gpa_client.h."""
    needs_shim(vulkan.SHIM)
    statuses = ", ".join(f"{status.name} = {status.value}" for status in Status)
    fields = "".join(
        f"{'const char *' if function.returns_text else 'int'} (*{function.name})"
        f"({', '.join(KINDS[kind].c_type for kind in function.parameters) or 'void'});\n"
        for function in (FUNCTIONS[at] for at in slots(major))
    )
    text = f"""
        #include <stddef.h>
        #include <stdint.h>
        #define MAJOR {major}
        enum {{ {statuses}, PRIMARY = 1, SECONDARY = 2 }};
        struct table {{ uint32_t major, size; {fields} }};
        #include "{HEADER}"
        {source}
    """
    return compiled(text, *flags, "-lvulkan", "-ldl")
