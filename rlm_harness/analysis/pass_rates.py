"""How many components, and how many cases, passed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rlm_harness.analysis.grouping import group, task_id
from rlm_harness.analysis.stats import Interval, accuracy_interval
from rlm_harness.analysis.study import Study
from rlm_harness.errors import InputError
from rlm_harness.records import Result
from rlm_harness.records.scorecard import CASE_THRESHOLD, Scorecard


class Played(NamedTuple):
    """An episode on a case."""

    result: Result
    card: Scorecard
    passes: bool | None


@dataclass(frozen=True)
class Tally:
    passed: int
    failed: int
    """Those with no answer to judge included."""
    unscored: int
    rate: float | None
    """Of those that passed or failed."""
    interval: Interval | None

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.unscored

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The rate if all that is unscored fails, and if it all passes."""
        return (self.passed / self.total, (self.passed + self.unscored) / self.total) if self.total else None


@dataclass(frozen=True)
class PassRates:
    components: Tally
    cases: Tally
    unanswered: int
    """Components that failed for want of an answer."""


def played(results: Iterable[Result]) -> list[Played]:
    return [Played(r, r.rubric, r.grade.correct if r.grade.decided else None) for r in results if r.rubric]


def pass_rates(episodes: Sequence[Played]) -> PassRates:
    marks = [
        (task_id(each.result), None if mark.state == "unscored" else mark.state == "pass")
        for each in episodes
        for mark in each.card.marks
    ]
    waiting = _awaits_judges(each.card for each in episodes)
    overridden = any(each.result.grade.stage == "override" for each in episodes)
    return PassRates(
        components=_tally(marks, waiting),
        cases=_tally([(task_id(each.result), each.passes) for each in episodes], waiting and not overridden),
        unanswered=sum(mark.state == "unanswered" for each in episodes for mark in each.card.marks),
    )


def at_threshold(study: Study, threshold: float) -> Study:
    """The study with each case's grade made from its marks. A person's override stands."""
    if not 0 < threshold <= 1:
        raise InputError(f"--case-threshold cannot be {threshold:g}; give a share above 0 and up to 1, such as 0.9")

    arms = (
        replace(arm, results=with_case_grades(arm.results, threshold), ahead=with_case_grades(arm.ahead, threshold))
        for arm in study.arms
    )
    return replace(study, arms=tuple(arms))


def with_case_grades(results: Sequence[Result], threshold: float = CASE_THRESHOLD) -> tuple[Result, ...]:
    """For results that are counted together."""
    waiting = _awaits_judges(result.rubric for result in results if result.rubric)
    return tuple(_graded(result, threshold, waiting) for result in results)


def _graded(result: Result, threshold: float, waiting: bool) -> Result:
    if result.rubric is None or result.grade.stage == "override":
        return result
    grade = result.rubric.grade(threshold)
    return result.model_copy(update={"grade": grade.model_copy(update={"stage": "unscored"}) if waiting else grade})


def _awaits_judges(cards: Iterable[Scorecard]) -> bool:
    """Before any judging only unanswered turns have a mark, and a rate made of them alone would be 0%."""
    states = {mark.state for card in cards for mark in card.marks}
    return "unscored" in states and states.isdisjoint({"pass", "fail"})


def _tally(outcomes: Sequence[tuple[object, bool | None]], waiting: bool) -> Tally:
    """The interval takes the case as its unit, since one case's components fail together."""
    scored = group(((task, passed) for task, passed in outcomes if passed is not None), lambda each: each[0])
    tasks = [(sum(passed for _, passed in own), len(own)) for own in scored.values()]
    passed, count = sum(right for right, _ in tasks), sum(size for _, size in tasks)
    known = count and not waiting
    return Tally(
        passed=passed,
        failed=count - passed,
        unscored=len(outcomes) - count,
        rate=passed / count if known else None,
        interval=accuracy_interval(tasks) if known else None,
    )
