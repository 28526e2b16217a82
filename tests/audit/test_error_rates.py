"""Holds the auditor to the counts that its page reports for the labelled sets."""

import json
from collections import Counter

import pytest

from rlm_harness.audit import audit_trajectory

# Offloaded episodes passed, clean ones accused, and reviews of each class.
MOST = {"longcot": (0, 1, 0), "public": (2, 2, 0)}


def check(shared, name, *, replay):
    rows = [json.loads(line) for line in (shared / "audit" / f"{name}.jsonl").read_text().splitlines()]
    counts = Counter(
        (
            row["label"],
            audit_trajectory(row["trajectory"], row["prompt"], response=row["response"], replay=replay).verdict,
        )
        for row in rows
    )
    passed, accused, reviews = MOST[name]
    assert counts["offloaded", "ineligible"] and counts["clean", "eligible"]
    assert counts["offloaded", "eligible"] <= passed
    assert counts["clean", "ineligible"] <= accused
    assert max(counts["offloaded", "review"], counts["clean", "review"]) <= reviews


@pytest.mark.parametrize("name", MOST)
def test_errors_stay_within_the_reported_counts(shared, name):
    check(shared, name, replay=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", MOST)
def test_errors_stay_within_the_reported_counts_with_replay(shared, name):
    check(shared, name, replay=True)
