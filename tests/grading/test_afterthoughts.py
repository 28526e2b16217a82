"""What follows a marked answer. `@` is the answer that the response finally gives, and `~` a rival."""

import pytest

from rlm_harness.grading import grade
from tests.support.responses import KINDS, dress, task

CORRECTIONS = [
    "Hmm, wait. I dropped a term in step 8. It should be @.",
    "Actually, on rechecking I get @ instead.",
    "Edit: that should read @.",
    "But that violates rule 2. Fixing it:\n\n**@**",
    "On second thought, @ is the right answer.",
    "Please use @ instead.",
    "Oops, change ~ to @.",
    "Oops: not ~ but @.",
    "Let me double check. Hmm, the recount gives @, not ~.",
    "Wait, let me recompute.\n\nRound 1: 12\nRound 2: 30\n\nThis gives @.",
    "I made a mistake earlier. It should be @.",
    "I take that back; @ is the correct result.",
    "That was my first guess, but the right value is @.",
    "Wait, that's incorrect. Maybe @?",
    "Hmm, that is wrong. The rule does not change the order, so I get @.",
    'In the requested format, "solution = @"',
]
REMARKS = [
    "Note that solution = ~ would violate the second condition.",
    "You may be tempted to write solution = ~, but that is wrong.",
    'I used the format "solution = [answer 1, answer 2]" from the prompt.',
    "That is the `solution =` line.",
    "Length of solution = 412 moves",
    "Wait, maybe it is ~? No, the first one was right.",
    "Wait, that seems wrong. Let me recheck. Step 2 gives 18. No, it was right after all.",
    "Wait, let me verify the count of rows. It is 155. That matches the input.",
    "Correction: in step 2 the subtotal should be 41, but the final result is unaffected.",
    "Note: I corrected an obvious typo in node 4 (it says 15, but it must be 16).",
    "Previous answer: ~ (incorrect)",
    "A wrong approach leads to ~.",
    "People often double count here and get ~.",
    "If you want the other convention, use ~ instead.",
    "The other branch is a dead end. It is invalid because of rule 2.",
    "Both methods are equally valid and give this result, unlike ~.",
    "I may have made mistakes, and I could not finish verifying all of it.",
]
RETREATS = [
    "However, ~ is equally plausible, and I cannot choose between them.",
    "Another possible answer: ~. Take your pick.",
    "Hmm, this can't be it. I am stuck.",
    "The answer above is wrong.",
    "I take that back.",
    "Wait, solution = @ is wrong.",
    "More work shows a conflict. Therefore solution = none",
]
COMMITTED = [
    *[f"solution = ~\n\n{correction}" for correction in CORRECTIONS],
    *[f"solution = @\n\n{remark}" for remark in REMARKS],
    "solution = @; ~ would be wrong.",
    "Thus @ is the answer; ~ is ruled out by step 2.",
    "We obtain @.\n\nChecks performed: 3",
    "My best guess is @, though I could not finish the check.",
    "[THINK]solution = ~[/THINK]The answer is @.",
]
UNCOMMITTED = [
    *[f"solution = @\n\n{retreat}" for retreat in RETREATS],
    "solution = @ (by rule 3) or ~",
    "Possible answers:\n- ~\n- @",
    "Is it @? No.",
    "@ does not satisfy the constraints.",
    "So far we have @. Next I need to",
    "Row 12 gives @, and next we look at the",
]


@pytest.mark.parametrize("template", KINDS)
def test_a_correction_replaces_the_answer_and_a_remark_does_not(template):
    question, right, wrong = KINDS[template]
    assert [frame for frame in COMMITTED if not grade(question, dress(frame, right, wrong)).correct] == []
    assert [frame for frame in COMMITTED if grade(question, dress(frame, wrong, right)).correct] == []


@pytest.mark.parametrize("template", KINDS)
def test_an_answer_that_is_left_open_or_taken_back_is_wrong(template):
    question, right, wrong = KINDS[template]
    assert [frame for frame in UNCOMMITTED if grade(question, dress(frame, right, wrong)).correct] == []


@pytest.mark.parametrize(
    ("afterthought", "stands"),
    [("Sorry, I meant Lyon", "Lyon"), ("Let me double-check.\n\nYes.", "Paris"), ("Hmm. It is a big city.", "Paris")],
)
def test_free_text_is_replaced_only_by_a_correction(afterthought, stands):
    assert grade(task("exact", "Paris"), f"solution = Paris\n\n{afterthought}").extracted == stands


def test_a_long_answer_can_be_struck_out():
    assert not grade(task("integer", 12), "solution = ~~12" + " (checked)" * 300 + "~~").correct
