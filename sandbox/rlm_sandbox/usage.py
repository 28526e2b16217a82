"""What a running cell has used, as seen from outside."""

import contextlib
import math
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

    def update(self, *, waiting_on_tool: bool) -> bool:
        """Returns whether the cell may have done anything since the last update."""
        before = sum(self._cpu.values())
        used = self._read_cpu() - before
        asleep = self._waited > used and not (self._linux and (waiting_on_tool or self._runnable()))
        self.seconds += self._waited if asleep else used
        self._waited = 0.0
        return used > 0 or not self._linux

    def _read_cpu(self) -> float:
        for pid in self.pids if self._linux else ():
            with contextlib.suppress(OSError):
                self._cpu[pid] = time.clock_gettime((~pid << 3) | 2)  # the id that clock_getcpuclockid(3) gives
        return sum(self._cpu.values())

    def _runnable(self) -> bool:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{self.pids[0]}/task"):
                with open(f"/proc/{self.pids[0]}/task/{thread}/stat", "rb") as status:
                    if status.read().rpartition(b") ")[2][:1] in (b"R", b"D"):
                        return True
        return False


def unlinked_bytes(pids: list[int], folder: str) -> float:
    """The size of the files that these processes keep alive and `folder` no longer lists."""
    sizes: dict[int, int] = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            mapped = _unlinked_mappings(pid, folder)
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    found = os.stat(f"/proc/{pid}/fd/{fd}")
                    if found.st_nlink == 0:
                        sizes[found.st_ino] = found.st_size
            # A file that only a mapping holds cannot be measured. The second look rules out one that was just closed.
            if (unmeasured := mapped - sizes.keys()) and unmeasured & _unlinked_mappings(pid, folder):
                return math.inf
    return sum(sizes.values())


def _unlinked_mappings(pid: int, folder: str) -> set[int]:
    with open(f"/proc/{pid}/maps", "rb") as maps:
        lines = maps.read().splitlines()
    inside = os.fsencode(folder)
    return {int(line.split()[4]) for line in lines if line.endswith(b" (deleted)") and inside in line}
