"""Tells the model's code from everyone else's, by the file name that it was compiled under."""

import inspect
import re
from types import FrameType
from typing import Any

_PREFIX = "<step "
_NAME = re.compile(r"<step (-?\d+)(?:, exec at line (\d+))?")

Site = tuple[int, int]


def cell_name(step: int) -> str:
    return f"{_PREFIX}{step}>"


def exec_name(site: Site, serial: int = 0) -> str:
    return f"{_PREFIX}{site[0]}, exec at line {site[1]}{f' #{serial}' if serial else ''}>"


def is_model_file(filename: str) -> bool:
    return filename.startswith(_PREFIX)


def model_frame(frame: FrameType | None) -> FrameType | None:
    """The nearest frame of the model's code, from `frame` outwards."""
    while frame and not is_model_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def locals_of(frame: FrameType) -> Any:
    """What `locals()` gives there. Since Python 3.13, `f_locals` may be a proxy that writes through."""
    found = frame.f_locals
    return dict(found) if frame.f_code.co_flags & inspect.CO_OPTIMIZED and not isinstance(found, dict) else found


def site_of(frame: FrameType | None, step: int) -> Site:
    """Code that was given to `exec` lies at the line that gave it. With no frame, it is the first line of `step`."""
    frame = model_frame(frame)
    if frame and (found := _NAME.match(frame.f_code.co_filename)):
        return int(found[1]), int(found[2] or frame.f_lineno or 1)
    return step, 1
