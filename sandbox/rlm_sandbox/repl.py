"""The REPL, as the host uses it."""

import contextlib
import keyword
import os
import signal
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

from rlm_sandbox import wire
from rlm_sandbox.errors import SandboxError, Unconfined
from rlm_sandbox.evidence import Ledger
from rlm_sandbox.isolation import survey
from rlm_sandbox.launcher import fork_server
from rlm_sandbox.scratch import Scratch, remove
from rlm_sandbox.settings import Cell, Config
from rlm_sandbox.toolbox import Tool, Toolbox
from rlm_sandbox.watch import Watch
from rlm_sandbox.worker import Process, Worker

_DEFAULT = Config()
_NOTHING: Mapping[str, Any] = MappingProxyType({})


def warm_up(config: Config = _DEFAULT) -> None:
    """Start the fork server in the background. Every configuration shares it; errors wait for `Repl.start`."""
    with contextlib.suppress(SandboxError):
        fork_server()


class _Resources:
    """Apart from `Repl`, so that one that is dropped unclosed still frees them."""

    def __init__(self) -> None:
        self.worker: Worker | None = None
        self.scratch: Scratch | None = None
        self._owner = os.getpid()

    def release(self) -> None:
        if os.getpid() != self._owner:
            return
        if self.worker:
            self.worker.close()
        if self.scratch:
            remove(self.scratch.path)


class Repl:
    """One persistent, confined Python. Any number may run at once, from any threads; each runs one cell at a time."""

    def __init__(self, config: Config = _DEFAULT) -> None:
        self.config = config
        self._held = _Resources()
        self._release = weakref.finalize(self, self._held.release)
        # At exit a daemon thread may still be in `run`. The fork server cleans up then.
        self._release.atexit = False
        self._ledger = Ledger()
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Raises `Unconfined` where the kernel cannot confine, unless the configuration allows that."""
        try:
            with self._lock:
                self._start()
        finally:
            self._release_if_closed()

    def run(
        self,
        code: str,
        *,
        step: int,
        variables: Mapping[str, Any] = _NOTHING,
        tools: Mapping[str, Tool] = _NOTHING,
        submit_fields: Sequence[str] = ("response",),
    ) -> Cell:
        """Run a cell with `variables`, `tools` and `SUBMIT` bound afresh. Returns once its tool calls all have."""
        fields = list(submit_fields)
        _check_names([*variables, *tools, "SUBMIT"])
        command = wire.to_repl((wire.COMMAND, code, step, dict(variables), list(tools), fields))
        try:
            with self._lock:
                cell, failure = self._run(command, tools, fields)
        finally:
            self._release_if_closed()
        if failure:
            raise failure
        return cell

    def close(self) -> None:
        """End the REPL and remove its folder. A `run` in another thread raises `SandboxError`."""
        self._closed = True
        if worker := self._held.worker:
            worker.kill()
        self._release_if_closed()

    def _release_if_closed(self) -> None:
        # Whoever holds the lock is using the descriptors, and comes here next.
        if self._closed and self._lock.acquire(blocking=False):
            try:
                self._release()
            finally:
                self._lock.release()

    def _check_open(self) -> None:
        if self._closed:
            raise SandboxError("the REPL is closed")

    def _start(self) -> tuple[Worker, Scratch]:
        self._check_open()
        held = self._held
        if held.worker and held.scratch:
            return held.worker, held.scratch
        try:
            isolation, layers = survey()
            if not (isolation.confined or self.config.allow_unconfined):
                raise Unconfined(isolation.reason)
            if held.scratch:
                remove(held.scratch.path)
            held.scratch = Scratch(tempfile.mkdtemp(dir=fork_server().folder), int(self.config.disk_mb))
            held.worker = Worker(self.config, layers, held.scratch.path)
        except OSError as error:
            raise SandboxError(f"the sandbox could not start: {error}") from error
        self._check_open()
        return held.worker, held.scratch

    def _run(self, command: bytes, tools: Mapping[str, Tool], fields: list[str]) -> tuple[Cell, BaseException | None]:
        worker, scratch = self._start()
        ledger, toolbox = Ledger(self._ledger), Toolbox(tools, worker.process)
        watch = Watch(self.config, worker, scratch, ledger, toolbox, fields)
        try:
            cell = watch.run(command)
            self._check_open()
            if cell.status == "killed":
                self._roll_back(worker, scratch, watch.snapshot)
            else:
                self._ledger, worker.has_state = ledger, True
                scratch.keep()
            # A call in flight is paid for, so its record must land under this cell.
            while not toolbox.wait(0.1):
                self._check_open()
        except BaseException as error:
            self._closed = True
            if isinstance(error, OSError):
                raise SandboxError(f"the sandbox failed: {error}") from error
            raise
        finally:
            toolbox.close()
            if watch.snapshot and watch.snapshot is not worker.process:
                if worker.owns(watch.snapshot.pid):
                    watch.snapshot.signal(signal.SIGKILL)
                watch.snapshot.close()
        return cell, toolbox.failure

    def _roll_back(self, worker: Worker, scratch: Scratch, snapshot: Process | None) -> None:
        if snapshot is None:
            # A first cell needs no snapshot: the state before it is a new REPL.
            self._held.worker = None
            worker.close()
            return
        if not worker.owns(snapshot.pid):
            raise SandboxError("the REPL's process died outside a cell, and its variables are lost")
        worker.process.close()
        worker.process = snapshot
        snapshot.signal(signal.SIGSTOP)
        scratch.roll_back()


def _check_names(names: list[str]) -> None:
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name) or name == "__builtins__":
            raise ValueError(f"{name!r} cannot name a variable or a tool in the REPL")
        if names.count(name) > 1:
            raise ValueError(f"{name!r} names two things in the REPL; rename the variable or the tool")
