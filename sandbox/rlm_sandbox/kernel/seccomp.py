"""Seccomp: which system calls a process may make. Whatever is not listed here fails."""

import ctypes
import errno
import functools
import os
import struct
from collections.abc import Iterable

from rlm_sandbox.kernel.syscalls import HARMLESS, audit_arch, call, number

SUPERVISED = ("clone", "fork", "vfork", "kill", "tkill", "tgkill")
"""The host rules on each of these, because the answer depends on process ids and counts that a filter cannot know."""

_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_KILL, _ERRNO, _ASK_HOST, _ALLOW = 0x80000000, 0x00050000, 0x7FC00000, 0x7FFF0000
_DENY = _ERRNO | errno.EPERM
_SET_FILTER, _ACTION_AVAILABLE, _NEW_LISTENER = 1, 2, 8

# Duplicating, flags and record locks. Not owners, signals, leases or notifications, which reach other processes.
_FCNTL_COMMANDS = (0, 1, 2, 3, 4, 5, 6, 7, 1030)
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_IOCTL_REQUESTS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
_THREAD_NAMES = (15, 16)

Program = list[tuple[int, int, int, int]]


def _give(action: int) -> Program:
    return [(_RETURN, 0, 0, action)]


def _when(value: int, then: Program) -> Program:
    return [(_IF_EQUAL, 0, len(then), value), *then]


def _argument(index: int, *, high: bool = False) -> Program:
    return [(_LOAD, 0, 0, 16 + 8 * index + 4 * high)]


def _only(index: int, values: Iterable[int], mask: int = 0xFFFFFFFF) -> Program:
    tests = [step for value in values for step in _when(value, _give(_ALLOW))]
    return [*_argument(index), (_AND, 0, 0, mask), *tests, *_give(_DENY)]


def _opening(flags_index: int) -> Program:
    # Before its third version, Landlock lets O_TRUNC empty a file that is opened for no writing.
    modes = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC)
    return _only(flags_index, modes, mask=0b11 | os.O_TRUNC)


def _assemble(rules: dict[str, Program], otherwise: int) -> bytes:
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, audit_arch()), *_give(_KILL), (_LOAD, 0, 0, 0)]
    for name, rule in rules.items():
        if (found := number(name)) is not None:
            program += _when(found, rule)
    return b"".join(struct.pack("HBBI", *step) for step in program + _give(otherwise))


@functools.cache
def programs() -> tuple[bytes, bytes]:
    """Two filters, since the first one's listener must be sent to the host before the second forbids sending it."""
    rules = {name: _give(_ALLOW) for name in (*HARMLESS, *SUPERVISED)} | {
        "open": _opening(1),
        "openat": _opening(2),
        "fcntl": _only(1, _FCNTL_COMMANDS),
        "ioctl": _only(1, _IOCTL_REQUESTS),
        "prctl": _only(0, _THREAD_NAMES),
        "prlimit64": _only(0, [0]),
        # asyncio wakes itself through a pair of Unix stream sockets. A datagram pair could send to any address.
        "socketpair": [*_argument(0), *_when(1, _only(1, [1], mask=0xF)), *_give(_DENY)],
        "sendto": [*_argument(4, high=True), *_when(0, _only(4, [0])), *_give(_DENY)],
        # Its flags lie in memory, out of a filter's sight. On ENOSYS the C library falls back to clone.
        "clone3": _give(_ERRNO | errno.ENOSYS),
    }
    return _assemble({name: _give(_ASK_HOST) for name in SUPERVISED}, _ALLOW), _assemble(rules, _DENY)


def _install(program: bytes, flags: int) -> int:
    steps = ctypes.create_string_buffer(program, len(program))
    return call("seccomp", _SET_FILTER, flags, struct.pack("HP", len(program) // 8, ctypes.addressof(steps)))


def check_available() -> None:
    call("seccomp", _ACTION_AVAILABLE, 0, struct.pack("I", _ASK_HOST))


def start_supervision() -> int:
    """Returns the listener on which the host will be asked."""
    return _install(programs()[0], _NEW_LISTENER)


def enforce() -> None:
    _install(programs()[1], 0)
