"""Gives a cell's threads their recorded replies in the order in which those first arrived."""

import threading
import time
from collections.abc import Iterable

_MOST_SECONDS_TO_WAIT = 2.0
_SECONDS_TO_TAKE_A_REPLY = 0.02


class Arrivals:
    """A cell that collects replies with `as_completed` would otherwise hold them in another order after a resume."""

    def __init__(self, slots: Iterable[str]) -> None:
        self._due = dict.fromkeys(slots)
        self._changed = threading.Condition()

    def wait_turn(self, slot: str) -> None:
        with self._changed:
            if slot not in self._due:
                return
            waited = not self._is_next(slot)
            if not self._changed.wait_for(lambda: self._is_next(slot), _MOST_SECONDS_TO_WAIT):
                self._due.clear()  # the cell asks for other things this time
        if waited:
            time.sleep(_SECONDS_TO_TAKE_A_REPLY)
        self.passed([slot])

    def passed(self, slots: Iterable[str]) -> None:
        with self._changed:
            for slot in slots:
                self._due.pop(slot, None)
            self._changed.notify_all()

    def _is_next(self, slot: str) -> bool:
        return slot not in self._due or next(iter(self._due)) == slot
