"""Keeps what is written away from what was read."""

import os
from collections.abc import Iterable
from pathlib import Path

from rlm_harness.errors import InputError
from rlm_harness.runs.store import Run

_RUN_NAMES = ("manifest.json", "ledger.json", "lock", "episodes")


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that is an input, or that a run has or may come to have for a file of its own."""
    # A link may be replaced or written through, so both of its ends count.
    for target in (Path(os.path.realpath(path)), Path(os.path.realpath(path.parent)) / path.name):
        for part in (target, *target.parents):
            if _is_a_runs(part):
                raise InputError(f"cannot write {path}: {part.name} belongs to the run there; give another name")
    if os.path.exists(path) and any(os.path.exists(each) and path.samefile(each) for each in inputs):
        raise InputError(f"cannot write {path}: it is one of the inputs; give another name")


def check_export(path: Path, opening: str, inputs: Iterable[Path] = ()) -> None:
    """Only an earlier export, which starts with `opening`, is replaced: a run does not say which files it came from."""
    check_output(path, inputs)
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is not a plain file; give --out another name, or leave it out")
    if os.path.exists(path) and _start(path, len(opening.encode())) not in (b"", opening.encode()):
        raise InputError(f"{path} exists and is not an earlier export; give --out another name, or delete it")


def _is_a_runs(path: Path) -> bool:
    name = path.name.casefold()
    return (name in _RUN_NAMES or name.endswith(".jsonl")) and Run.is_run(path.parent)


def _start(path: Path, size: int) -> bytes | None:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    except OSError:
        pass
    return None
