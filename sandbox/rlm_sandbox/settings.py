"""What goes into a REPL, and what comes out of a cell."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["ok", "error", "stopped", "killed", "syntax_error", "refused"]


@dataclass(frozen=True)
class Config:
    cell_timeout: float = 300
    """Seconds that a cell may compute or sleep. Waiting on a tool, or for a free core, does not count."""
    memory_mb: int = 4096
    disk_mb: int = 256
    max_output_chars: int = 1_000_000
    imports: tuple[str, ...] | None = None
    """The importable modules, or `None` for anything installed. A tuple also turns the language guard on."""
    hidden: tuple[str, ...] = ()
    """Paths that stay unreadable even inside a library folder."""
    allow_unconfined: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("cell_timeout", "memory_mb", "disk_mb", "max_output_chars"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)!r}")
        for name in ("imports", "hidden"):
            if isinstance(getattr(self, name), str):
                raise ValueError(f"{name} must be a tuple of strings, not one string")


@dataclass(frozen=True)
class Cell:
    status: Status
    """After `killed`, the REPL is as it was before the cell. After any other, the cell's assignments remain."""
    output: str = ""
    error: str | None = None
    error_line: int | None = None
    """The line that the cell's top level had reached."""
    submitted: dict[str, Any] | None = None
    limit: str | None = None
    """`cell_timeout`, `memory`, `output`, `disk`, `processes`, or the limit that a `StopCell` named."""
    seconds: float = 0.0
    """By the wall clock, tools included."""
    evidence: dict[str, Any] = field(default_factory=dict)
