"""How many requests one model is sent at once."""

import threading
import time
from collections.abc import Callable

_CAUTIOUS_STEP = 0.2


class Throttle:
    """Starts wide open. Each rate limit takes one place away, and replies give places back.

    A burst of refusals therefore leaves about as many places as the server accepted, while a stray one costs little.
    Five replies earn a place, or one reply once no rate limit has come for `calm_after` seconds.
    """

    def __init__(self, most: int, *, calm_after: float) -> None:
        self._most = most
        self._calm_after = calm_after
        self._places = float(most)
        self._in_flight = self._peak = 0
        self._paused_until = self._calm_from = 0.0
        self._changed = threading.Condition()

    def enter(self, check: Callable[[], None]) -> None:
        """Wait for a place. `check` raises to end the wait."""
        with self._changed:
            while True:
                check()
                pause = self._paused_until - time.monotonic()
                if pause <= 0 and self._in_flight < int(self._places):
                    break
                self._changed.wait(pause if 0 < pause < 1 else 1)
            self._in_flight += 1
            self._peak = max(self._peak, self._in_flight)

    def leave(self) -> None:
        with self._changed:
            self._in_flight -= 1
            self._changed.notify(max(0, int(self._places) - self._in_flight))

    def back_off(self, pause: float) -> None:
        with self._changed:
            now = time.monotonic()
            self._places = max(1.0, min(self._places, self._peak) - 1)
            self._paused_until = max(self._paused_until, now + pause)
            self._calm_from = now + self._calm_after

    def recover(self) -> None:
        with self._changed:
            step = 1 if time.monotonic() >= self._calm_from else _CAUTIOUS_STEP
            self._places = min(self._most, self._places + step)

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
