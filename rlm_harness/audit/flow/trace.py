"""The operations that an episode's code made, and where their results went."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rlm_harness.audit.flow.values import Box, Value

Kind = Literal[
    "arithmetic",
    "math",  # a function such as `comb` or `sqrt`
    "aggregate",  # `sum`, `min`, `sorted` and the like
    "compare",
    "count",
    "scan",  # a search of text for symbols
    "distinct",  # a set made from a collection
    "element",  # a loop's variable
    "read",  # of a container, at a key that varies
    "write",
    "remove",
    "pop",  # takes an item off the end of a list, in a loop
    "place",  # finds where a model's list has an item that the question names
    "group",  # adds to the collection kept under a key
    "splice",  # rebuilds a text or a list from slices of itself
    "rewrite",  # substitutes within a text
    "edit",  # swaps, moves or replaces items, in a loop or not
    "convert",  # writes a value in another code, base or order
    "library",
    "reply",
]
Doubt = Literal["", "fallback", "crash"]


class Place(NamedTuple):
    step: int
    line: int
    end_line: int


@dataclass(eq=False, slots=True)
class Loop:
    """A loop, a comprehension, a recursion, or a call that repeats a function."""

    kind: Literal["for", "while", "recursion", "map"]
    place: Place
    parent: "Loop | None"
    start: int
    """How many operations came before the outermost loop."""
    asks: bool = False
    """Whether a model is called within it."""
    over: int = 0
    """The operations behind what it iterates over."""
    drawn: int = 0
    """The flags of what it iterates over."""
    exits: int = 0
    """The operations that decide when it is left."""
    visits: int = 0

    def outwards(self) -> Iterator["Loop"]:
        loop: Loop | None = self
        while loop:
            yield loop
            loop = loop.parent


@dataclass(eq=False, slots=True)
class Op:
    kind: Kind
    name: str
    node: ast.AST
    bit: int
    place: Place
    during: int
    """The step that ran it, which may be later than the step that wrote it."""
    statement: int
    """Which top-level statement ran it."""
    loop: Loop | None
    a: int
    b: int
    """The flags of the two operands."""
    generated: bool
    doubt: Doubt
    spelling: str = ""
    """How the code names the place that it reads or writes."""
    key: Value | None = None
    inputs: int = 0
    controls: int = 0
    """The operations that decided whether it ran, or on what."""
    boxes: frozenset[Box] = frozenset()

    @property
    def flags(self) -> int:
        return self.a | self.b

    @property
    def depth(self) -> int:
        """How many loops around it make no model call."""
        return sum(not loop.asks for loop in self.loop.outwards()) if self.loop else 0


@dataclass(slots=True)
class Sink:
    """The history of all that reached one destination."""

    flags: int = 0
    work: int = 0
    guard: int = 0

    def add(self, value: Value, guard: int = 0) -> None:
        self.flags |= value.flags
        self.work |= value.work
        self.guard |= value.guard | guard

    @property
    def either(self) -> int:
        return self.work | self.guard


@dataclass(slots=True)
class Print:
    step: int
    label: str
    """A fixed text by which its lines can be found in the output."""
    repeated: bool
    sink: Sink = field(default_factory=Sink)


class Event(NamedTuple):
    kind: Literal["imported", "import failed", "unreadable", "tampering", "unseen solver", "skipped", "quoted"]
    place: Place
    detail: str


@dataclass(slots=True)
class Trace:
    ops: list[Op] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    events: dict[Event, None] = field(default_factory=dict)
    printed: defaultdict[int, Sink] = field(default_factory=lambda: defaultdict(Sink))
    prints: dict[tuple[int, ast.AST], Print] = field(default_factory=dict)
    """The same, for each call of `print` in each step."""
    asked: Sink = field(default_factory=Sink)
    answered: Sink = field(default_factory=Sink)
    executed: dict[str, ast.Module] = field(default_factory=dict)
    """What `exec` and `eval` were given."""
    answer_step: int | None = None
    submitted_at: Place | None = None
    reads_unrecorded: bool = False
    """Whether the code read an input, a file or a tool's result that the record does not hold."""
    overwritten: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    """The step, line and column at which a place in a container, by its spelling, was last set or deleted."""
    keyed: int = 0
    """The operations whose results were used as a key, an index or a bound."""
    ends: int = 0
    """The operations behind an item that was taken from the very start or end of a list."""
    addressed: int = 0
    """Those of `keyed` that picked out part of the question or of a reply."""

    def members(self, mask: int) -> Iterator[Op]:
        while mask:
            index = mask.bit_length() - 1
            yield self.ops[index]
            mask ^= 1 << index
