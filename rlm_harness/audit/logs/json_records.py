"""Splits JSON, JSON Lines or a run of JSON values into records, and carries on past a damaged one."""

import json
import re
from collections.abc import Iterator

from rlm_harness.audit.logs.entries import Damaged, Raw

_DECODER = json.JSONDecoder(strict=False)
_FAILURES = (ValueError, RecursionError)
_BETWEEN = re.compile(r"[\s,\ufeff\x1a\x1e]*")
# A Markdown fence or a comment, on a line of its own. No JSON string spans lines, so neither is inside one.
_ASIDE = re.compile(r"^(?:```\w*|(?://|#)[^\n{]*)$", re.MULTILINE)


def json_records(file: str, text: str) -> Iterator[Raw | Damaged]:
    """Each top-level value. Where the whole file is one array, each of its items."""
    text = _ASIDE.sub("", text)
    position = _skip(text, 0)
    in_array = _is_one_array(text, position)
    position += in_array
    line, counted = 1, 0
    while (position := _skip(text, position)) < len(text):
        if in_array and text[position] == "]":
            in_array, position = False, position + 1
            continue
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except _FAILURES as error:
            yield Damaged(file, line, f"not valid JSON ({_cause(error)})")
            position, in_array = _next_record(text, position, in_array)
        else:
            yield Raw(file, line, value)
    if in_array:
        yield Damaged(file, text.rstrip().count("\n") + 1, "the file ends before its list does")


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position


def _is_one_array(text: str, start: int) -> bool:
    if not text.startswith("[", start):
        return False
    try:
        return _skip(text, _DECODER.raw_decode(text, start)[1]) == len(text)
    except _FAILURES:
        return text.find("\n[", start) < 0


def _cause(error: Exception) -> str:
    return error.msg.removesuffix(" at").lower() if isinstance(error, json.JSONDecodeError) else "too deep or too long"


def _next_record(text: str, position: int, in_array: bool) -> tuple[int, bool]:
    """Only a line that starts as far in as the damaged record did can be its sibling, and not one of its parts."""
    before = text[text.rfind("\n", 0, position) + 1 : position]
    indent = before if before.isspace() else ""
    sibling = re.compile(rf"\n\ufeff?{indent}(?=[{{\[])").search(text, position)
    return (sibling.end(), in_array) if sibling else (len(text), False)
