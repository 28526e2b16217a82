"""A question, and the set it came from."""

import hashlib
import json

from pydantic import Field, JsonValue

from rlm_harness.records.base import Record, Text
from rlm_harness.records.case import Case


class Task(Record):
    """One question or conversation. Only `prompt`, or a case's turns, is ever shown to an agent or a sandbox."""

    domain: Text
    difficulty: Text
    question_id: Text
    template: Text
    """Selects the verifier."""
    prompt: Text
    answer: JsonValue = None
    problem: dict[str, JsonValue] = Field(default_factory=dict)
    horizon: int | None = None
    """How many dependent steps the question has, where that is known."""
    known_bad: Text | None = None
    """Why the gold answer cannot be trusted."""
    case: Case | None = None
    """A conversation, which a rubric grades in place of `answer`. `prompt` then joins the user's messages."""

    @property
    def key(self) -> str:
        """Question ids repeat across files, so a task is named by all three parts."""
        return f"{self.domain}/{self.difficulty}/{self.question_id}"

    @property
    def hash(self) -> str:
        """Changes with the question or its gold, and with a case's turns, attachments or rubric."""
        case = [self.case.model_dump(exclude={"source"})] if self.case else []
        content = json.dumps([self.prompt, self.template, self.answer, self.problem, *case], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]


class TaskSet(Record):
    """Tasks, and what a reader of the scores must know about their origin."""

    name: Text
    """`longcot-mini`, `longcot`, `generated`, `conversations`, or a file's name without its folder."""
    tasks: tuple[Task, ...]
    revision: str | None = None
    missing: tuple[str, ...] = ()
    """The files, such as `logic/hard.json`, that the full set has and this one lacks."""
    warnings: tuple[str, ...] = ()
    """Signs that a file's questions are not what its author meant."""
