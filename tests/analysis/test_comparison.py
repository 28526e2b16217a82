import pytest

from rlm_harness.analysis import analyse, compare
from rlm_harness.errors import InputError
from tests.support.results import marks, result, spend, study_of


def comparison(results):
    study = study_of(results)
    return compare(study.arm("open"), study.arm("no-tools"))


def answers(arm, number, given, **fields):
    """One task's repeats: `R` is the right answer, `!` an error, and any other letter a wrong answer."""
    return [
        result(arm, number, False, repeat=repeat, outcome="error", **fields)
        if answer == "!"
        else result(arm, number, answer in "Rr", repeat=repeat, answer=answer, **fields)
        for repeat, answer in enumerate(given, 1)
    ]


def test_a_comparison_counts_flips_and_tests_them():
    found = comparison(marks("open", "1 1 1 1 1 1 1 0 1 0") + marks("no-tools", "0 0 0 0 0 0 0 1 1 0")).overall
    assert (found.tasks, found.wrong_to_right, found.right_to_wrong) == (10, 7, 1)
    assert (found.accuracy, found.baseline_accuracy, found.gain) == (0.8, 0.2, 0.6)
    assert found.p == 2 * 9 / 256


def test_copies_of_the_same_episodes_make_nothing_significant():
    once = comparison(marks("open", "1 1 1 0") + marks("no-tools", "0 0 0 0")).overall
    often = comparison(marks("open", " ".join(m * 20 for m in "1110")) + marks("no-tools", ("0" * 20 + " ") * 4))
    assert often.repeated
    assert often.overall == once
    assert once.p == 0.25


def test_arms_with_different_repeats_weigh_each_task_the_same():
    assert comparison(marks("open", "1111 0") + marks("no-tools", "10 00")).overall.gain == 0.25


def test_a_key_with_another_hash_is_another_task():
    theirs = marks("no-tools", "0 0") + marks("no-tools", "0", first=2, task_hash="revised")
    report = analyse(study_of(marks("open", "1 0 1") + theirs))
    assert report.comparisons[0].overall.tasks == 2
    assert {"different_data", "different_tasks"} <= {caveat.kind for caveat in report.caveats}


def test_arms_that_share_nothing_are_not_compared_and_the_report_says_so():
    results = marks("no-tools", "0 1", task_hash="revised") + marks("open", "1 1")
    report = analyse(study_of(results))
    assert not report.comparisons
    assert {"different_data", "no_shared_tasks"} <= {caveat.kind for caveat in report.caveats}
    with pytest.raises(InputError, match="share no task"):
        comparison(results)


def test_the_gain_splits_by_verdict_and_adds_up():
    ours = marks("open", "1 1 1 1", verdict="ineligible") + marks("open", "1 0 0", first=4)
    found = comparison([*ours, result("open", 7, True, verdict="review"), *marks("no-tools", "0 0 0 1 0 1 1 0")])
    assert found.overall.gain_by_verdict == {"ineligible": 3 / 8, "eligible": -1 / 8, "review": 1 / 8}
    assert found.overall.gain == 3 / 8


def test_groups_are_corrected_for_their_number_and_a_shared_template_is_kept_apart():
    found = comparison(
        [each for domain in ("chess", "cs") for each in marks("open", "1 " * 6, domain=domain)]
        + [each for domain in ("chess", "cs") for each in marks("no-tools", "0 " * 6, domain=domain)]
    )
    assert (found.domains["cs"].p, found.domains["cs"].p_adjusted) == (1 / 32, 1 / 16)
    assert list(found.templates) == ["chess/plain", "cs/plain"]


def test_the_token_ratio_uses_only_tasks_that_both_arms_measured():
    ours = [result("open", 0, 1, sub=spend(200)), result("open", 1, 1, root=spend(9000)), result("open", 2, 1)]
    theirs = [result("no-tools", 0, 1), result("no-tools", 1, 1, root=spend(None))]
    found = comparison([*ours, *theirs, result("no-tools", 2, 0, outcome="error", root=spend(1))])
    assert (found.token_ratio, found.token_ratio_tasks) == (3, 1)
    assert comparison(ours + marks("no-tools", "1 1 1", root=spend(None))).token_ratio is None


@pytest.mark.parametrize(
    ("given", "majority", "ties"),
    [("RRa", 1, 0), ("Raa", 0, 0), ("RRabc", 1, 0), ("Ra", 0.5, 1), ("R!!", 1, 0), ("Rraa", 0, 0), ("Rab!", 1 / 3, 1)],
)
def test_a_vote_goes_by_the_answers_shares_ties_and_lets_errors_abstain(given, majority, ties):
    [found] = analyse(study_of(answers("open", 1, given))).repeats
    assert (found.majority, found.ties) == (pytest.approx(majority), ties)


def test_a_task_on_which_every_repeat_failed_loses_the_vote():
    assert analyse(study_of(answers("open", 1, "!!") + answers("open", 2, "RR"))).repeats[0].majority == 0.5


def test_pass_at_k_is_the_unbiased_estimate_and_a_vote_needs_answers():
    [found] = analyse(study_of(marks("open", "1000 0000"))).repeats
    assert found.pass_at == {1: 0.125, 2: 0.25, 3: 0.375, 4: 0.5}
    assert found.majority is None


def test_the_no_tools_vote_gets_as_many_voters_as_the_arms_tokens_buy():
    ours = marks("open", "1", root=spend(290))
    vote = comparison(ours + answers("no-tools", 0, "RRaa")).matched_vote
    assert (vote.voters, vote.tasks, vote.vote_accuracy, vote.gain) == (3, 1, 0.5, 0.5)
    short = comparison(ours + answers("no-tools", 0, "RR")).matched_vote
    assert (short.voters, short.tasks, short.gain) == (3, 0, None)


def test_a_vote_among_many_repeats_is_sampled_closely():
    found = comparison(marks("open", "1", root=spend(700)) + answers("no-tools", 0, "R" * 10 + "a" * 10))
    assert found.matched_vote.vote_accuracy == pytest.approx(0.5, abs=0.09)
