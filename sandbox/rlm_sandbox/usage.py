"""What a running cell has used, as seen from outside."""

import contextlib
import os
import time


class Clock:
    """Charges a cell for CPU time in all its threads, and for time asleep with no tool call to wait for.

    Time spent waiting for a core is free, so that a busy machine changes no result. Without Linux there is no telling
    the two apart, and all time outside tool calls is charged.
    """

    def __init__(self, pid: int, *, linux: bool) -> None:
        self.pids = [pid]
        """The REPL, then its snapshot, which a hook on `fork` could put to work."""
        self._linux = linux
        self._cpu: dict[int, float] = {}
        self._read_cpu()
        self._waited = 0.0
        self.seconds = 0.0

    def waited(self, seconds: float) -> None:
        """Note time in which the host had nothing to do for the cell."""
        self._waited += seconds

    def update(self) -> bool:
        """Returns whether the cell may have done anything since the last update."""
        before = sum(self._cpu.values())
        used = self._read_cpu() - before
        asleep = self._waited > used and not self._runnable()
        self.seconds += self._waited if asleep else used
        self._waited = 0.0
        return used > 0 or not self._linux

    def _read_cpu(self) -> float:
        for pid in self.pids if self._linux else ():
            with contextlib.suppress(OSError):
                self._cpu[pid] = time.clock_gettime((~pid << 3) | 2)  # the id that clock_getcpuclockid(3) gives
        return sum(self._cpu.values())

    def _runnable(self) -> bool:
        if self._linux:
            with contextlib.suppress(OSError):
                for thread in os.listdir(f"/proc/{self.pids[0]}/task"):
                    with open(f"/proc/{self.pids[0]}/task/{thread}/stat", "rb") as status:
                        if status.read().rpartition(b") ")[2][:1] in (b"R", b"D"):
                            return True
        return False


def unlinked_bytes(pids: list[int]) -> int:
    """The size of the files that these processes hold open and no folder lists."""
    sizes = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    found = os.stat(f"/proc/{pid}/fd/{fd}")
                    if found.st_nlink == 0:
                        sizes[found.st_ino] = found.st_size
    return sum(sizes.values())
