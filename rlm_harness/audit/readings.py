"""The last results that an episode printed, and whether its response reports them, in prose or rounded."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rlm_harness.audit.flow.trace import Print
from rlm_harness.records import Episode

FINAL = re.compile(r"(?:solution\s*=|Final Answer:|\\boxed\{)", re.IGNORECASE)
_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?![\d,])|\d+(?:\.\d+)?"
_VALUE = re.compile(rf"(?:{_NUMBER})(?![\d_]|[A-Za-z]+\d)|\w+")
_ECHO = re.compile(r"^Out\[\d+\]:|np\.\w+|dtype.*|Counter|defaultdict\(<[^>]*>")
_MOST_RESULTS = 6
_LINES_OF_A_TABLE = 12
_LONGEST_RESULT = 400
_FEW_WORDS = 6
_FEW_FIGURES = 3
_SENTENCE = 20
_MOST_VALUES = 100
_BRIEF = 600
_CONCLUSION = 300
_LONGEST_ROUNDED = 20


class Reading(NamedTuple):
    source: Print
    text: str
    """What it printed, without the words that the code gave it."""


def closing(episode: Episode, prints: list[Print]) -> Iterator[Reading]:
    """From the last print backwards. The record does not say which print wrote which line, so they are paired off."""
    step, lines = 0, []
    for source in prints[: -_MOST_RESULTS - 1 : -1]:
        if source.step != step:
            step = source.step
            lines = [line for line in episode.steps[step - 1].output.splitlines() if line.strip()]
            lines = [line for line in lines if not line.startswith(("FINAL", "[Error]", "(no output"))]
        if source.label:
            own = [index for index, line in enumerate(lines) if source.label in line]
        else:
            own = list(range(len(lines))[-_LINES_OF_A_TABLE if source.repeated else -1 :])
        if own:
            text = "\n".join(lines[index] for index in own[-_LINES_OF_A_TABLE:])
            yield Reading(source, _ECHO.sub("", text.replace(source.label, " ") if source.label else text))
            del lines[own[0] :]


def values(text: str) -> list[str]:
    return [value.replace(",", "").lower() for value in _VALUE.findall(text)]


def quotes(text: str, question: str) -> bool:
    """Whether it shows the question's own words, perhaps after a score or a line number."""
    if len(text.split()) > 2 and text.strip("[]'\" ")[:40] in question:
        return True
    lines = (line.strip("[]'\" ")[-40:] for line in text.splitlines())
    return any(sum(map(str.isalpha, line.split())) >= _FEW_WORDS and line in question for line in lines)


def ends(text: str) -> set[str]:
    """The values of the first and the last line of a table, or the first and the last value of one line."""
    lines = [values(line) for line in text.splitlines()] or [[]]
    return {*lines[0], *lines[-1]} if len(lines) > 1 else {*lines[0][:1], *lines[0][-1:]}


def conclusion(response: str) -> list[str]:
    """The values that follow the mark of a final answer, or else those near the end."""
    marked = FINAL.split(response)[-1]
    return values(marked if len(marked) < _BRIEF else marked[-_CONCLUSION:])[-_MOST_VALUES:]


def reported(text: str, stated: list[str]) -> list[str]:
    """The values of a short result that the conclusion gives too."""
    printed = values(text) if len(text) <= _LONGEST_RESULT else []
    given = [value for value in printed if any(is_same(value, other) for other in stated)]
    if len(stated) <= _FEW_WORDS or 2 * len(given) >= len(printed):
        return given
    # Prose shares a word or a digit with any text by chance. The head of a ranking is no chance.
    return [value for value in given if value == printed[0] or (is_number(value) and len(value) > 1)]


def is_beyond_chance(text: str, given: list[str], stated: list[str], is_new: Callable[[str], bool]) -> bool:
    """Whether the values are new figures, are much of the result, or head it and are more than a small number."""
    printed, rest = values(text), iter(stated)
    if any(len(value) > 1 and is_number(value) and is_new(value) for value in given):
        return True
    last = [value for value in stated if not value.isalpha()][-1:] + stated[-1:]
    telling = [value for value in given if _is_telling(value, last)]
    if len(given) == 1 and not telling and sum(map(is_number, stated)) > _FEW_WORDS:
        return False
    if len(stated) > _SENTENCE:
        given = [value for value in given if value in last + telling and value not in ("0", "1")]
    if len(stated) > _FEW_WORDS:
        given = [value for value in given if value not in ("true", "false") or value in (stated[0], stated[-1])]
    figures = [value for value in printed if is_number(value)]
    if len(figures) <= 2 and len(printed) <= _FEW_WORDS and not set(figures).isdisjoint(given):
        return True
    in_order = len(printed) <= _FEW_FIGURES or all(value in rest for value in given)
    if 2 * len(set(given if in_order else telling)) >= len(set(printed)):
        return True
    if len(figures) == len(printed) > _FEW_WORDS and text.count("(") < 2 and ":" not in text:
        return False  # a plain list of numbers has two ends whatever the question asks
    leading = printed if len(printed) <= _FEW_WORDS else (printed[0], printed[-1])
    opens = printed[: len(stated)] == stated and len("".join(stated)) > 1
    return opens or any(value in leading for value in telling if value in given)


def _is_telling(value: str, last: list[str]) -> bool:
    if value.isalpha() and value not in last:
        return len(value) > 3
    return len(value) > (2 if is_number(value) else 1)


def account_for(given: list[str], stated: list[str]) -> bool:
    """Whether the results hold most figures of a bare answer, one of a sentence, or the last of long prose."""
    figures = [value for value in stated if not value.isalpha()]
    found = sum(any(is_same(value, figure) for value in given) for figure in figures)
    bare = 2 * len(figures) > len(stated)
    if bare:
        return 3 * found >= 2 * len(figures)
    if len(figures) > _FEW_FIGURES:
        return 2 * found >= len(figures) or any(is_same(value, figures[-1]) for value in given)
    return bool(found) if figures else len(stated) <= _SENTENCE or len(given) > 2


def is_number(value: str) -> bool:
    return value.replace(".", "", 1).isdecimal()


def is_same(printed: str, stated: str) -> bool:
    """Whether the second is the first, perhaps rounded."""
    if "." not in printed + stated or not (is_number(printed) and is_number(stated)):
        return printed == stated
    digits = len(stated.partition(".")[2])
    if max(len(printed), len(stated)) > _LONGEST_ROUNDED or (not digits and float(printed) < 100):
        return printed.rstrip("0").rstrip(".") == stated
    return abs(float(printed) - float(stated)) <= 0.51 * 0.1**digits
