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

    def _with(self, name: str, value: object) -> Parameters:
        value = int(value) if isinstance(value, bool) and name == "is_wrapped" else value
        number = checked_number(name, value, high=_LIMITS.get(name, 2**32 - 1))
        if name == "is_wrapped":  # the runtime never looks at the value
            return attrs.evolve(self, is_wrapped=True)
        has_user_data = self.has_user_data or name == "user_data"
        return attrs.evolve(self, has_user_data=has_user_data, **{name: number})  # type: ignore[arg-type]

    def _selection(self) -> Selection:
        return Selection(
            token_mask=self.token_mask,
            reg_mask=self.reg_mask,
            shader_array=self.shader_array_target,
            compute_unit=self.compute_unit_target,
            simd_mask=self.simd_mask,
            instructions=Instructions(self.instruction_mask),
            user_data=self.user_data if self.has_user_data else None,
        )


SETTABLE: Final = tuple(name for name in attrs.fields_dict(Parameters) if name != "has_user_data")
"""The parameters that can be set, in the order of their numbers."""

_LIMITS: Final = {
    "token_mask": 0xFFFF,
    "reg_mask": 0xFF,
    "vm_id_mask": 2,
    "capture_mode": 2,
    "instruction_mask": 3,
}
