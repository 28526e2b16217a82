"""Errors as the model sees them: its own lines, and no path of the host."""

import linecache
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

from rlm_sandbox.inside import places

_MAX_CHARS = 10_000
_folders: list[str] = []


class EndOfCell(BaseException):
    """Unwinds a cell that has submitted or been stopped."""

    __module__ = "builtins"  # so that a traceback names no module of the harness


def install(folders: Iterable[str]) -> None:
    """Also for the tracebacks that a cell prints by itself, and those of its threads."""
    _folders.extend(sorted({folder + "/" for folder in folders if folder.count("/") > 1}, key=len, reverse=True))
    format_stack, format_warning = traceback.StackSummary.format, warnings.formatwarning

    def format_own_frames(stack: traceback.StackSummary, **options: Any) -> list[str]:
        own = [frame for frame in stack if places.is_model_file(frame.filename)]
        return format_stack(traceback.StackSummary.from_list(own), **options)

    def report_thread(failure: Any) -> None:
        if not isinstance(failure.exc_value, EndOfCell | SystemExit):
            print(f"Exception in a thread:\n{describe(failure.exc_value)}", file=sys.stderr)

    traceback.StackSummary.format = format_own_frames  # type: ignore[method-assign,assignment]
    warnings.formatwarning = lambda *args, **kwargs: _without_paths(format_warning(*args, **kwargs))
    threading.excepthook = report_thread


def _without_paths(text: str) -> str:
    for folder in _folders:
        text = text.replace(folder, "")
    return text.replace(os.environ.get("HOME") or "\0", ".")


def describe(error: BaseException) -> str:
    try:
        text = "".join(traceback.format_exception(error))
    except Exception:
        text = type(error).__name__
    return _shortened(_without_paths(text).rstrip())


def wanted_processes(error: BaseException) -> bool:
    """`multiprocessing` fails at making its locks, before it gets as far as a fork that the host would refuse."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, PermissionError) and any(name.startswith("multiprocessing.") for name in modules)


def describe_syntax(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.text is None and error.filename and error.lineno:
        error.text = linecache.getline(error.filename, error.lineno)
    text = _shortened("".join(traceback.format_exception_only(error)).rstrip())
    if isinstance(error, SyntaxError) and (error.text or "").lstrip().startswith("```"):
        text += "\nA Markdown fence is not Python. Nothing ran."
    return text


def _shortened(text: str) -> str:
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else f"{text[:half]}\n[...]\n{text[-half:]}"


def line_of_error(error: BaseException, step: int) -> int | None:
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename != places.cell_name(step):
        entry = entry.tb_next
    return entry.tb_lineno if entry else None


def line_of_frame(frame: FrameType | None, step: int) -> int | None:
    line = None
    while frame:
        if frame.f_code.co_filename == places.cell_name(step):
            line = frame.f_lineno
        frame = frame.f_back
    return line
