"""What this installation runs on."""

from fastklr import _core


def build_info() -> dict[str, str | list[str]]:
    """Name the instruction set in use, and those that ``FASTKLR_SIMD`` may force on this CPU."""
    return {
        "instruction_set": _core.instruction_set(),
        "supported_instruction_sets": _core.supported_instruction_sets(),
    }
