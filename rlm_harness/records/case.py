"""A conversation to be played, and the rubric that it is graded by."""

import re
from typing import Literal

from rlm_harness.records.base import Record, Text

FailureMode = Literal[
    "lost_in_the_middle", "grounding_drift", "instruction_forgetting", "modality_neglect", "structural_collapse"
]
# Chinese and Japanese put no spaces between words, so each character counts as one, as in a word processor.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")


class Attachment(Record):
    name: Text
    kind: Literal["text", "image"]
    content: Text
    """A document's text, or an image as a `data:` URL. In an episode, an image is the handle that stands for it."""


class Turn(Record):
    prompt: Text
    """The user's message."""
    attachments: tuple[Attachment, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [self.prompt, *(each.content for each in self.attachments if each.kind == "text")]


class Component(Record):
    """One thing that an answer does or does not do."""

    id: Text
    criterion: Text
    turn: int | None = None
    """From 1; `None` for the whole conversation."""
    category: Text = "general"
    failure_mode: FailureMode | None = None


class Case(Record):
    turns: tuple[Turn, ...]
    rubric: tuple[Component, ...]
    """Only judges see it."""
    modality: Text = "text"
    source: Text = ""
    """Who or what wrote the case."""

    @property
    def words(self) -> int:
        """In the user's messages and documents. Answers are left out, so that it is the same for every arm."""
        return sum(
            len(text.split() if text.isascii() else _WORD.findall(text)) for turn in self.turns for text in turn.texts
        )

    @property
    def chars(self) -> int:
        return sum(len(text) for turn in self.turns for text in turn.texts)
