"""Times `rlm-harness report` on 2,500 and 25,000 synthetic episodes: `python benchmarks/report.py`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (2_500, 25_000)
ROUNDS = 3
MOST_TIMES = 11
MOST_MEGABYTES = 1000

# In a process of its own, because a child's peak memory starts from its parent's.
_WRITE = """
import sys
from tests.support.results import sweep, write_run
write_run(sys.argv[1], sweep(-(-int(sys.argv[2]) // 3)))
"""


def measure(run: Path, *options: str) -> tuple[float, float]:
    """The whole command's CPU seconds and peak megabytes."""
    process = subprocess.Popen(
        [sys.executable, "-m", "rlm_harness", "report", run, *options], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"report failed with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> int:
    held = True
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, str(size)) for size in SIZES]
        for run in runs:
            subprocess.run([sys.executable, "-c", _WRITE, run, run.name], check=True, cwd=Path(__file__).parents[1])
        for options in ((), ("--json",)):
            (small, _), (large, megabytes) = (min(measure(run, *options) for _ in range(ROUNDS)) for run in runs)
            held &= large / small <= MOST_TIMES and megabytes < MOST_MEGABYTES
            print(
                f"{' '.join(['report', *options])}: {SIZES[0]:,} episodes {small:.2f} s, {SIZES[1]:,} episodes "
                f"{large:.2f} s, {large / small:.1f} times (target {MOST_TIMES}), {megabytes:.0f} MB "
                f"(target {MOST_MEGABYTES})"
            )
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
