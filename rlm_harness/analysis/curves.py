"""Accuracy against tokens, prompt length and horizon."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from rlm_harness.analysis import spending
from rlm_harness.analysis.grouping import Item, group, in_order, task_id
from rlm_harness.analysis.regression import Observation, Regression, fit_logistic
from rlm_harness.analysis.scores import Rate, rate
from rlm_harness.analysis.study import StudyArm
from rlm_harness.records import Result

Measure = Literal["reasoning", "completion"]


@dataclass(frozen=True)
class Bin:
    """The episodes whose value lies from `low` to `high`, both included."""

    low: int
    high: int
    rate: Rate


@dataclass(frozen=True)
class Curves:
    arm: str
    measure: Measure | None
    """Which tokens: completion tokens stand in where the model reports no reasoning tokens."""
    unmeasured: int
    """Episodes left out of `by_tokens` and `regression`: errors, and those with an unknown count."""
    by_tokens: tuple[Bin, ...]
    by_prompt_chars: tuple[Bin, ...]
    by_horizon: Mapping[int, Rate]
    by_domain_and_horizon: Mapping[str, Mapping[int, Rate]]
    regression: Regression
    """Of success on tokens. Its odds ratio is for a doubling."""


def curves(arm: StudyArm) -> Curves:
    """Of the arm's questions. Conversations have curves of their own."""
    results = [result for result in arm.results if not result.rubric]
    measure, measured = measured_tokens(results)
    stepped = [result for result in results if result.horizon is not None]
    return Curves(
        arm=arm.name,
        measure=measure,
        unmeasured=len(results) - len(measured),
        by_tokens=_bins(measured),
        by_prompt_chars=_bins([(result.prompt_chars, result) for result in results if result.prompt_chars]),
        by_horizon=_by_horizon(stepped),
        by_domain_and_horizon={name: _by_horizon(part) for name, part in in_order(stepped, lambda r: r.domain).items()},
        regression=_regression(measured),
    )


def deciles(valued: Iterable[tuple[int, Item]]) -> list[tuple[int, int, list[Item]]]:
    """Up to ten groups of like size, each with its least and greatest value. Equal values are never parted."""
    ordered = sorted(valued, key=lambda entry: entry[0])
    values = [value for value, _ in ordered]

    def decile(entry: tuple[int, Item]) -> int:
        middle = (bisect.bisect_left(values, entry[0]) + bisect.bisect_right(values, entry[0])) / 2
        return int(10 * middle / len(values))

    return [(part[0][0], part[-1][0], [item for _, item in part]) for part in group(ordered, decile).values()]


def _bins(valued: Sequence[tuple[int, Result]]) -> tuple[Bin, ...]:
    return tuple(Bin(low, high, rate(results)) for low, high, results in deciles(valued))


def _by_horizon(results: Sequence[Result]) -> dict[int, Rate]:
    groups = group(results, lambda result: result.horizon or 0)
    return {horizon: rate(groups[horizon]) for horizon in sorted(groups)}


def measured_tokens(results: Sequence[Result]) -> tuple[Measure | None, list[tuple[int, Result]]]:
    ended = [result for result in results if result.outcome != "error"]
    reasoning = [(count, result) for result in ended if (count := spending.reasoning_tokens(result)) is not None]
    completion = [(count, result) for result in ended if (count := spending.completion_tokens(result)) is not None]
    # Where only the sub-model reports no reasoning tokens, the known ones are just the episodes with no sub-call.
    if any(count for count, _ in reasoning) and len(reasoning) >= 0.9 * len(completion):
        return "reasoning", reasoning
    return ("completion", completion) if any(count for count, _ in completion) else (None, [])


def _regression(measured: Sequence[tuple[int, Result]]) -> Regression:
    if not measured:
        return Regression(0, problem="token counts are unknown")
    return fit_logistic(
        [
            Observation(
                success=result.grade.correct,
                predictor=math.log2(1 + count),
                controls={"prompt length": math.log2(1 + result.prompt_chars), "steps": result.steps},
                strata={"domain": result.domain},
                cluster=task_id(result),
            )
            for count, result in measured
        ]
    )
