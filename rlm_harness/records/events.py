"""The lines of an episode's log, and how they add up to an `Episode`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, JsonValue, RootModel

from rlm_harness.records.base import Record, Text
from rlm_harness.records.call import Call
from rlm_harness.records.episode import Episode, Outcome, Step


class _Event(Record):
    at: str = ""
    """Names the episode within its tree; empty for the root."""
    elapsed: float = 0.0
    """Seconds on the root episode's clock, which stands still while it waits to send or catches up on a resume."""


class Started(_Event):
    event: Literal["started"] = "started"
    episode: Episode
    parent: str | None = None
    step: int = 0


class Called(_Event):
    event: Literal["called"] = "called"
    step: int = 0
    """0 for a call outside any step."""
    slot: str
    """Names the request within its step. Attempts at one request share a slot."""
    call: Call


class Stepped(_Event):
    event: Literal["stepped"] = "stepped"
    number: int
    step: Step
    """Without its calls and children, which have their own lines."""
    asked: tuple[str, ...] = ()
    """The slots of its sub-calls and the names of its children, in the order in which the cell asked."""
    limits: tuple[str, ...] = ()
    submitted: dict[str, JsonValue] | None = None


class Answered(_Event):
    """A turn of a conversation got its answer."""

    event: Literal["answered"] = "answered"
    turn: int
    response: Text
    submitted: bool = True


class Ended(_Event):
    event: Literal["ended"] = "ended"
    outcome: Outcome
    response: Text | None = None
    submitted: bool = False
    limits: tuple[str, ...] = ()
    error: Text | None = None

    @property
    def final(self) -> bool:
        """An episode that is not final goes on when the run resumes."""
        return self.outcome not in ("error", "unfinished")


Event = Started | Called | Stepped | Answered | Ended


class EventLine(RootModel[Annotated[Event, Field(discriminator="event")]]):
    pass


def fold(events: Iterable[Event]) -> Episode:
    """The root episode so far. The first event must be its `Started`."""
    by_episode: dict[str, list[Event]] = defaultdict(list)
    children: dict[str, list[Started]] = defaultdict(list)
    for event in events:
        by_episode[event.at].append(event)
        if isinstance(event, Started) and event.parent is not None:
            children[event.parent].append(event)
    return _fold("", by_episode, children)


def _fold(at: str, by_episode: dict[str, list[Event]], children: dict[str, list[Started]]) -> Episode:
    events = by_episode[at]
    start, last = events[0], events[-1]
    if not isinstance(start, Started):
        raise ValueError("the log does not begin with a `started` event")
    requests: dict[tuple[int, str], list[Call]] = defaultdict(list)
    planning: dict[int, list[Call]] = defaultdict(list)
    for called in (event for event in events if isinstance(event, Called)):
        (requests[called.step, called.slot] if called.call.role == "sub" else planning[called.step]).append(called.call)
    below = {child.at: _fold(child.at, by_episode, children) for child in children[at]}

    stepped = [event for event in events if isinstance(event, Stepped)]
    steps = [
        event.step.model_copy(
            update={
                "calls": tuple(planning.pop(event.number, ())),
                "subcalls": tuple(call for slot in event.asked for call in requests.pop((event.number, slot), ())),
                "children": tuple(below.pop(name) for name in event.asked if name in below),
            }
        )
        for event in stepped
    ]
    # What an interrupted cell bought and never used still counts, and a child's calls count as sub-calls.
    loose = [call for group in (*planning.values(), *requests.values()) for call in group]
    loose += [call.model_copy(update={"role": "sub"}) for orphan in below.values() for call in orphan.all_calls()]

    end = last if isinstance(last, Ended) else Ended(outcome="unfinished")
    return _with_answers(start.episode, events).model_copy(
        update={
            "steps": (*start.episode.steps, *steps),
            "calls": (*start.episode.calls, *loose),
            "limits": tuple(sorted({*end.limits, *(limit for event in stepped for limit in event.limits)})),
            "seconds": last.elapsed - start.elapsed,
            **end.model_dump(include={"outcome", "response", "submitted", "error"}),
        }
    )


def _with_answers(header: Episode, events: list[Event]) -> Episode:
    given = {e.turn: e.model_dump(include={"response", "submitted"}) for e in events if isinstance(e, Answered)}
    turns = [turn.model_copy(update=given.get(number)) for number, turn in enumerate(header.turns, 1)]
    return header.with_turns(turns) if turns else header
