"""What a run has used so far, over all its resumes."""

import time

from rlm_harness.models import Budget
from rlm_harness.records import Allowance, Record, Result, Spend
from rlm_harness.records.events import Called
from rlm_harness.runs.store import Run, read_events

_SECONDS_BETWEEN_MARKS = 10.0


class _Mark(Record):
    seconds: float
    """That the run had been going."""


def resumed_budget(run: Run, finished: list[Result], allowance: Allowance) -> Budget:
    """A finished episode's row gives its spend. The other logs are read, since they hold calls that no row counts."""
    known = [r for r in finished if not any(s.calls_without_cost or s.calls_without_tokens for s in (r.root, r.sub))]
    counted = {run.log_path(result.id) for result in known}
    calls = [
        # The text is dropped at once: a large run's would not fit in memory.
        event.call.model_copy(update={"prompt": "", "response": "", "reasoning": ""})
        for path in run.logs()
        if path not in counted
        for event in read_events(path)
        if isinstance(event, Called)
    ]
    return Budget(
        allowance,
        scope="run",
        spent=Spend.total(spend for result in known for spend in (result.root, result.sub)),
        earlier=[*calls, *run.side_calls()],
        elapsed=max((mark.seconds for mark in run.read("clock", _Mark)), default=0.0),
    )


class Clock:
    """Writes the time down now and then, so that a killed run's time still counts."""

    def __init__(self, run: Run, budget: Budget) -> None:
        self._run, self._budget = run, budget
        self._marked = time.monotonic()

    def tick(self) -> None:
        if time.monotonic() - self._marked >= _SECONDS_BETWEEN_MARKS:
            self.mark()

    def mark(self) -> None:
        self._marked = time.monotonic()
        self._run.append("clock", _Mark(seconds=round(self._budget.elapsed, 3)))
