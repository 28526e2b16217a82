"""Turns a cell's values into JSON, exactly or not at all."""

import math
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from typing import Any

_MAX_DEPTH = 100
_MAX_INT_BITS = 14_000  # under the 4,300 digits that the host's Python will read


def plain_argument(value: Any) -> Any:
    """A tool that takes a list is often given a generator."""
    return plain(list(value) if isinstance(value, Iterator | KeysView | ValuesView | ItemsView) else value)


def plain(value: Any, depth: int = 0) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        if value.bit_length() > _MAX_INT_BITS:
            raise ValueError("this integer is too long to pass on as a number; pass it as a string")
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{value} cannot be passed on as a number; pass it as a string")
        return value
    if depth > _MAX_DEPTH:
        raise ValueError("this value contains itself or is nested too deeply to pass on; pass it as a string")
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("a dict can be passed on only if its keys are strings; convert them, or pass str(the_dict)")
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return plain(value.tolist(), depth + 1)
    raise TypeError(
        f"a value of type {type(value).__name__} cannot be passed on; convert it to a string, number, list or dict"
    )
