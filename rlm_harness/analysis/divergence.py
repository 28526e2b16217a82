"""Whether an arm's gain differs between domains."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from rlm_harness.analysis.comparison import pair_up
from rlm_harness.analysis.counts import CountedArm
from rlm_harness.analysis.grouping import in_order
from rlm_harness.analysis.scores import Score, score
from rlm_harness.analysis.stats import ALPHA, Estimate, bounded_mean, holm, proportion, two_sample_p
from rlm_harness.analysis.study import StudyArm
from rlm_harness.records import Result

FEWEST_TASKS = 5
_EDGE = 0.05


@dataclass(frozen=True)
class TemplateEffect:
    tasks: int
    effect: float


@dataclass(frozen=True)
class DomainEffect:
    tasks: int
    estimate: Estimate
    accuracy: float
    baseline_accuracy: float | None
    score: Score | None = None
    """For the offloading rate and sub-call use. Counts have none."""
    templates: Mapping[str, TemplateEffect] = field(default_factory=dict)

    @property
    def effect(self) -> float:
        """The gain over the baseline, or the accuracy where there is none."""
        return self.estimate.mean

    @property
    def edge(self) -> Literal["floor", "ceiling"] | None:
        """At either, the scale itself limits the effect."""
        if max(self.accuracy, self.baseline_accuracy or 0) >= 1 - _EDGE:
            return "ceiling"
        return "floor" if self.accuracy <= _EDGE else None


@dataclass(frozen=True)
class Contrast:
    """Two domains. The p-values are `None` where either has too few tasks."""

    high: str
    low: str
    difference: float
    p: float | None
    p_adjusted: float | None

    @property
    def flagged(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted < ALPHA

    @property
    def status(self) -> Literal["flagged", "not flagged", "not enough data"]:
        return "not enough data" if self.p is None else "flagged" if self.flagged else "not flagged"


@dataclass(frozen=True)
class Divergence:
    arm: str
    baseline: str | None
    domains: Mapping[str, DomainEffect]
    contrasts: tuple[Contrast, ...]
    """Every pair of domains: the flagged ones first, then by size."""

    @property
    def measure(self) -> Literal["gain", "accuracy"]:
        return "accuracy" if self.baseline is None else "gain"


@dataclass(frozen=True)
class _TaskEffect:
    results: Sequence[Result]
    accuracy: float
    baseline_accuracy: float


def divergence(arm: StudyArm, baseline: StudyArm | None) -> Divergence:
    if baseline is None:
        tasks = [_TaskEffect(ours, fmean(r.grade.correct for r in ours), 0.0) for ours in arm.tasks.values()]
    else:
        tasks = [_TaskEffect(pair.ours, pair.accuracy, pair.baseline_accuracy) for pair in pair_up(arm, baseline)]
    domains = {
        name: _domain_effect(arm, part, paired=baseline is not None)
        for name, part in in_order(tasks, lambda task: task.results[0].domain).items()
    }
    return Divergence(arm.name, baseline.name if baseline else None, domains, contrasts(domains))


def _domain_effect(arm: StudyArm, tasks: Sequence[_TaskEffect], *, paired: bool) -> DomainEffect:
    return DomainEffect(
        tasks=len(tasks),
        estimate=bounded_mean([task.accuracy - task.baseline_accuracy for task in tasks], -1 if paired else 0),
        accuracy=fmean(task.accuracy for task in tasks),
        baseline_accuracy=fmean(task.baseline_accuracy for task in tasks) if paired else None,
        score=score(arm, [result for task in tasks for result in task.results]),
        templates={
            name: TemplateEffect(len(part), fmean(task.accuracy - task.baseline_accuracy for task in part))
            for name, part in in_order(tasks, lambda task: task.results[0].template).items()
        },
    )


def counted_divergence(arm: CountedArm, baseline: CountedArm | None) -> Divergence:
    """Counts cannot be paired, so the two arms are taken as independent samples."""
    domains = {}
    for name, count in arm.domains.items():
        estimate = proportion(count.correct, count.n)
        if baseline is None:
            domains[name] = DomainEffect(count.n, estimate, count.accuracy, None)
        elif base := baseline.domains.get(name):
            estimate -= proportion(base.correct, base.n)
            domains[name] = DomainEffect(min(count.n, base.n), estimate, count.accuracy, base.accuracy)
    return Divergence(arm.name, baseline.name if baseline else None, domains, contrasts(domains))


def contrasts(domains: Mapping[str, DomainEffect]) -> tuple[Contrast, ...]:
    pairs = list(itertools.combinations(sorted(domains, key=lambda name: -domains[name].effect), 2))
    p_values = {
        (high, low): two_sample_p(
            domains[high].estimate, domains[low].estimate, gains=domains[high].baseline_accuracy is not None
        )
        for high, low in pairs
        if min(domains[high].tasks, domains[low].tasks) >= FEWEST_TASKS
    }
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    found = [
        Contrast(*pair, domains[pair[0]].effect - domains[pair[1]].effect, p_values.get(pair), corrected.get(pair))
        for pair in pairs
    ]
    return tuple(sorted(found, key=lambda contrast: (not contrast.flagged, -contrast.difference)))
