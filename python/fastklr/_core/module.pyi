import enum
from collections.abc import Callable
from typing import final

def instruction_set() -> str: ...
def supported_instruction_sets() -> list[str]: ...
def instruction_sets_for(basic: int, structured: int, extended: int, /) -> list[str]: ...
def set_worker_cores(cores: list[int], /) -> None: ...

class Stop(enum.Enum):
    converged = 0
    iteration_limit = 1
    time_limit = 2
    precision_limit = 3

@final
class Run:
    def __init__(
        self,
        threads: int,
        max_seconds: float = ...,
        progress: Callable[[float], None] | None = None,
    ) -> None: ...
