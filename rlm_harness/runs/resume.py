"""Joins a plan with what a run's folder already holds."""

import dataclasses
from collections import Counter
from collections.abc import Container, Iterator
from pathlib import Path

from pydantic import BaseModel

from rlm_harness.errors import InputError
from rlm_harness.records import Arm, Manifest, Task
from rlm_harness.records.case import Case
from rlm_harness.runs.plan import Plan, allowance_flag, data_hash
from rlm_harness.runs.store import Run
from rlm_policies import builtin_names

Change = tuple[str, object, object]
"""A setting as the user would name it, its stored value and its new one."""

_LIMIT_FLAGS = ("max_steps", "max_subcalls", "max_output_chars", "max_depth", "cell_timeout")


def check_folder(out: Path) -> None:
    """Refuse a folder whose files a new run could overwrite."""
    try:
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is a file: give --out a new folder, or an earlier run to resume")
        names = {path.name for path in out.iterdir() if not path.name.startswith(".")} if out.exists() else set()
    except OSError as error:
        raise InputError(f"cannot read {out}: {error.strerror}; give --out a folder that you can write") from error
    if not names or Run.is_run(out):
        return
    # A run that was killed while it was being made has its lock and no episode yet.
    if "lock" not in names or not names <= {"lock", "episodes", "tasks.jsonl"} or any(out.glob("episodes/*")):
        raise InputError(f"{out} holds files and no run: give --out an empty folder, or an earlier run to resume")


def joined(run: Run, plan: Plan) -> Plan:
    """The whole run once the plan's arms, tasks and repeats are added. A change that would mix results is refused."""
    old, new = run.manifest, plan.manifest
    if changes := list(dict.fromkeys(_describe(*change) for change in _changes(old, new))):
        raise InputError(
            f"{run.path} was started with other settings ({'; '.join(changes)}): repeat those, or use a new --out"
        )
    tasks = run.tasks()
    # A case's key holds its task type, so a new type would otherwise bring the case in a second time.
    cases = {(task.question_id, task.prompt): task for task in tasks.values() if task.case}
    for task in plan.tasks:
        _check_same(run, tasks.setdefault(task.key, cases.get((task.question_id, task.prompt), task)), task)
    names = {arm.name for arm in old.arms}
    manifest = old.model_copy(
        update={
            "arms": (*old.arms, *(arm for arm in new.arms if arm.name not in names)),
            "data": _joined_data(old, new).model_copy(update={"tasks": len(tasks), "hash": data_hash(tasks.values())}),
            "repeats": max(old.repeats, new.repeats),
            "base_url": new.base_url,
            "panel": old.panel.model_copy(update={"judges": new.panel.judges})
            if old.panel and new.panel
            else old.panel or new.panel,
            "isolation": max(old.isolation, new.isolation, key=("", "confined", "unconfined").index),
            "versions": {name: _both(old.versions.get(name), version) for name, version in new.versions.items()},
        }
    )
    return dataclasses.replace(plan, manifest=manifest, tasks=tuple(tasks.values()))


def drift(old: Manifest, new: Manifest) -> list[str]:
    """What differs from the run's start and is allowed to."""
    notes = [
        f"{name} was {was} and is now {version}"
        for name, version in new.versions.items()
        if (was := old.versions.get(name)) and version not in was.split(", ")
    ]
    if old.base_url != new.base_url:
        notes.append(f"--base-url was {old.base_url or 'not set'} and is now {new.base_url or 'not set'}")
    if old.panel and new.panel and old.panel.judges != new.panel.judges:
        notes.append(f"--judges was {','.join(old.panel.judges)}; the new panel marks the conversations afresh")
    return notes


def left_behind(whole: Plan, asked: Plan, finished: Container[str]) -> list[str]:
    """A warning if the run will still lack episodes after this command, which narrows its report."""
    now = {job.id for job in asked.jobs()}
    lacking = Counter(job.arm.name for job in whole.jobs() if job.id not in now and job.id not in finished)
    if not lacking:
        return []
    counts = ", ".join(f"{count} of {arm}" for arm, count in lacking.items())
    return [
        f"this command leaves out episodes that the run lacks ({counts}), and the report covers only tasks that every "
        "arm finished: name every policy, task and repeat to complete it, or choose arms with `report --arm`"
    ]


def _changes(old: Manifest, new: Manifest) -> Iterator[Change]:
    for name in ("seed", "extract_model", "scripted"):
        if getattr(old, name) != getattr(new, name):
            yield _flag(name), getattr(old, name), getattr(new, name)
    for name, was, now in _differing(old.sampling, new.sampling):
        yield "--param" if name == "extra" else _flag(name), was, now
    for name, was, now in _differing(old.episode_allowance, new.episode_allowance):
        yield allowance_flag("--max-episode-", name), was, now
    stored = {arm.name: arm for arm in old.arms}
    for arm in new.arms:
        if arm.name in stored:
            yield from _arm_changes(stored[arm.name], arm)
            continue
        # An added arm is compared with the others, so it needs their models.
        if arm.model != old.arms[0].model:
            yield "--model", old.arms[0].model, arm.model
        elif arm.policy.repl and (peer := next((each for each in old.arms if each.policy.repl), None)):
            yield from _model_changes(peer, arm)
            # A user's own policy may differ in its limits on purpose; the report then says so.
            if {peer.name, arm.name} <= set(builtin_names()):
                yield from _limit_changes(peer, arm)


def _model_changes(old: Arm, new: Arm) -> Iterator[Change]:
    if old.model != new.model:
        yield "--model", old.model, new.model
    elif old.sub_model != new.sub_model:
        yield "--sub-model", old.sub_model, new.sub_model


def _arm_changes(old: Arm, new: Arm) -> Iterator[Change]:
    yield from _model_changes(old, new)
    if not (old.policy.repl or new.policy.repl):
        return
    yield from _limit_changes(old, new)
    for name, _, _ in _differing(old.policy, new.policy):
        if name not in ("limits", "description"):
            yield f"`{name}` in policy {new.name}", ..., ...


def _limit_changes(old: Arm, new: Arm) -> Iterator[Change]:
    for name, was, now in _differing(old.policy.limits, new.policy.limits):
        yield _flag(name) if name in _LIMIT_FLAGS else f"the limit {name}", was, now


def _differing(old: BaseModel, new: BaseModel) -> Iterator[Change]:
    return ((name, was, getattr(new, name)) for name, was in old if was != getattr(new, name))


def _describe(name: str, was: object, now: object) -> str:
    if was is ...:
        return f"{name} differs"
    return f"{name} was {'not set' if was is None else was}, now {'not set' if now is None else now}"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_same(run: Run, stored: Task, task: Task) -> None:
    if stored.case and task.case and (stored.hash, stored.key) != (task.hash, task.key):
        raise InputError(
            f"{_case_change(stored.case, task.case)} of case {task.key} differs from the one in {run.path}: "
            "restore it, or use a new --out"
        )
    if stored.hash != task.hash:
        raise InputError(
            f"task {task.key} differs from the one in {run.path}: give the same --tasks and --data, or use a new --out"
        )


def _case_change(old: Case, new: Case) -> str:
    for number, (was, now) in enumerate(zip(old.turns, new.turns, strict=False), 1):
        if changed := [each.name for each in now.attachments if each not in was.attachments]:
            return f"the attachment {changed[0]!r}"
        if was != now:
            return f"turn {number}"
    if len(old.turns) != len(new.turns):
        return "the number of turns"
    return "the rubric" if old.rubric != new.rubric else "the task type or modality"


def _joined_data(old: Manifest, new: Manifest) -> BaseModel:
    if new.data.name in old.data.name.split(", "):
        if old.data.name != new.data.name:
            return old.data
        missing = tuple(name for name in old.data.missing if name in new.data.missing)
        return old.data.model_copy(
            update={"available": max(old.data.available, new.data.available), "missing": missing}
        )
    return old.data.model_copy(
        update={
            "name": _both(old.data.name, new.data.name),
            "available": old.data.available + new.data.available,
            "missing": (*old.data.missing, *new.data.missing),
        }
    )


def _both(old: str | None, new: str) -> str:
    return ", ".join(dict.fromkeys([*(old.split(", ") if old else ()), new]))
