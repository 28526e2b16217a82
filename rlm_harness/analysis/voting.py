"""What repeats allow: pass@k, and a majority vote over the answers."""

import itertools
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

from rlm_harness.analysis.grouping import group
from rlm_harness.analysis.study import StudyArm
from rlm_harness.records import Result

_MOST_SUBSETS = 300
_ABSTAINS = -1

Ballot = tuple[int, bool]
"""Which answer an episode gave, by number, and whether it was graded correct."""


@dataclass(frozen=True)
class Repeats:
    """Over the tasks that have all `repeats` episodes."""

    arm: str
    repeats: int
    tasks: int
    pass_at: Mapping[int, float]
    majority: float | None
    """`None` where the grades hold no answers to vote on."""
    ties: int


def summarise_repeats(arm: StudyArm) -> list[Repeats]:
    """At the most repeats that a task has. Where only some have further ones, also at the number before those."""
    counts = [len(repeats) for repeats in arm.repeats.values()]
    usual = max([min(counts, default=0), *map(len, arm.tasks.values())])
    return [_repeats(arm, most) for most in sorted({usual, max(counts, default=0)}) if most > 1]


def _repeats(arm: StudyArm, most: int) -> Repeats:
    tasks = [repeats[:most] for repeats in arm.repeats.values() if len(repeats) >= most]
    wrong = [sum(not result.grade.correct for result in repeats) for repeats in tasks]
    return Repeats(
        arm=arm.name,
        repeats=most,
        tasks=len(tasks),
        pass_at={k: fmean(1 - math.comb(w, k) / math.comb(most, k) for w in wrong) for k in range(1, most + 1)},
        majority=fmean(vote(repeats, most) for repeats in tasks) if can_vote(arm) else None,
        ties=sum(len(_winners(_ballots(repeats))) > 1 for repeats in tasks),
    )


def can_vote(arm: StudyArm) -> bool:
    return any(result.grade.extracted for result in (*arm.results, *arm.ahead))


def vote(repeats: Sequence[Result], voters: int) -> float:
    """The chance that the commonest answer of `voters` of these episodes is correct, with ties drawn by lot."""
    return _vote(_ballots(repeats), voters)


def _ballots(repeats: Sequence[Result]) -> tuple[Ballot, ...]:
    # Answers are matched by their text. Joining all the correct spellings would let the gold steer the vote.
    numbers: dict[tuple[str, bool], int] = {}
    ballots = []
    for result in repeats:
        answer = "" if result.outcome == "error" else " ".join((result.grade.extracted or "").split())
        # A grade keeps only the start of a very long answer, so one text can stand for a right and a wrong one.
        number = numbers.setdefault((answer, result.grade.correct), len(numbers)) if answer else _ABSTAINS
        ballots.append((number, result.grade.correct))
    return tuple(sorted(ballots))


@lru_cache(maxsize=4096)
def _vote(ballots: tuple[Ballot, ...], voters: int) -> float:
    if math.comb(len(ballots), voters) <= _MOST_SUBSETS:
        return fmean(map(_credit, itertools.combinations(ballots, voters)))
    # Seeded by the ballots, so that the errors of sampling differ between tasks and average out.
    draw = random.Random(repr(ballots))
    return fmean(_credit(draw.sample(ballots, voters)) for _ in range(_MOST_SUBSETS))


def _winners(ballots: Sequence[Ballot]) -> list[list[Ballot]]:
    camps = group((ballot for ballot in ballots if ballot[0] != _ABSTAINS), lambda ballot: ballot[0]).values()
    largest = max(map(len, camps), default=0)
    return [camp for camp in camps if len(camp) == largest]


def _credit(ballots: Sequence[Ballot]) -> float:
    grades = [correct for camp in _winners(ballots) for _, correct in camp]
    return sum(grades) / len(grades) if grades else 0.0
