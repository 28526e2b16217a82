"""A user's own tools, as the sandbox calls them."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rlm_harness.agents.values import for_repl
from rlm_sandbox import StopCell, ToolError

_STOCK_CALL_LIMIT = "LLM call limit exceeded"


def sandbox_tool(tool: Callable[..., Any], handle: Callable[[str], str] | None = None) -> Callable[..., Any]:
    """Run `tool` in the caller's `dspy.context`, and let the cell see its errors."""
    context = contextvars.copy_context()

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = context.copy().run(tool, *args, **kwargs)
            if inspect.iscoroutine(result):
                # This thread may be inside an event loop already.
                with ThreadPoolExecutor(1) as pool:
                    result = pool.submit(lambda: context.copy().run(asyncio.run, result)).result()
            return for_repl(result, handle)
        except Exception as error:
            if str(error).startswith(_STOCK_CALL_LIMIT):
                # The rest of DSPy's message advises computing in code.
                raise StopCell(f"{_STOCK_CALL_LIMIT}. Go on from the results that you have.", "subcalls") from error
            raise ToolError(f"{type(error).__name__}: {error}") from error

    return call
