"""What a program is given, and how much it may use."""

from __future__ import annotations

from dataclasses import dataclass, field

from treadle.targets.pnacl_sandbox.interface import PAGE, SPACE


@dataclass(frozen=True)
class Settings:
    arguments: list[str]  # the first names the program
    environment: dict[str, str] = field(default_factory=dict)
    folder: str | None = None  # becomes its root; with none it sees no files
    memory: int = SPACE  # bytes of variables, mappings and stacks
    timeout: float | None = None  # seconds of real time
    streams: tuple[int, int, int] = (0, 1, 2)  # the host's descriptors for its standard ones

    @property
    def stack_size(self) -> int:
        """Of the first thread's stack in the sandbox, and of each thread's native one."""
        return min(max(self.memory // 16 // PAGE, 2), 128) * PAGE
