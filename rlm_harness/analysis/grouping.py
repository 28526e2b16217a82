"""Sorts results into groups."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from rlm_harness.records import Result

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
TaskId = tuple[str, str]

_DIFFICULTIES = ("easy", "medium", "hard")


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def in_order(items: Iterable[Item], label: Callable[[Item], str]) -> dict[str, list[Item]]:
    """Groups in alphabetical order, except that difficulties run from easy to hard."""
    groups = group(items, label)
    names = [name for name in _DIFFICULTIES if name in groups] + sorted(groups.keys() - _DIFFICULTIES)
    return {name: groups[name] for name in names}


def task_id(result: Result) -> TaskId:
    """One key may name different questions in two revisions of the data, so the hash is part of a task's identity."""
    return result.task, result.task_hash


def template_name(result: Result) -> str:
    """Domains may share a template, such as `exact`."""
    return f"{result.domain}/{result.template}"


def by_task(results: Iterable[Result]) -> dict[TaskId, list[Result]]:
    return group(results, task_id)
