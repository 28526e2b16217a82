"""What a written case and a generated one share."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from rlm_harness.records import Task
from rlm_harness.records.case import Case, Component, Turn


@cache
def default_overall() -> tuple[Component, ...]:
    table = tomllib.loads(files("rlm_harness.tasks.cases").joinpath("overall.toml").read_text(encoding="utf-8"))
    return tuple(Component(id=name, **fields) for name, fields in table.items())


def modality_of(turns: Sequence[Turn]) -> str:
    kinds = {each.kind for turn in turns for each in turn.attachments}
    return "mixed" if len(kinds) > 1 else "image" if "image" in kinds else "document" if kinds else "text"


def task_of(case_id: str, task_type: str, case: Case) -> Task:
    """The task type stands where a question has its domain, so `--domain` and `--limit` go by it."""
    return Task(
        domain=task_type,
        difficulty="conversation",
        question_id=case_id,
        template="rubric",
        prompt="\n\n".join(turn.prompt for turn in case.turns),
        case=case,
    )
