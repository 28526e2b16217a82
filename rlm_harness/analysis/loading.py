"""Reads runs, responses files and counts into a study."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rlm_harness.analysis.counts import CountedArm, holds_counts, read_counts
from rlm_harness.analysis.grouping import group
from rlm_harness.analysis.selection import narrowed
from rlm_harness.analysis.study import Progress, Source, Study, StudyArm
from rlm_harness.errors import InputError
from rlm_harness.records import Spend
from rlm_harness.records.scorecard import Check
from rlm_harness.runs.store import Run

Paths = str | Path | Iterable[str | Path]


def load_study(
    paths: Paths,
    *,
    data: Path | None = None,
    counts: Paths = (),
    domains: Sequence[str] = (),
    difficulties: Sequence[str] = (),
) -> Study:
    """Read run folders, LongCoT responses files (graded against `data`) and CSV files of counts.

    `domains` and `difficulties` narrow the study, and settle which question a responses file means by a bare id.
    """
    tables = _distinct(counts)
    arms: list[StudyArm] = []
    for path in _distinct(paths):
        if Run.is_run(path):
            arms += _run_arms(Run.open(path))
        elif path.is_dir():
            raise InputError(f"{path} is not a run; give the folder that `run --out` wrote")
        elif not path.exists():
            raise InputError(f"{path} does not exist; give a run's folder, a responses file or a CSV of counts")
        elif holds_counts(path):
            tables.append(path)
        else:
            arms.append(_imported_arm(path, data, domains, difficulties))
    counted = [arm for path in _distinct(tables) for arm in read_counts(path)]
    if not arms and not counted:
        raise InputError("there is nothing to report on; give a run's folder, a responses file or a CSV of counts")
    names = _unique_names(arms, counted)
    study = Study(
        arms=tuple(replace(arm, name=name) for arm, name in zip(arms, names, strict=False)),
        counted=tuple(replace(arm, name=name) for arm, name in zip(counted, names[len(arms) :], strict=True)),
    )
    return narrowed(study, domains, difficulties)


def _distinct(paths: Paths) -> list[Path]:
    listed = [Path(paths)] if isinstance(paths, str | Path) else map(Path, paths)
    return [same[0] for same in group(listed, Path.resolve).values()]


def _run_arms(run: Run) -> list[StudyArm]:
    manifest = run.manifest
    side_spend = {str(role): Spend.of(calls) for role, calls in group(run.side_calls(), lambda c: c.role).items()}
    names = {arm.name for arm in manifest.arms}
    # An arm may be added to a run between the reading of its manifest and of its results.
    ended = [result for result in run.results() if result.outcome != "unfinished" and result.arm in names]
    ended.sort(key=lambda result: (result.task, result.repeat))
    finishers = Counter((result.task, result.repeat) for result in ended)
    common = {slot for slot, count in finishers.items() if count >= len(names)}
    parts = group(ended, lambda result: (result.arm, (result.task, result.repeat) in common))
    progress = Progress(len(ended), len({task for task, _ in common}), len(common))
    unfinished = progress if len(common) < manifest.data.tasks * manifest.repeats else None
    checks = tuple(run.read("checks", Check))
    source = Source(run.path.resolve().name, manifest, run.episode, run.tasks, side_spend, unfinished, checks=checks)
    return [
        StudyArm(
            name=arm.name,
            model=arm.model,
            sub_model=arm.sub_model,
            policy=arm.policy,
            source=source,
            results=tuple(parts.get((arm.name, True), ())),
            ahead=tuple(parts.get((arm.name, False), ())),
        )
        for arm in manifest.arms
    ]


def _imported_arm(path: Path, data: Path | None, domains: Sequence[str], difficulties: Sequence[str]) -> StudyArm:
    from rlm_harness.runs.responses import import_responses

    imported = import_responses(path, data=data, domains=domains, difficulties=difficulties)
    source = Source(path.name, None, imported.episodes.__getitem__, lambda: imported.tasks, notes=imported.notes)
    return StudyArm(imported.name, imported.model, imported.model, None, source, tuple(imported.results))


def _unique_names(arms: Sequence[StudyArm], counted: Sequence[CountedArm]) -> list[str]:
    """`policy`, or where that collides `policy@model`, then `policy@model#run`, then a number."""
    described = [(arm.name.removesuffix(f"@{arm.model}"), arm.model, arm.source.name) for arm in arms]
    described += [(arm.name, arm.model, arm.source) for arm in counted]
    names = [name for name, _, _ in described]
    for suffixes in (
        [f"@{model}" if model else "" for _, model, _ in described],
        [f"#{source}" for _, _, source in described],
    ):
        uses = Counter(names)
        names = [name + suffix if uses[name] > 1 else name for name, suffix in zip(names, suffixes, strict=True)]
    unique: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in unique or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}-{number}"
        unique.append(candidate)
    return unique
