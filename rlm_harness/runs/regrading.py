"""Grades episodes that already exist, with or without an extraction model."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from rlm_harness.errors import InputError
from rlm_harness.grading import grade
from rlm_harness.models import Budget, CallFailed, Gateway, RunStopped
from rlm_harness.records import Call, Episode, Grade, Task

_CONCURRENT_EXTRACTIONS = 8


class Extractor:
    """An extraction model behind the gateway. A request that has been answered is not paid for again."""

    def __init__(self, model: str, gateway: Gateway | None = None, budget: Budget | None = None) -> None:
        self.model, self.gateway, self._budget = model, gateway or Gateway(), budget
        self.gateway.check(model)
        self.calls: list[Call] = []
        """The attempts that it has made."""
        self.failed = 0
        """How many extractions failed for good. Those responses keep the grade that the rules gave."""
        self._store: Callable[[Call], None] | None = None
        self._replies: dict[str, str] = {}
        self._lock = threading.Lock()

    def keep_in(self, store: Callable[[Call], None], earlier: Iterable[Call]) -> None:
        self._store = store
        for call in earlier:
            if (call.role, call.model) == ("extract", self.model) and not call.failure and not call.truncated:
                self._replies[call.prompt] = call.response

    def __call__(self, prompt: str) -> str:
        if prompt not in self._replies:
            messages = [{"role": "user", "content": prompt}]
            try:
                call = self.gateway.call(
                    self.model, messages, role="extract", record=self._record, budget=self._budget, prompt=prompt
                )
            except CallFailed:
                with self._lock:
                    self.failed += 1
                raise
            # A reply that breaks off could end in the first digits of a longer number.
            self._replies[prompt] = "" if call.truncated else call.response
        return self._replies[prompt]

    def _record(self, call: Call) -> None:
        with self._lock:
            self.calls.append(call)
            if self._store:
                self._store(call)


def grade_episodes(jobs: Sequence[tuple[Task, Episode, Grade | None]], extractor: Extractor | None) -> Iterator[Grade]:
    """Grade each episode, in order. Its earlier grade, if any, supplies an extraction that a model already made."""
    if extractor is None:
        yield from (_grade(*job, None) for job in jobs)
        return
    with ThreadPoolExecutor(_CONCURRENT_EXTRACTIONS) as pool:
        try:
            yield from pool.map(lambda job: _grade(job[0], job[1], job[2], extractor), jobs)
        except RunStopped as stop:
            raise InputError(stop.reason) from None
        except KeyboardInterrupt:
            extractor.gateway.abort()
            raise


def _grade(task: Task, episode: Episode, earlier: Grade | None, extractor: Extractor | None) -> Grade:
    response = episode.response if episode.outcome == "answered" else None
    if earlier and earlier.stage == "llm" and earlier.extracted:
        kept = grade(task, response, extract=lambda _: f"solution = {earlier.extracted}")
        if kept.stage != "none":
            return kept
    return grade(task, response, extract=extractor)
