"""The errors that users handle."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlm_harness.records import Episode


class InputError(ValueError):
    """Bad usage or input. The message is one line that names the cause and the remedy; commands exit with 2."""


class EpisodeError(RuntimeError):
    """A model server or the sandbox failed. `episode` holds what had happened, and what it cost."""

    def __init__(self, message: str, episode: "Episode") -> None:
        super().__init__(message)
        self.episode = episode


def check_positive(flag: str, value: float | None) -> None:
    if value is not None and not 0 < value < float("inf"):
        raise InputError(f"{flag} cannot be {value:g}: give a number above 0")
