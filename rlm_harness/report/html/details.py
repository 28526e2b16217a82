"""What the page shows of an episode, as JSON for `page/episode.js`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import JsonValue

from rlm_harness.analysis.spending import episode_spending
from rlm_harness.analysis.study import StudyArm
from rlm_harness.errors import InputError
from rlm_harness.records import Call, Episode, Result, Step, Task
from rlm_harness.report.html.conversation import describe_conversation
from rlm_harness.report.html.texts import Texts

Json = dict[str, Any]
_CALL_FACTS = (
    *("role", "model", "served_model", "provider", "finish_reason", "failure"),
    *("prompt_tokens", "completion_tokens", "reasoning_tokens", "cost"),
)


class Detail(NamedTuple):
    """How much is kept; `None` is all. Code and findings are never cut."""

    main: int | None = None
    """Characters of a question, a response or a gold answer."""
    steps: int | None = None
    """Characters of a step's reasoning or output."""
    call_text: int | None = None
    calls: int | None = None
    """Calls in one list."""


class Loaded(NamedTuple):
    """`problem` says why there is no episode. A log that is lost does not cost the reader the rest of the page."""

    arm: StudyArm
    result: Result
    task: Task | None
    episode: Episode | None
    problem: str = ""


def load(arm: StudyArm, result: Result) -> Loaded:
    task = arm.source.tasks.get(result.task)
    try:
        return Loaded(arm, result, task, arm.source.read_episode(result.id))
    except (InputError, KeyError):
        # The error's own message holds a path, which a page that is passed on should not.
        return Loaded(arm, result, task, None, "This episode's log is missing or damaged, so its steps are not shown.")


@dataclass
class Describer:
    """Describes the episodes of one chunk, which share their texts."""

    detail: Detail
    texts: Texts = field(default_factory=Texts)

    def describe(self, loaded: Loaded) -> Json:
        arm, result, task, episode, problem = loaded
        fields = {"difficulty", "template", "horizon", "known_bad", "steps", "subcalls", "seconds", "limits"}
        return {
            **result.model_dump(include=fields),
            **episode_spending(result),
            "grade": result.stated_grade() | {"extracted": self._main(result.grade.extracted)},
            "audit": result.audit.model_dump() if arm.repl else None,
            "gold": self._main(_gold(task)),
            "problem": problem,
            "conversation": self._conversation(loaded),
            "episode": self._episode(episode or Episode(id=result.id, prompt=task.prompt if task else "")),
        }

    def _conversation(self, loaded: Loaded) -> Json | None:
        case, card = loaded.task.case if loaded.task else None, loaded.result.rubric
        if not (case and card):
            return None
        answers, detail = loaded.episode.answers if loaded.episode else [], self.detail
        return describe_conversation(case, card, answers, self.texts, detail.main, detail.call_text)

    def _main(self, text: str | None) -> JsonValue:
        return None if text is None else self.texts.add(text, self.detail.main)

    def _episode(self, episode: Episode) -> Json:
        variables = {} if episode.turns else episode.variables  # a conversation shows them turn by turn
        return {
            "id": episode.id,
            "prompt": self._main(episode.prompt),
            "variables": [[name, self._main(_as_text(value))] for name, value in variables.items()],
            "response": self._main(episode.response),
            "outcome": episode.outcome,
            "submitted": episode.submitted,
            "error": episode.error,
            "subcalls_recorded": episode.subcalls_recorded,
            "steps": [self._step(step) for step in episode.steps],
            "calls": self._calls(episode.calls),
        }

    def _step(self, step: Step) -> Json:
        return {
            "turn": step.turn,
            "status": step.status,
            "error_line": step.error_line,
            "seconds": round(step.seconds, 2),
            "reasoning": self.texts.add(step.reasoning, self.detail.steps),
            "code": self.texts.add(step.code),
            "output": self.texts.add(step.output, self.detail.steps),
            "calls": self._calls(step.calls),
            "subcalls": self._calls(step.subcalls),
            "children": [self._episode(child) for child in step.children],
        }

    def _calls(self, calls: Sequence[Call]) -> Json:
        kept = calls[: self.detail.calls]
        self.texts.cut |= len(kept) < len(calls)
        return {"count": len(calls), "kept": [self._call(call) for call in kept]}

    def _call(self, call: Call) -> Json:
        most = self.detail.call_text
        return {name: value for name in _CALL_FACTS if (value := getattr(call, name)) is not None} | {
            "seconds": round(call.seconds, 1),
            "prompt": self.texts.add(call.prompt, most, like=call.role),
            "reasoning": self.texts.add(call.reasoning, most),
            "response": self.texts.add(call.response, most),
            "error": self.texts.add(call.error or "", most),
        }


def _gold(task: Task | None) -> str | None:
    """A puzzle has no single answer, but may come with one solution."""
    if task is None:
        return None
    if task.answer is not None:
        return _as_text(task.answer)
    solution = task.problem.get("solution")
    return None if solution is None else f"One solution: {_as_text(solution)}"


def _as_text(value: JsonValue) -> str:
    """Done here, because JavaScript would round a large integer."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
