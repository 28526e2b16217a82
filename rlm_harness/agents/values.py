"""Values on their way into the REPL and into the log."""

import math
from collections.abc import Callable
from typing import Any

import dspy
import pydantic
from pydantic_core import to_jsonable_python

from rlm_harness.records.base import encodable

_LARGEST_JSON_INTEGER_BITS = 13_000


def for_repl(value: Any, handle: Callable[[str], str] | None = None) -> Any:
    """Plain data. `handle` gives an image's URL its stand-in."""
    if handle and isinstance(value, dspy.Image):
        return handle(value.url)
    if isinstance(value, pydantic.BaseModel):
        return {name: for_repl(item, handle) for name, item in value}
    if isinstance(value, dict):
        return {key: for_repl(item, handle) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_repl(item, handle) for item in value]
    if value is None or isinstance(value, str | int | float | bytes | set | frozenset):
        return value
    return to_jsonable_python(value)


def storable(value: Any) -> Any:
    """What JSON holds exactly stays as it is; anything else becomes its text."""
    if isinstance(value, dict):
        return {storable(str(key)): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, int) and value.bit_length() > _LARGEST_JSON_INTEGER_BITS:
        return hex(value)
    if value is None or isinstance(value, int | float):
        return value
    return encodable(str(value))
