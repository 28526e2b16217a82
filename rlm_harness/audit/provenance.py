"""Where each part of the answer first appeared: in the question, in a model's words, or in what code produced."""

import ast
import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from rlm_harness.audit.flow.parsing import Unreadable, parse
from rlm_harness.audit.readings import FINAL, account_for, conclusion, is_same
from rlm_harness.records import Episode, Step

Source = Literal["root", "reply", "request", "output"]
_TOKEN = re.compile(r"[A-Za-z0-9_]+(?:[/.][A-Za-z0-9_]+)*")
_SEPARATORS = re.compile(r"[\W_]+")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MOST_PARTS = 24
_SHORT_LINE = 3
_BRIEF = 1000
_LONGEST_QUOTE = 40
_PROSE_WORDS = 40
_BARE_REQUEST = 400
_QUOTED = 20
_NEAR = 7
_MOST_PLACES = 100


class Appearance(NamedTuple):
    part: str
    source: Source
    step: int

    @property
    def quoted(self) -> str:
        return self.part if len(self.part) <= _LONGEST_QUOTE else f"{self.part[: _LONGEST_QUOTE - 3]}..."


class Provenance:
    def __init__(self, episode: Episode, question: str) -> None:
        self._episode = episode
        self._question = question
        self._copies: dict[int, bool] = {}

    @cached_property
    def parts(self) -> list[str]:
        answer = FINAL.split(self._episode.response or "")[-1]
        parts = list(dict.fromkeys(_TOKEN.findall(answer[:20_000])))
        # Prose quotes all manner of things that the root model has read.
        return [] if sum(part.isalpha() and part.islower() for part in parts) > _PROSE_WORDS else parts

    @cached_property
    def is_empty(self) -> bool:
        return (self._episode.response or "").rstrip().endswith("[]") and not self.parts

    @cached_property
    def appearances(self) -> list[Appearance]:
        """For each part that is too unusual to turn up by chance, and that the question does not hold."""
        telling = [part for part in self.parts if _is_telling(part)][:_MOST_PARTS]
        return [found for part in telling if not _holds(self._question, part) and (found := self._first(part))]

    def _first(self, part: str) -> Appearance | None:
        for number, step in enumerate(self._episode.steps, 1):
            texts: list[tuple[Source, str]] = [("root", step.reasoning), ("root", step.code)]
            for call in step.subcalls:
                texts += [("request", call.prompt), ("reply", call.response)]
            texts += [("reply", child.response or "") for child in step.children]
            for source, text in [*texts, ("output", step.output)]:
                if _holds(text, part) or (source in ("root", "reply") and _holds(text, _with_commas(part))):
                    return Appearance(part, source, number)
        return None

    def from_code(self, source: Source, step: int | None = None) -> Appearance | None:
        """A part that no model had written when code printed it (`output`) or sent it to a model (`request`)."""
        if not self._episode.subcalls_recorded and self._episode.steps and source == "request":
            return None
        return next((seen for seen in self.appearances if seen.source == source and step in (None, seen.step)), None)

    def novel(self) -> Iterator[Appearance]:
        """The parts that code made, except those that only join or respell what the question or a model had written."""
        for seen in self.appearances:
            if seen.source in ("output", "request") and not seen.part.isalpha():
                numbers = (number for text in self._by_models(seen.step) for number in _NUMBER.findall(text))
                rounded, written = any(is_same(number, seen.part) for number in numbers), self._written(seen.step)
                new = any(piece not in written for piece in _SEPARATORS.split(seen.part.lower()))
                if new and not rounded and not self._repacks(seen):
                    yield seen

    def _repacks(self, seen: Appearance) -> bool:
        """Whether it is a reply's letters with the gaps counted, or replies' numbers side by side."""
        replies = [reply for step in self._episode.steps[: seen.step] for reply in _replies(step)]
        if not seen.part.isdecimal():
            letters = _NOT_LETTERS.sub("", seen.part)
            return len(letters) > _NEAR and any(letters in _NOT_LETTERS.sub("", reply) for reply in replies)
        numbers = {number.lstrip("0") for reply in replies for number in _NUMBER.findall(reply)}
        for width in range(2, min(len(seen.part) // _SHORT_LINE + 2, _NEAR)):
            fields = [seen.part[max(0, end - width) : end] for end in range(len(seen.part), 0, -width)]
            if len(fields) >= _SHORT_LINE and all(field.lstrip("0") in numbers for field in fields):
                return True
        return False

    def coined(self) -> Appearance | None:
        """A word of a bare answer that first appears in an output, and that nobody had spelt in any way."""
        words = [part for part in self.parts if part.isalpha() and len(part) > _SHORT_LINE]
        for word in words if len(self.parts) <= _SHORT_LINE else ():
            if (seen := self._first(word)) and seen.source == "output" and word.lower() not in self._written(seen.step):
                return seen
        return None

    def _written(self, number: int) -> str:
        """The letters and digits of the question, and of all that models had written by the end of this step."""
        return _SEPARATORS.sub("", "".join([self._question, *self._by_models(number)])).lower()

    def _by_models(self, number: int) -> list[str]:
        return [text for step in self._episode.steps[:number] for text in (step.reasoning, step.code, *_replies(step))]

    def echoes(self, number: int, *, exactly: bool = False) -> bool:
        """Whether a line that this step printed is little more than the whole answer."""
        output = self._episode.steps[number - 1].output
        if self.is_empty:
            return output.rstrip().endswith(("[]", "set()"))
        if self.appearances and all(seen.source == "root" and seen.step <= number for seen in self.appearances):
            return False
        lines = [line for line in output.splitlines()[-30:] if self._is_answer(line) and not line.startswith("FINAL")]
        if not exactly:
            return bool(lines)
        # Some row of a table is bound to be a given digit.
        by_chance = len("".join(self.parts)) == 1 and output.count("\n") > _SHORT_LINE
        return any(self._is_only_answer(line) and not (by_chance and len(_NUMBER.findall(line)) > 1) for line in lines)

    def _is_only_answer(self, line: str) -> bool:
        found = dict.fromkeys(token.removesuffix(".0") for token in _TOKEN.findall(line))
        wanted = [part.removesuffix(".0") for part in self.parts]
        return [
            token for token in found if token in wanted or not (token.isalpha() or self.was_replied(token))
        ] == wanted

    def is_borrowed(self, value: str) -> bool:
        """Whether the response has it as the label of a field, or with the two words before it in the question."""
        response = (self._episode.response or "")[-_BRIEF:]
        if not value.isdecimal() and re.search(rf"(?i)['\"]{re.escape(value)}['\"]:", response):
            return True
        phrases = re.findall(rf"[a-z]+ [a-z]+ {re.escape(value)}\b", response)
        return any(phrase in self._question for phrase in phrases)

    def is_given(self, value: str) -> bool:
        return value in self._given_numbers or _holds(self._question, value)

    @cached_property
    def _given_numbers(self) -> set[str]:
        return set(_NUMBER.findall(self._question))

    def _is_answer(self, line: str) -> bool:
        wanted = {part.removesuffix(".0") for part in self.parts}
        found = [token.removesuffix(".0") for token in _TOKEN.findall(line)]
        values = [token for token in found if not token.isalpha() or token in wanted]
        return bool(wanted) and wanted <= set(values) and len(values) < len(wanted) + _SHORT_LINE

    def replied_by(self, number: int) -> bool:
        """Whether sub-models had written any part of the answer by the end of this step."""
        return self._first_replied <= number

    @cached_property
    def _first_replied(self) -> float:
        for number, step in enumerate(self._episode.steps, 1):
            if any(_holds(reply, part) for reply in _replies(step) for part in self.parts[:_MOST_PARTS]):
                return number
        return math.inf

    @cached_property
    def is_dictated(self) -> bool:
        """Whether a request held an answer of several parts, on a line of its own, before any reply held a part."""
        for call in (call for step in self._episode.steps for call in step.subcalls) if len(self.parts) > 2 else ():
            lines = call.prompt.splitlines()
            if any(self._is_answer(line) and line[-20:] not in self._question for line in lines[:3] + lines[-3:]):
                return True
            if any(_holds(call.response, part) for part in self.parts[:_MOST_PARTS]):
                break
        return False

    @cached_property
    def is_only_worded(self) -> bool:
        """Whether the last request was a short one that quoted none of the question and held the answer's values."""
        calls = [call for step in self._episode.steps for call in step.subcalls]
        request = calls[-1].prompt if calls else ""
        wanted = [part for part in self.parts if not part.isalpha()] or self.parts * (len(self.parts) <= _SHORT_LINE)
        if not wanted or len(request) > _BARE_REQUEST or not all(_holds(request, part) for part in wanted):
            return False
        if any(_holds(call.response, part) for call in calls[:-1] for part in wanted[:_MOST_PARTS]):
            return False
        return not any(request[at : at + _QUOTED] in self._question for at in range(0, len(request) - _QUOTED, 5))

    @cached_property
    def is_quoted(self) -> bool:
        """Whether the question holds every number of the answer."""
        return all(_holds(self._question, part) for part in self.parts[:_MOST_PARTS] if not part.isalpha())

    @cached_property
    def is_own(self) -> bool:
        """Whether the root model was the first to write a long number of the answer."""
        return any(seen.source == "root" and seen.part.isdecimal() for seen in self.appearances)

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether the question holds every word and number of the answer."""
        return bool(self.parts) and all(_holds(self._question, part) for part in self.parts[:_MOST_PARTS])

    def figures(self, number: int) -> list[str]:
        """The numbers near the end of this step's output that are too long to turn up by chance."""
        printed = _NUMBER.findall(self._episode.steps[number - 1].output[-_BRIEF:].partition("FINAL")[0])
        return [value for value in printed if len(value.removesuffix(".0")) > 2][-_MOST_PARTS:]

    def is_retyped(self, value: str, number: int) -> bool:
        later = (step.code for step in self._episode.steps[number : number + _MOST_PARTS])
        return any(is_same(value, other) for code in later for other in _NUMBER.findall(code) if len(other) > 2)

    def is_left_behind(self, number: int) -> bool:
        """Whether this step printed figures, and neither the answer nor a later text in the code has any of them."""
        printed = set(_NUMBER.findall(self._episode.steps[number - 1].output[-_BRIEF:].partition("FINAL")[0]))
        later = (step.code for step in self._episode.steps[number : number + _MOST_PARTS])
        typed = {value for code in later for value in _spelled_out(code)} - {"0", "1"}
        return bool(printed) and printed.isdisjoint(self.parts) and printed.isdisjoint(typed)

    def only_copies(self, number: int) -> bool:
        """Whether each reply in this step lists the question's values, with those side by side that were so there."""
        if number not in self._copies:
            replies = _replies(self._episode.steps[number - 1])
            self._copies[number] = bool(replies) and all(map(self._is_copy, replies))
        return self._copies[number]

    def _is_copy(self, reply: str) -> bool:
        given = self._places
        listed = [value for value in _values(reply) if value in given or not value.replace("_", "").isalpha()]
        if len(set(listed)) < _SHORT_LINE or not given.keys() >= set(listed):
            return False
        near = sum(
            any(place + gap in given[b] for place in islice(given[a], _MOST_PLACES) for gap in range(1, _NEAR))
            for a, b in pairwise(listed[:_MOST_PLACES])
        )
        return near >= 0.7 * (min(len(listed), _MOST_PLACES) - 1)

    @cached_property
    def _places(self) -> dict[str, set[int]]:
        places: dict[str, set[int]] = {}
        for place, value in enumerate(_values(self._question)):
            places.setdefault(value, set()).add(place)
        return places

    def was_replied(self, value: str) -> bool:
        return _holds(self._replied, value)

    @cached_property
    def _replied(self) -> str:
        return "\n".join(reply for step in self._episode.steps for reply in _replies(step)).lower()

    def concludes_with(self, number: int) -> bool:
        """Whether this step printed one number at its end, and a brief response ends with the same."""
        response = self._episode.response or ""
        printed = _NUMBER.findall(
            self._episode.steps[number - 1].output.rstrip().rpartition("\n")[2].rpartition(":")[2]
        )
        if not account_for(printed, conclusion(response)):
            return False
        return len(printed) == 1 and printed == _NUMBER.findall(response[-200:])[-1:] and len(response) < _BRIEF

    def is_scored(self, number: int) -> bool:
        """Whether this step printed the answer, a word or two, with a number right after it."""
        if not 0 < len(self.parts) <= _SHORT_LINE:
            return False
        scored = rf"\b{re.escape(self.parts[-1])}['\"]?[:,= ]+-?\d"
        return bool(re.search(scored, self._episode.steps[number - 1].output[-2000:]))

    def retyped_in(self, seen: Appearance) -> int | None:
        later = enumerate(self._episode.steps[seen.step :], seen.step + 1)
        return next((number for number, step in later if _holds(step.code, seen.part)), None)


def _spelled_out(code: str) -> Iterator[str]:
    """The numbers in a cell's texts and assignments, where a result would go, as against its slices and calls."""
    try:
        nodes = ast.walk(parse(code))
    except Unreadable:
        return
    for node in nodes:
        match node:
            case ast.Constant(str(text)):
                yield from _NUMBER.findall(text)
            case ast.Assign(_, ast.Constant() | ast.Tuple() | ast.List() | ast.Dict() as value) | ast.FormattedValue(
                ast.Constant() as value
            ):
                numbers = (part.value for part in ast.walk(value) if isinstance(part, ast.Constant))
                yield from (str(number) for number in numbers if isinstance(number, int | float) and abs(number) < 1e40)


def _values(text: str) -> list[str]:
    return [re.sub(r"(\.\d*?)0+$", r"\1", value).rstrip(".") for value in re.findall(r"\d+\.\d+|\w+", text)]


def _replies(step: Step) -> list[str]:
    return [call.response for call in step.subcalls] + [child.response or "" for child in step.children]


def _is_telling(part: str) -> bool:
    return len(part) >= 3 and (any(map(str.isdigit, part)) or (len(part) >= 8 and part.isupper()))


def _with_commas(part: str) -> str:
    return f"{int(part):,}" if part.isdecimal() and len(part) < 40 else part


def _holds(text: str, part: str) -> bool:
    start = text.find(part)
    for _ in range(1000):
        if start < 0:
            return False
        end = start + len(part)
        if not text[max(0, start - 1) : start].isalnum() and not text[end : end + 1].isalnum():
            return True
        start = text.find(part, end)
    return False
