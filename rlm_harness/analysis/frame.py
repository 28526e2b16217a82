"""A row for each episode, for a researcher's own analysis."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rlm_harness.analysis.loading import Paths, load_study
from rlm_harness.analysis.spending import episode_spending
from rlm_harness.analysis.study import Study, StudyArm
from rlm_harness.records import Result

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = (
    *("run", "arm", "policy", "model", "sub_model", "id", "repeat"),
    *("task", "task_hash", "domain", "difficulty", "question_id", "template", "horizon", "prompt_chars", "known_bad"),
    *("correct", "official", "stage", "extracted", "verdict", "automatic_verdict", "settled_by", "rules"),
    *("outcome", "limits", "submitted", "in_headline", "steps", "subcalls", "refusals", "seconds"),
    *("tokens", "completion_tokens", "reasoning_tokens", "cost", "cost_at_least"),
    *(f"{role}_{part}" for role in ("root", "sub") for part in ("calls", "tokens", "cost")),
    *("components", "components_passed", "components_unscored", "modality", "words", "turns", "turns_answered"),
)


def episode_rows(study: Study) -> Iterator[dict[str, object]]:
    """Every episode that ended, with the keys of `COLUMNS`. What is unknown is `None`."""
    for arm in study.arms:
        yield from (_row(arm, result, in_headline=True) for result in arm.results)
        yield from (_row(arm, result, in_headline=False) for result in arm.ahead)


def episodes_frame(paths: Paths | Study, *, data: Path | None = None) -> "DataFrame":
    """A DataFrame of every episode that ended. Unknown tokens and costs are NaN."""
    import pandas as pd

    study = paths if isinstance(paths, Study) else load_study(paths, data=data)
    measures = {name: "float64" for name in COLUMNS if name.endswith(("tokens", "cost", "cost_at_least"))}
    return pd.DataFrame(list(episode_rows(study)), columns=COLUMNS).astype(measures | {"horizon": "float64"})


def _of_case(result: Result) -> dict[str, object]:
    card = result.rubric
    return {
        "components": card and len(card.marks),
        "components_passed": card and sum(mark.state == "pass" for mark in card.marks),
        "components_unscored": card and card.unscored,
        "modality": card and card.modality,
        "words": card and card.words,
        "turns": card and card.turns,
        "turns_answered": card and card.answered,
    }


def _row(arm: StudyArm, result: Result, *, in_headline: bool) -> dict[str, object]:
    audit = result.audit
    row = {
        **vars(result),
        **result.stated_grade(),
        **_of_case(result),
        **episode_spending(result),
        "run": arm.source.name,
        "arm": arm.name,
        "policy": arm.policy.name if arm.policy else None,
        "model": arm.model,
        "sub_model": arm.sub_model if arm.repl else None,
        "verdict": arm.verdict(result),
        "automatic_verdict": audit.verdict,
        "settled_by": "person" if audit.person else "judge" if audit.settled != audit.verdict else None,
        "rules": " ".join(dict.fromkeys(finding.rule for finding in audit.findings)),
        "limits": " ".join(result.limits),
        "in_headline": in_headline,
    }
    return {name: row[name] for name in COLUMNS}
