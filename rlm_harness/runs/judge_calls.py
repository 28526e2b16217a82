"""Where a judge's calls are kept: in the run, or else in the user's cache."""

import hashlib
import os
from collections import defaultdict

import platformdirs

from rlm_harness.audit.judge import Judge, Ledger
from rlm_harness.records import Call
from rlm_harness.runs.files import append_line, read_lines
from rlm_harness.runs.store import Run, make_folder


def ledger_for(judge: Judge, run: Run | None) -> Ledger:
    """Pass `run` only if it can be written."""
    return _InRun(run) if run else _InCache(judge)


class _InRun:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._calls: dict[str, list[Call]] = defaultdict(list)
        for call in run.side_calls():
            self._calls[call.prompt].append(call)

    def calls(self, request: str) -> list[Call]:
        return self._calls[request]

    def add(self, request: str, call: Call) -> None:
        self._run.add_call(call)
        self._calls[request].append(call)


class _InCache:
    def __init__(self, judge: Judge) -> None:
        self._folder = platformdirs.user_cache_path("rlm-harness") / "judge"
        self._server = judge.gateway.connection.base_url or ""
        make_folder(self._folder)

    def calls(self, request: str) -> list[Call]:
        return list(read_lines(self._folder / self._name(request), Call))

    def add(self, request: str, call: Call) -> None:
        append_line(self._folder / self._name(request), call)

    def _name(self, request: str) -> str:
        return hashlib.sha256(os.fsencode(self._server) + request.encode()).hexdigest()[:32] + ".jsonl"
