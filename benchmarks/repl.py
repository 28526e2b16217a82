"""The REPL beside DSPy's unconfined `LocalInterpreter`, with confinement and recording on. Linux only.

Run `python benchmarks/repl.py`. The two sides take turns, so that a busy machine slows both. Times are medians.
"""

import argparse
import contextlib
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")

from dspy.primitives.local_interpreter import LocalInterpreter

from rlm_sandbox import Config, Repl, probe, spares
from rlm_sandbox.launcher import fork_server

PROMPT = "A question of ordinary length. " * 300
CALLS = 200
IDLE_REPLS = 20
ROUND_TRIPS = f"for i in range({CALLS}):\n    llm_query('What is the next move?')"
LOOPS = {
    "at the top level": "total = 0\nfor i in range(2_000_000):\n    total += i * i % 7",
    "with `while`": "total = i = 0\nwhile i < 1_500_000:\n    total += i * i % 7\n    i += 1",
    "in a function": (
        "def f():\n    total = 0\n    for i in range(3_000_000):\n        total += i * i % 7\n"
        "    return total\ntotal = f()"
    ),
}

Run = Callable[[str], None]
Side = Callable[[], contextlib.AbstractContextManager[Run]]


def llm_query(prompt: str) -> str:
    return "e4"


@contextlib.contextmanager
def ours() -> Iterator[Run]:
    with Repl(Config()) as repl:

        def run(code: str) -> None:
            cell = repl.run(code, step=1, variables={"prompt": PROMPT}, tools={"llm_query": llm_query})
            if cell.status != "ok" or not cell.evidence["complete"]:
                raise RuntimeError(cell)

        yield run


@contextlib.contextmanager
def peer() -> Iterator[Run]:
    interpreter = LocalInterpreter(tools={"llm_query": llm_query})
    try:
        interpreter.start()
        yield lambda code: interpreter.execute(code, {"prompt": PROMPT})
    finally:
        interpreter.shutdown()


def start_seconds(side: Side, *, spare: bool) -> float:
    """Closing a REPL orders a spare process for the next. In a burst of starts, most find none."""
    if not spare:
        spares.discard()
    time.sleep(0.02)  # for the last turn's process to finish dying
    started = time.perf_counter()
    with side() as run:
        run("print(len(prompt))")
        return time.perf_counter() - started


def cell_seconds(side: Side, code: str) -> float:
    with side() as run:
        run("x = 1")
        started = time.perf_counter()
        run(code)
        return time.perf_counter() - started


def in_turns(measure: Callable[[Side], float], rounds: int) -> tuple[float, float]:
    pairs = [(measure(ours), measure(peer)) for _ in range(rounds)]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def descendants(root: int) -> set[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(") ")[2].split()[1])
    found = {root}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {root}


def pss_bytes(pid: int) -> int:
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) * 1024
    return 0


def idle_bytes(side: Side) -> float:
    """Every process that the REPLs need, shared out among them: snapshots and the fork server too."""
    with contextlib.ExitStack() as stack:
        for _ in range(IDLE_REPLS):
            run = stack.enter_context(side())
            run("import re\nwords = re.findall(r'\\w+', prompt)")
            run("reply = llm_query(words[0])")
        time.sleep(0.5)
        if side is peer:
            spares.discard()
            time.sleep(0.1)
        pids = descendants(os.getpid()) - ({fork_server().pid} if side is peer else set())
        return sum(map(pss_bytes, pids)) / IDLE_REPLS


def row(measure: str, values: tuple[float, float], scale: float, unit: str, target: str, met: bool) -> None:
    figures = " | ".join(f"{value * scale:,.2f} {unit}" for value in values)
    print(f"| {measure} | {figures} | {values[0] / values[1]:.2f} | {target} | {'yes' if met else 'no'} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="turns for each side; starts get five times as many")
    rounds = parser.parse_args().rounds
    if not (isolation := probe()).confined:
        parser.error(f"this machine cannot confine the REPL: {isolation.reason}")
    print("| measure | ours | `LocalInterpreter` | ratio | target | met |\n|---|---|---|---|---|---|")
    for spare, when in ((True, "after another has closed"), (False, "with no spare process")):
        times = in_turns(lambda side, spare=spare: start_seconds(side, spare=spare), 5 * rounds)
        row(f"start and a first cell, {when}", times, 1e3, "ms", "ratio at most 0.2", times[0] <= 0.2 * times[1])
    times = in_turns(lambda side: cell_seconds(side, ROUND_TRIPS) / CALLS, rounds)
    row("`llm_query` round trip", times, 1e3, "ms", "ratio at most 1", times[0] <= times[1])
    for where, code in LOOPS.items():
        times = in_turns(lambda side, code=code: cell_seconds(side, code), rounds)
        row(f"a tight loop {where}", times, 1e3, "ms", "ratio at most 1.5", times[0] <= 1.5 * times[1])
    sizes = in_turns(idle_bytes, 1)
    row(f"PSS of an idle REPL, one of {IDLE_REPLS}", sizes, 1e-6, "MB", "at most 5 MB", sizes[0] <= 5e6)


if __name__ == "__main__":
    main()
