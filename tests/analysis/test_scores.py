import math

import pytest

from rlm_harness.analysis import analyse, episodes_frame
from rlm_harness.records import Audit, Ruling, Spend
from tests.support.results import marks, result, spend, study_of


def summary(results, **options):
    return next(iter(analyse(study_of(results), **options).arms.values()))


def test_errors_stay_in_the_denominator():
    score = summary(marks("open", "1 1 1 1 0 0") + marks("open", "0 0 0 0", first=6, outcome="error")).score
    assert (score.n, score.correct, score.errors, score.accuracy) == (10, 4, 4, 0.4)


def test_restricted_accuracy_counts_only_correct_and_eligible_episodes():
    arm = summary(
        marks("open", "1 1 0")
        + marks("open", "1 1 1 0", first=3, verdict="review")
        + marks("open", "1 0 0", first=7, verdict="ineligible")
    )
    assert (arm.score.accuracy, arm.score.restricted_accuracy, arm.score.restricted_upper_bound) == (0.6, 0.2, 0.5)
    assert not arm.restricted_eligible
    assert [episode.correct for episode in arm.offloaded] == [True, False, False]


def test_a_no_tools_episode_is_eligible_whatever_its_audit_says():
    assert summary(marks("no-tools", "1", verdict="review")).score.restricted_accuracy == 1


def test_verdicts_are_counted_as_settled_and_say_by_whom():
    clear, unsure = Ruling(verdict="eligible", reason="glue"), Ruling(verdict="review", reason="unclear")
    audits = [
        Audit(verdict="review", judge=clear),
        Audit(verdict="review", judge=unsure),
        Audit(verdict="ineligible", judge=clear),
        Audit(verdict="ineligible", person=clear),
        Audit(verdict="review", judge=clear, person=Ruling(verdict="ineligible", reason="a solver")),
    ]
    arm = summary([result("open", number, True, audit=audit) for number, audit in enumerate(audits)])
    assert arm.score.verdicts == {"eligible": 2, "review": 1, "ineligible": 2}
    assert (arm.settled_by_judge, arm.settled_by_person) == (1, 2)


@pytest.mark.parametrize(("without", "n"), [(False, 4), (True, 3)])
def test_known_bad_golds_give_both_denominators(without, n):
    results = [*marks("open", "1 1 0"), result("open", 9, False, known_bad="unsolvable", verdict="ineligible")]
    arm = summary(results, without_known_bad=without)
    assert (arm.score.n, arm.with_known_bad.n, arm.without_known_bad.n) == (n, 4, 3)
    assert not arm.restricted_eligible


def test_limits_truncations_unsubmitted_answers_and_refusals_are_counted():
    endings = summary(
        [
            result("open", 1, True, outcome="limit", limits=("steps", "output_chars"), submitted=False),
            result("open", 2, True, limits=("output_chars",), refusals=3),
            result("open", 3, False, outcome="truncated", submitted=False),
            result("open", 4, False, outcome="error", submitted=False),
        ]
    ).endings
    assert endings.limits == {"output_chars": 2, "steps": 1}
    assert (endings.hit_a_limit, endings.outcomes["truncated"]) == (2, 1)
    assert (endings.unsubmitted, endings.unsubmitted_correct, endings.refusals) == (2, 1, 3)


def test_a_sum_with_an_unknown_part_is_only_a_lower_bound():
    results = [result("open", 1, True, root=spend(100, None)), result("open", 2, True, sub=spend(None, 0.5))]
    spending = summary(results).spending
    assert (spending.root.tokens.value, spending.sub.tokens.value, spending.total.tokens.value) == (200, None, None)
    assert (spending.total.cost.value, spending.total.cost.at_least) == (None, 0.51)


def test_an_answer_with_no_recorded_call_was_not_free():
    assert summary([result("no-tools", 1, True, root=Spend())]).spending.total.cost.value is None


def test_the_frame_has_a_row_an_episode_and_nan_for_the_unknown():
    frame = episodes_frame(study_of([result("open", 1, True, root=spend(70, None)), result("open", 2, False)]))
    assert frame["correct"].mean() == 0.5
    assert frame["tokens"].tolist() == [70, 100]
    assert math.isnan(frame["cost"][0])
    assert frame["cost"][1] == 0.01
