"""The record in the middle: everything that one agent did on one task."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, JsonValue

from rlm_harness.records.base import Record, Text
from rlm_harness.records.call import Call

Outcome = Literal[
    "answered",
    "truncated",  # the root model ran out of tokens
    "limit",  # an episode limit ended it; `Episode.limits` says which
    "context_length",  # the root request did not fit the model
    "unsupported_input",  # the model cannot take an input, such as an image
    "error",  # the server or the sandbox failed; repeating the command retries it
    "unfinished",  # the run stopped first; not counted as wrong
]

CellStatus = Literal[
    "ok",
    "error",  # ran as far as `error_line`; its assignments remain
    "stopped",  # ran until a limit ended it; its assignments remain
    "killed",  # ran, then timed out or crashed; its assignments were rolled back
    "syntax_error",  # never ran
    "refused",  # never ran: the language guard or `restricted-live` turned it down
    "no_code",  # the reply held nothing to run
]


class Site(Record):
    """A line of a step's code, counted from 1."""

    step: int
    line: int


class ImportSeen(Site):
    module: Text
    result: Literal["imported", "refused", "failed"]


class ExecSeen(Site):
    source: Text


class CountSeen(Site):
    count: int
    name: Text = ""


class Evidence(Record):
    """What the sandbox saw while one cell ran. A site may lie in an earlier step, which defined the function."""

    imports: tuple[ImportSeen, ...] = ()
    execs: tuple[ExecSeen, ...] = ()
    functions: tuple[CountSeen, ...] = ()
    """Calls of each function that ran, at its `def` line."""
    loops: tuple[CountSeen, ...] = ()
    """Iterations of each loop or comprehension that ran."""
    tampering: tuple[Text, ...] = ()
    complete: bool = True
    """False when the cell was killed before it could report everything."""


class Step(Record):
    """One reply of the root model, and the cell that it held. Steps are numbered from 1."""

    reasoning: Text = ""
    code: Text = ""
    output: Text = ""
    """What the cell printed, then its error if any, as the model was told."""
    status: CellStatus = "ok"
    error_line: int | None = None
    calls: tuple[Call, ...] = ()
    """The root requests behind this step, failed attempts included."""
    subcalls: tuple[Call, ...] = ()
    """Failed attempts included. Another harness's log may omit sub-calls: see `Episode.subcalls_recorded`."""
    children: tuple["Episode", ...] = ()
    evidence: Evidence | None = None
    seconds: float = 0.0
    turn: int = 1
    """The user turn that this step helps to answer. The REPL persists across turns."""

    @property
    def ran(self) -> bool:
        return self.status not in ("syntax_error", "refused", "no_code")


class Episode(Record):
    id: Text
    prompt: Text = ""
    variables: dict[str, JsonValue] = Field(default_factory=dict)
    """The REPL's inputs other than `prompt`, such as another harness's `context`."""
    steps: tuple[Step, ...] = ()
    response: Text | None = None
    outcome: Outcome = "answered"
    submitted: bool = True
    """False when no `SUBMIT` gave the response: there is none, or a last call extracted it from the steps."""
    calls: tuple[Call, ...] = ()
    """Requests outside any step: the baseline's, the last extraction, and those of a step that never completed."""
    limits: tuple[str, ...] = ()
    """Every limit that was hit, such as `steps`, `subcalls`, `output_chars` or `cell_timeout`."""
    error: Text | None = None
    seconds: float = 0.0
    task: Text = ""
    """The task's key; empty for another harness's log."""
    domain: Text = ""
    arm: Text = ""
    repeat: int = 1
    seed: int = 0
    """Seeds the REPL's random numbers, so that a replay draws the same ones."""
    source: str = "rlm-harness"
    subcalls_recorded: bool = True

    def tree(self) -> Iterator["Episode"]:
        """This episode, then its descendants, depth first."""
        yield self
        for step in self.steps:
            for child in step.children:
                yield from child.tree()

    def all_calls(self) -> Iterator[Call]:
        for episode in self.tree():
            yield from episode.calls
            for step in episode.steps:
                yield from step.calls
                yield from step.subcalls
