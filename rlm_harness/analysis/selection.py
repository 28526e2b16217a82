"""Narrows a study to some of its tasks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from rlm_harness.analysis.study import Study
from rlm_harness.errors import InputError
from rlm_harness.records import Result


def keeping(study: Study, wanted: Callable[[Result], bool]) -> Study:
    arms = (
        replace(arm, results=tuple(filter(wanted, arm.results)), ahead=tuple(filter(wanted, arm.ahead)))
        for arm in study.arms
    )
    return replace(study, arms=tuple(arms))


def narrowed(study: Study, domains: Sequence[str], difficulties: Sequence[str]) -> Study:
    """An empty list of names keeps all."""
    if not domains and not difficulties:
        return study
    if difficulties and study.counted:
        raise InputError("counts have no difficulties; leave out --difficulty or the file of counts")
    results = [result for arm in study.arms for result in (*arm.results, *arm.ahead)]
    counted_domains = {domain for arm in study.counted for domain in arm.domains}
    areas = _chosen("domain", domains, {result.domain for result in results} | counted_domains)
    levels = _chosen("difficulty", difficulties, {result.difficulty for result in results})
    counted = (
        replace(arm, domains={name: count for name, count in arm.domains.items() if name in areas})
        for arm in study.counted
    )
    return replace(
        keeping(study, lambda result: result.domain in areas and result.difficulty in levels),
        counted=tuple(arm for arm in counted if arm.domains),
        selection=(*domains, *difficulties),
    )


def _chosen(kind: str, asked: Iterable[str], present: set[str]) -> set[str]:
    wanted = {name.casefold() for name in asked}
    if unknown := sorted(wanted - {name.casefold() for name in present}):
        raise InputError(f"no result has the {kind} {unknown[0]!r}; choose from: {', '.join(sorted(present))}")
    return {name for name in present if not wanted or name.casefold() in wanted}
