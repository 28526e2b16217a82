"""Where each part of the answer first appeared: in the question, in a model's words, or in what code produced."""

import re
from functools import cached_property
from typing import Literal, NamedTuple

from rlm_harness.records import Episode

Source = Literal["root", "reply", "request", "output"]
_TOKEN = re.compile(r"[A-Za-z0-9_]+(?:[/.][A-Za-z0-9_]+)*")
_FINAL = re.compile(r"(?:solution\s*=|Final Answer:|\\boxed\{)", re.IGNORECASE)
_MOST_PARTS = 24
_SHORT_LINE = 3
_PROSE_WORDS = 40


class Appearance(NamedTuple):
    part: str
    source: Source
    step: int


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

    def echoes(self, number: int) -> bool:
        """Whether a line that this step printed is little more than the whole answer."""
        wanted = {part.removesuffix(".0") for part in self.parts}
        if self.is_empty:
            return self._episode.steps[number - 1].output.rstrip().endswith(("[]", "set()"))
        for line in self._episode.steps[number - 1].output.splitlines()[-30:] if wanted else ():
            found = [token.removesuffix(".0") for token in _TOKEN.findall(line)]
            values = [token for token in found if not token.isalpha() or token in wanted]
            if wanted <= set(values) and len(values) <= len(wanted) + _SHORT_LINE - 1 and not line.startswith("FINAL"):
                return True
        return False

    def retyped_in(self, seen: Appearance) -> int | None:
        later = enumerate(self._episode.steps[seen.step :], seen.step + 1)
        return next((number for number, step in later if _holds(step.code, seen.part)), None)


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
