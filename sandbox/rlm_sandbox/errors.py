"""What the sandbox raises, and what a tool may raise at it."""


class SandboxError(RuntimeError):
    """The sandbox itself failed, or was closed. A cell's own failure is a `Cell`, never this."""


class Unconfined(SandboxError):
    """This machine's kernel cannot confine the REPL. The message says why."""


class ToolError(Exception):
    """Raised by a tool: the cell sees a `RuntimeError` with this message, and may catch it."""


class StopCell(Exception):
    """Raised by a tool: the cell ends with status `stopped`, whatever it catches."""

    def __init__(self, message: str, limit: str) -> None:
        super().__init__(message, limit)
        self.message = message
        self.limit = limit

    def __str__(self) -> str:
        return self.message
