"""Filters tasks and samples them."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

from rlm_harness.errors import InputError
from rlm_harness.records import Task, TaskSet


def select(
    tasks: TaskSet | Iterable[Task],
    *,
    domains: Sequence[str] = (),
    templates: Sequence[str] = (),
    limit: int | None = None,
    seed: int = 0,
) -> list[Task]:
    """The first `limit` tasks of a seeded order that takes one from each domain in turn.

    The order depends on the seed and the tasks' keys alone, so a larger limit extends a smaller one.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit is {limit}; give 1 or more, or drop it to take every task.")
    pool = list(tasks.tasks if isinstance(tasks, TaskSet) else tasks)
    pool = _keep(pool, "domain", domains, "these tasks")
    pool = _keep(pool, "template", templates, "the chosen domains" if domains else "these tasks")

    def rank(name: str) -> bytes:
        return hashlib.sha256(f"{seed}/{name}".encode()).digest()

    queues: dict[str, list[Task]] = {domain: [] for domain in sorted({task.domain for task in pool}, key=rank)}
    for task in sorted(pool, key=lambda task: rank(task.key)):
        queues[task.domain].append(task)
    return [task for turn in itertools.zip_longest(*queues.values()) for task in turn if task is not None][:limit]


def _keep(pool: list[Task], field: str, names: Sequence[str], where: str) -> list[Task]:
    wanted = {name.strip().casefold(): name for name in ([names] if isinstance(names, str) else names) if name.strip()}
    if not wanted:
        return pool
    valid = {getattr(task, field).casefold(): getattr(task, field) for task in pool}
    for folded, name in wanted.items():
        if folded not in valid:
            choices = ", ".join(valid[key] for key in sorted(valid))
            raise InputError(f"No {field} is named {name!r} in {where}; choose from {choices}.")
    return [task for task in pool if getattr(task, field).casefold() in wanted]
