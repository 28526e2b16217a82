"""What a cell can ask of the host: tools, and SUBMIT."""

import builtins
from collections.abc import Callable
from typing import Any, NoReturn

from rlm_sandbox.inside.recorder import Recorder
from rlm_sandbox.inside.tracebacks import EndOfCell
from rlm_sandbox.inside.values import plain, plain_argument


class Bridge:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._fields: list[str] = []
        self.ending = False

    def begin(self, tools: list[str], fields: list[str]) -> dict[str, Any]:
        """Returns the names to bind for a cell."""
        self._fields, self.ending = fields, False

        def SUBMIT(*args: Any, **kwargs: Any) -> NoReturn:
            """End the episode with this answer."""
            self._submit(args, kwargs)

        SUBMIT.__qualname__ = "SUBMIT"
        return {name: self._tool(name) for name in tools} | {"SUBMIT": SUBMIT}

    def check(self) -> None:
        """Instrumented code calls this wherever it may have swallowed an exception."""
        if self.ending:
            raise EndOfCell

    def show(self, value: object) -> None:
        if value is not None:
            builtins.print(repr(value))

    def _end(self) -> NoReturn:
        self.ending = True
        raise EndOfCell

    def _tool(self, name: str) -> Callable[..., Any]:
        def tool(*args: Any, **kwargs: Any) -> Any:
            self.check()
            named = {key: plain_argument(item) for key, item in kwargs.items()}
            kind, value = self._recorder.channel.ask(name, [plain_argument(item) for item in args], named)
            if kind == "value":
                return value
            if kind == "end":
                self._end()
            raise (TypeError if kind == "arguments" else RuntimeError)(value)

        tool.__name__ = tool.__qualname__ = name
        return tool

    def _submit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NoReturn:
        self.check()
        fields = self._fields
        values = dict(zip(fields, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(fields) or values.keys() != set(fields):
            given = ", ".join(["..."] * len(args) + [f"{name}=..." for name in kwargs])
            wanted = ", ".join(f"{name}=..." for name in fields)
            raise TypeError(f"SUBMIT({given}) has the wrong arguments; call SUBMIT({wanted})")
        self._recorder.channel.send("submit", {name: plain(values[name]) for name in fields})
        self._end()
