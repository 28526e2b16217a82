"""Notices code that goes round the recorder or alters it. Python offers no way to remove an audit hook."""

import os
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from rlm_sandbox.inside import guard, places
from rlm_sandbox.inside.compiler import Compiler
from rlm_sandbox.inside.recorder import Recorder

_WATCHED = frozenset({"compile", "exec", "function.__new__", "import", "object.__setattr__", "os.fork", "os.forkpty"})
# Modules whose job is to run their caller's text.
_RUNNERS = frozenset({"bdb", "cProfile", "codeop", "doctest", "profile", "runpy", "timeit", "trace"})
_RUNTIME_FOLDER = os.path.dirname(os.path.dirname(__file__))

_namespaces: list[tuple[Mapping[str, Any], list[Any]]] = []


def hide_runtime() -> None:
    """Take this package out of `sys.modules`, and note what its modules and classes hold."""
    for name in [name for name in sys.modules if name.partition(".")[0] in ("rlm_sandbox", "RestrictedPython")]:
        module = sys.modules.pop(name)
        if name.startswith(("rlm_sandbox.inside.", "rlm_sandbox.wire")):
            classes = [item for item in vars(module).values() if isinstance(item, type) and item.__module__ == name]
            _namespaces.extend((vars(owner), _contents(vars(owner))) for owner in (module, *classes))


def _contents(namespace: Mapping[str, Any]) -> list[Any]:
    return [value for key, value in namespace.items() if not key.startswith("__")]


class Tripwire:
    def __init__(self, recorder: Recorder, compiler: Compiler, *, guarded: bool, stop_forks: bool) -> None:
        self._recorder = recorder
        self._compiler = compiler
        self._guarded = guarded
        self._stop_forks = stop_forks
        self._scratch = os.getcwd()

    def install(self) -> None:
        watched, notice, getframe = _WATCHED, self._notice, sys._getframe

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in watched and (caller := getframe().f_back):
                notice(event, arguments, caller)

        sys.addaudithook(hook)

    def check_runtime(self) -> None:
        parts = (self, self._recorder, self._recorder.channel, self._compiler)
        shadowed = any(vars(part).keys() & vars(type(part)).keys() for part in parts)
        if shadowed or any(_contents(namespace) != before for namespace, before in _namespaces):
            self._recorder.tampered("the REPL's own code was altered")

    def _notice(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        filename = caller.f_code.co_filename
        direct = places.is_model_file(filename)
        if event == "compile":
            self._compiling(arguments[0], arguments[1], caller, direct)
        elif event.startswith("os.fork"):
            if self._stop_forks and not filename.startswith(_RUNTIME_FOLDER):
                raise PermissionError("the REPL starts no processes")
        elif event == "exec" and self._guarded and caller.f_globals.get("__name__") in ("typing", "annotationlib"):
            guard.check_annotation(arguments[0].co_names)
        elif not direct:
            return
        elif event == "import":
            self._recorder.imported(self._recorder.site(caller), arguments[0], "imported")
        elif event != "object.__setattr__":
            self._running(arguments[0], caller)
        elif arguments[1] == "__code__":
            self._running(arguments[2], caller)
            if arguments[0].__code__.co_filename.startswith(_RUNTIME_FOLDER):
                self._recorder.tampered("the REPL's own code was altered")

    def _compiling(self, source: Any, filename: Any, caller: FrameType, direct: bool) -> None:
        """Text that a library runs for the model gets no counters, but its source is on record."""
        from_scratch = isinstance(filename, str) and filename.startswith(self._scratch)
        if isinstance(source, bytes) and (direct or from_scratch or caller.f_globals.get("__name__") in _RUNNERS):
            self._recorder.executed(self._recorder.site(caller), source.decode("utf-8", "replace"))

    def _running(self, code: Any, caller: FrameType) -> None:
        # Cython builds its tracebacks by evaluating `_getframe()`.
        if not self._compiler.knows(code) and getattr(code, "co_names", ()) != ("_getframe",):
            step, line = self._recorder.site(caller)
            self._recorder.tampered(f"step {step}, line {line} ran code in a way that avoids the recorder")
