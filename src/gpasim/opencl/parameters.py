"""The parameters of a thread trace."""

from __future__ import annotations

from typing import Final

import attrs

from gpasim.gpu.capture.trains import Instructions, Selection
from gpasim.opencl.status import checked_number


@attrs.frozen(kw_only=True)
class Parameters:
    """`trace.parameters`, with the defaults of AMD's runtime. Change them with `trace.set`."""

    token_mask: int = 0xFFFF
    reg_mask: int = 0xFF
    compute_unit_target: int = 0
    shader_array_target: int = 0
    simd_mask: int = 0xF
    vm_id_mask: int = 0
    random_seed: int = 0xFFF
    capture_mode: int = 0
    instruction_mask: int = 0
    user_data: int = 0
    is_wrapped: bool = False
    has_user_data: bool = False


SETTABLE: Final = tuple(name for name in attrs.fields_dict(Parameters) if name != "has_user_data")
"""The parameters that can be set, in the order of their numbers."""

_LIMITS: Final = {
    "token_mask": 0xFFFF,
    "reg_mask": 0xFF,
    "vm_id_mask": 2,
    "capture_mode": 2,
    "instruction_mask": 3,
}


def with_value(parameters: Parameters, name: str, value: object) -> Parameters:
    """Return `parameters` with one of them set, as the runtime sets it."""
    value = int(value) if isinstance(value, bool) and name == "is_wrapped" else value
    number = checked_number(name, value, high=_LIMITS.get(name, 2**32 - 1))
    if name == "is_wrapped":  # the runtime never looks at the value
        return attrs.evolve(parameters, is_wrapped=True)
    has_user_data = parameters.has_user_data or name == "user_data"
    return attrs.evolve(parameters, has_user_data=has_user_data, **{name: number})  # type: ignore[arg-type]


def selection_of(parameters: Parameters) -> Selection:
    """Return which tokens `parameters` ask for."""
    return Selection(
        token_mask=parameters.token_mask,
        reg_mask=parameters.reg_mask,
        shader_array=parameters.shader_array_target,
        compute_unit=parameters.compute_unit_target,
        simd_mask=parameters.simd_mask,
        instructions=Instructions(parameters.instruction_mask),
        user_data=parameters.user_data if parameters.has_user_data else None,
    )
