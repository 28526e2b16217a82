"""An episode's log as its agent uses it: written before a reply is used, and read back to resume."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from rlm_harness.records import Call, Episode
from rlm_harness.records.events import Called, Ended, Event, Started, Stepped, fold


class Journal:
    """One for a whole episode tree. Safe to use from several threads."""

    def __init__(self, past: Iterable[Event] = (), write: Callable[[Event], None] | None = None) -> None:
        self._write = write
        self._lock = threading.RLock()
        self._events: list[Event] = []
        self._calls: dict[tuple[str, int], dict[str, Called]] = defaultdict(dict)
        self._steps: dict[tuple[str, int], Stepped] = {}
        self._starts: dict[str, Started] = {}
        self._ends: dict[str, Ended] = {}
        self._subcalls: set[tuple[str, int, str]] = set()
        for event in past:
            self._index(event)
        self.elapsed_before = self._events[-1].elapsed if self._events else 0.0
        origin = time.monotonic() - self.elapsed_before
        self.clock: Callable[[], float] = lambda: time.monotonic() - origin
        """An episode with a budget sets this to the budget's clock, so that a resume goes on from the same time."""
        self.diverged: set[str] = set()
        """The episodes in which a finished cell did something else when it ran again."""

    def add(self, event: Event) -> None:
        with self._lock:
            event = event.model_copy(update={"elapsed": round(self.clock(), 4)})
            if self._write:
                self._write(event)
            self._index(event)

    def start(self, event: Started) -> None:
        if not self.has_started(event.at):
            self.add(event)

    def episode(self) -> Episode:
        with self._lock:
            return fold(self._events)

    def calls(self) -> list[Call]:
        with self._lock:
            return [event.call for event in self._events if isinstance(event, Called)]

    def attempts(self, at: str, step: int) -> dict[str, Called]:
        """The latest attempt at each of a step's requests, by slot, in the order in which they ended."""
        with self._lock:
            return dict(self._calls.get((at, step), {}))

    def reply(self, at: str, step: int, slot: str) -> Call | None:
        called = self._calls.get((at, step), {}).get(slot)
        return called.call if called and not called.call.failure else None

    def step(self, at: str, number: int) -> Stepped | None:
        return self._steps.get((at, number))

    def has_started(self, at: str) -> bool:
        return at in self._starts

    def end(self, at: str) -> Ended | None:
        """How an episode ended, unless it is still to go on."""
        end = self._ends.get(at)
        return end if end and end.final else None

    def claim_subcalls(self, at: str, step: int, slots: Iterable[str], limit: int) -> int | None:
        """Count sub-calls against the tree's limit, once each however often a resume asks again.

        Returns `None` if they fit, and otherwise how many are left.
        """
        with self._lock:
            new = {(at, step, slot) for slot in slots} - self._subcalls
            if new and len(self._subcalls) + len(new) > limit:
                return max(0, limit - len(self._subcalls))
            self._subcalls |= new
            return None

    def _index(self, event: Event) -> None:
        self._events.append(event)
        match event:
            case Started():
                self._starts[event.at] = event
                if event.parent is not None:
                    self._subcalls.add((event.parent, event.step, event.at))
            case Called():
                self._calls[event.at, event.step].pop(event.slot, None)
                self._calls[event.at, event.step][event.slot] = event
                if event.call.role == "sub":
                    self._subcalls.add((event.at, event.step, event.slot))
            case Stepped():
                self._steps[event.at, event.number] = event
            case Ended():
                self._ends[event.at] = event
