"""Against the real questions, and the model-labelled responses built from them."""

import json

import pytest

from rlm_harness.grading import check_gradable, grade
from rlm_harness.tasks import load_longcot


@pytest.fixture(scope="module")
def tasks(shared):
    return {task.key: task for task in load_longcot(data=shared / "longcot" / "data").tasks}


def test_both_verdicts_agree_with_the_labels(shared, tasks):
    rows = [json.loads(line) for line in (shared / "longcot" / "parity.jsonl").read_text().splitlines()]
    grades = [grade(tasks["{domain}/{difficulty}/{question_id}".format(**row)], row["response_text"]) for row in rows]
    pairs = list(zip(rows, grades, strict=True))
    assert len(pairs) > 1000
    assert [row["variant"] for row, graded in pairs if graded.official != row["upstream"]] == []
    assert [row["variant"] for row, graded in pairs if graded.correct != row["truth"]] == []


def test_every_stored_gold_is_correct_and_upstream_rejects_only_those_with_words(tasks):
    rejected = []
    for task in tasks.values():
        check_gradable(task)
        if gold := task.answer:
            text = (
                gold if isinstance(gold, str) else f"[{', '.join(gold)}]" if task.domain == "math" else json.dumps(gold)
            )
            graded = grade(task, f"solution = {text}")
            assert graded.correct, task.key
            rejected += [] if graded.official else [task.domain]
    assert rejected == ["math"] * 19
