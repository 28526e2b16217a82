"""The time of `rlm-harness --help` beside an empty Python, and of the demo."""

import statistics
import subprocess
import sys
import tempfile
import time


def seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=folder)
        return time.perf_counter() - start


def main() -> None:
    print("| command | median seconds |\n|---|---|")
    for name, arguments, times in (
        ("python -c pass", ("-c", "pass"), 15),
        ("rlm-harness --help", ("-m", "rlm_harness", "--help"), 15),
        ("rlm-harness demo", ("-m", "rlm_harness", "demo"), 3),
    ):
        print(f"| `{name}` | {statistics.median(seconds(*arguments) for _ in range(times)):.2f} |")


if __name__ == "__main__":
    main()
