"""Holds the auditor to the counts that its page reports for the labelled sets."""

import json
from collections import Counter
from pathlib import Path

import pytest

from rlm_harness.audit import audit_trajectory

DATA = Path(__file__).parent / "data"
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


@pytest.mark.parametrize("replay", REPLAY)
@pytest.mark.parametrize(
    ("number", "reviews", "replayed_reviews"), [(1, (1, 2), (0, 1)), (2, (0, 0), (0, 0)), (3, (0, 1), (0, 0))]
)
def test_the_generated_sets_that_shaped_the_rules_have_no_errors(replay, number, reviews, replayed_reviews):
    offloaded, clean = replayed_reviews if replay else reviews
    path = DATA / f"generated-{number}.jsonl"
    check(path, replay=replay, passed=0, accused=0, offloaded_reviews=offloaded, clean_reviews=clean)


@pytest.mark.parametrize("replay", REPLAY)
def test_errors_on_the_untouched_set_stay_within_the_reported_counts(replay):
    """It estimates the error on new episodes only for as long as no rule is fitted to it."""
    passed, clean = (1, 2) if replay else (2, 3)
    check(DATA / "untouched.jsonl", replay=replay, passed=passed, accused=0, offloaded_reviews=4, clean_reviews=clean)


@pytest.mark.parametrize("replay", REPLAY)
def test_the_longcot_reference_set_has_no_errors_and_few_reviews(shared, replay):
    path = shared / "audit" / "longcot.jsonl"
    check(path, replay=replay, passed=0, accused=0, offloaded_reviews=0, clean_reviews=1)


@pytest.mark.parametrize("replay", REPLAY)
def test_the_public_reference_set_has_no_errors_and_few_reviews(shared, replay):
    path = shared / "audit" / "public.jsonl"
    check(path, replay=replay, passed=0, accused=0, offloaded_reviews=1, clean_reviews=2)
