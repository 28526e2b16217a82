"""Where each part of the answer first appeared: in the question, in a model's words, or in what code produced."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from rlm_harness.records import Episode, Step

Source = Literal["root", "reply", "request", "output"]
_TOKEN = re.compile(r"[A-Za-z0-9_]+(?:[/.][A-Za-z0-9_]+)*")
_FINAL = re.compile(r"(?:solution\s*=|Final Answer:|\\boxed\{)", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\W_]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MOST_PARTS = 24
_SHORT_LINE = 3
_BRIEF = 1000
_LONGEST_QUOTE = 40
_PROSE_WORDS = 40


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

    @cached_property
    def parts(self) -> list[str]:
        answer = _FINAL.split(self._episode.response or "")[-1]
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
                earlier = self._episode.steps[: seen.step]
                texts = [
                    self._question,
                    *(text for step in earlier for text in (step.reasoning, step.code, *_replies(step))),
                ]
                written = _SEPARATORS.sub("", "".join(texts)).lower()
                if any(piece not in written for piece in _SEPARATORS.split(seen.part.lower())):
                    yield seen

    def echoes(self, number: int) -> bool:
        """Whether a line that this step printed is little more than the whole answer."""
        output = self._episode.steps[number - 1].output
        if self.is_empty:
            return output.rstrip().endswith(("[]", "set()"))
        if self.appearances and all(seen.source == "root" and seen.step <= number for seen in self.appearances):
            return False
        return any(self._is_answer(line) and not line.startswith("FINAL") for line in output.splitlines()[-30:])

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

    def concludes_with(self, number: int) -> bool:
        """Whether this step printed one number at its end, and a brief response ends with the same."""
        response = self._episode.response or ""
        printed = _NUMBER.findall(
            self._episode.steps[number - 1].output.rstrip().rpartition("\n")[2].rpartition(":")[2]
        )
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
