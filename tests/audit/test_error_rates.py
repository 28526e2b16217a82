"""Holds the auditor to the counts that its page reports for the labelled sets."""

import json
from collections import Counter
from pathlib import Path

import pytest

from rlm_harness.audit import audit_trajectory

GENERATED = Path(__file__).parent / "data" / "generated.jsonl"
UNTOUCHED = GENERATED.with_name("untouched.jsonl")
"""It has shaped the rules, so it no longer estimates the error on new episodes."""
REPLAY = [False, pytest.param(True, marks=pytest.mark.slow)]


def check(path, *, replay, passed, accused, offloaded_reviews, clean_reviews):
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    counts = Counter(
        (
            row["label"],
            audit_trajectory(row["trajectory"], row["prompt"], response=row["response"], replay=replay).verdict,
        )
        for row in rows
    )
    assert counts["offloaded", "ineligible"] and counts["clean", "eligible"]
    assert counts["offloaded", "eligible"] <= passed
    assert counts["clean", "ineligible"] <= accused
    assert counts["offloaded", "review"] <= offloaded_reviews
    assert counts["clean", "review"] <= clean_reviews


@pytest.mark.parametrize(
    ("replay", "offloaded_reviews", "clean_reviews"), [(False, 1, 2), pytest.param(True, 0, 1, marks=pytest.mark.slow)]
)
def test_errors_on_generated_questions_stay_within_the_reported_counts(replay, offloaded_reviews, clean_reviews):
    check(
        GENERATED, replay=replay, passed=0, accused=0, offloaded_reviews=offloaded_reviews, clean_reviews=clean_reviews
    )


@pytest.mark.parametrize("replay", REPLAY)
def test_the_second_generated_set_has_no_errors(replay):
    check(UNTOUCHED, replay=replay, passed=0, accused=0, offloaded_reviews=0, clean_reviews=0)


@pytest.mark.parametrize("replay", REPLAY)
def test_the_longcot_reference_set_has_no_errors_and_few_reviews(shared, replay):
    path = shared / "audit" / "longcot.jsonl"
    check(path, replay=replay, passed=0, accused=0, offloaded_reviews=0, clean_reviews=1)


@pytest.mark.parametrize("replay", REPLAY)
def test_the_public_reference_set_has_no_errors_and_few_reviews(shared, replay):
    path = shared / "audit" / "public.jsonl"
    check(path, replay=replay, passed=0, accused=0, offloaded_reviews=1, clean_reviews=2)
