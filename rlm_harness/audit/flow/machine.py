"""The state of the abstract interpreter, and the moves that every construct needs."""

import ast
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.literals import Known
from rlm_harness.audit.flow.reach import Counts, Reach, fixed_text
from rlm_harness.audit.flow.trace import Doubt, Event, Kind, Loop, Op, Place, Print, Trace
from rlm_harness.audit.flow.values import NOTHING, UNKNOWN, Origin, Scope, Value, join
from rlm_harness.records import Episode, Step

Keywords = dict[str, Value]
_MOST_OPERATIONS = 30_000
FUEL_PER_CHARACTER = 10
"""Expressions that may be followed. An ordinary episode takes about one for each character of its code."""


class Exhausted(Exception):
    """The analysis has used up its allowance."""


@dataclass(slots=True)
class Frame:
    """A call in progress."""

    result: Value = NOTHING
    yields: Value | None = None
    again: dict[str, Value] | None = None
    """The arguments with which it called itself."""


@dataclass(frozen=True)
class Semantics:
    """Handed in, because expressions, statements and calls each contain the others."""

    expressions: Mapping[type, Callable[["Machine", Any], Value]]
    statements: Mapping[type, Callable[["Machine", Any], bool | None]]
    call: Callable[["Machine", ast.AST, Value, list[Value], Keywords], Value]


@dataclass(eq=False)
class Machine:
    semantics: Semantics
    episode: Episode
    trees: Mapping[int, ast.Module]
    known: Known
    counts: Counts
    fuel: int
    everything_runs: bool = False
    """Follow even code that did not run, to find attempts."""
    trace: Trace = field(default_factory=Trace)
    globals: Scope = field(default_factory=Scope)
    scope: Scope = field(init=False)
    reach: Reach = field(init=False)
    number: int = 0
    statement: int = 0
    origin: Origin = field(default=Origin(0))
    loop: Loop | None = None
    guard: int = 0
    doubt: Doubt = ""
    frames: dict[ast.AST, Frame] = field(default_factory=dict)
    calls: dict[object, tuple[int, Value, bool]] = field(default_factory=dict)
    uncalled: dict[ast.AST, v.Function] = field(default_factory=dict)
    failed_modules: set[str] = field(default_factory=set)
    unsure_modules: set[str] = field(default_factory=set)
    files: v.Box = field(default_factory=lambda: v.Box("list", Value(v.QUESTION)))
    model_calls: int = 0
    exec_depth: int = 0
    moving: int = 0
    """The operations whose results differ between the turns of a loop."""
    placed: int = 0
    """The operations that tell where in a container a value lay."""
    edits: int = 0
    """The operations that rearranged a list or a text."""
    taken: dict[str, tuple[ast.expr, Value | None]] = field(default_factory=dict)
    """For a variable that was set to an item or a slice: that access, and the value that it gave."""
    deciding: int = 0
    """The operations that found an extreme or worked a value out, and so decide whatever that value picks."""
    templates: dict[Value, str] = field(default_factory=dict)
    """For a text that was filled in: its fixed parts, with a name in each blank."""
    on_replies: int = 0
    """The operations that had a reply as an operand."""
    _ops: dict[object, Op] = field(default_factory=dict)
    _bits: dict[ast.AST, int] = field(default_factory=dict)
    _loops: dict[object, Loop] = field(default_factory=dict)
    _undo: dict[tuple[Scope, str], Value | None] | None = None

    @property
    def step(self) -> Step:
        return self.episode.steps[self.number - 1]

    @cached_property
    def bindings(self) -> Counter[str]:
        """At how many places the episode's code sets each name."""
        nodes = (node for tree in self.trees.values() for node in ast.walk(tree))
        return Counter(node.id for node in nodes if type(node) is ast.Name and type(node.ctx) is ast.Store)

    def eval(self, node: ast.AST) -> Value:
        self.fuel -= 1
        if self.fuel < 0:
            raise Exhausted
        return self.semantics.expressions[type(node)](self, node)

    def run(self, block: Sequence[ast.stmt]) -> bool:
        """Follow a block. True if control never reaches its end."""
        guard, doubt, statements = self.guard, self.doubt, self.semantics.statements
        left = False
        for statement in block:
            if left and not self.everything_runs:
                self.note("skipped", statement)
                break
            handler = statements.get(type(statement))
            left = bool(handler and handler(self, statement))
        self.guard, self.doubt = guard, doubt
        return left

    def call(self, node: ast.AST, target: Value, args: list[Value], keywords: Keywords | None = None) -> Value:
        return self.semantics.call(self, node, target, args, keywords or {})

    def begin_statement(self) -> None:
        self.statement += 1
        self.calls.clear()
        self._loops.clear()
        self._ops.clear()
        self._bits.clear()

    def place(self, node: ast.AST) -> Place:
        node = self.origin.call or node
        line = getattr(node, "lineno", 1)
        return Place(self.origin.step, line, getattr(node, "end_lineno", None) or line)

    def note(self, kind: Any, node: ast.AST, detail: str = "") -> None:
        self.trace.events[Event(kind, self.place(node), detail)] = None

    def bind(self, name: str, value: Value, scope: Scope | None = None) -> None:
        scope = scope or self.scope.elsewhere.get(name) or self.scope
        if self._undo is not None:
            self._undo.setdefault((scope, name), scope.names.get(name))
        scope.names[name] = value

    def guarded(self, value: Value) -> Value:
        return value.plus(guard=self.guard) if self.guard & ~value.guard else value

    def either(self, *branches: Callable[[], object]) -> list[object]:
        """Follow each branch from the same state, and keep what any of them may leave behind."""
        outer, outcomes, results = self._undo, [], []
        for branch in branches:
            undo = self._undo = {}
            results.append(branch())
            outcomes.append({key: key[0].names[key[1]] for key in undo})
            for (scope, name), old in undo.items():
                if old is None:
                    del scope.names[name]
                else:
                    scope.names[name] = old
        self._undo = outer
        for scope, name in {key: None for outcome in outcomes for key in outcome}:
            old = scope.names.get(name, NOTHING)
            self.bind(name, v.join_all(outcome.get((scope, name), old) for outcome in outcomes), scope)
        return results

    def maybe(self, branch: Callable[[], object]) -> object:
        return self.either(branch, bool)[0]

    def enter(self, kind: Any, node: ast.AST, source: Value = NOTHING) -> Loop:
        """Start a loop, which the caller ends with `leave`."""
        loop = self._loops.get((node, kind, self.loop))
        if loop is None:
            start = self.loop.start if self.loop else len(self.trace.ops)
            loop = self._loops[node, kind, self.loop] = Loop(kind, self.place(node), self.loop, start)
            self.trace.loops.append(loop)
        loop.over |= source.work | source.guard
        loop.drawn |= source.flags
        loop.visits += 1
        self.loop = loop
        return loop

    def leave(self, loop: Loop) -> None:
        self.loop = loop.parent

    def turn(self, node: ast.AST, item: Value) -> Value:
        """`item`, as the variable of the loop just entered."""
        bit = self.record("element", "", node, v.flat(item)).bit
        self.moving |= bit
        return Value(item.flags, item.work | bit, item.guard, item.refs)

    def repeat(self, node: ast.AST, target: Value, *items: Value) -> Value:
        """Call `target` as `map` does. The second turn shows what the first one left behind."""
        loop = self.enter("map", node, v.flat(NOTHING, *items))
        args = [self.turn(node, item) for item in items]
        result = self.call(node, target, args)
        if loop.visits == 1:
            result = join(result, self.call(node, target, args))
        self.leave(loop)
        return result

    def is_swayed(self, test: Value) -> bool:
        """Whether replies decide the test, themselves or through a flag or a count that they set."""
        whole = v.flat(test)
        return bool(whole.flags & (v.REPLY | v.SWAYED) or (not self.loop and whole.guard & self.on_replies))

    def varies(self, value: Value) -> bool:
        return self.loop is not None and bool((value.work & self.moving) >> self.loop.start)

    def record(self, kind: Kind, name: str, node: ast.AST, a: Value, b: Value = NOTHING) -> Op:
        earlier = self._bits.get(node, 0)
        own = 0 if (a.flags | b.flags) & v.REPLY and self._turned_by_model() else earlier
        flags = self._describe(a, own), self._describe(b, own)
        key = (node, kind, name, self.loop, flags)
        op = self._ops.get(key)
        if op is None:
            if len(self.trace.ops) >= _MOST_OPERATIONS:
                raise Exhausted
            bit, where = 1 << len(self.trace.ops), (self.place(node), self.number, self.statement, self.loop)
            op = self._ops[key] = Op(
                kind, name, node, bit, *where, flags[0], flags[1], self.origin.generated, self.doubt
            )
            self.trace.ops.append(op)
            self._bits[node] = earlier | bit
            if op.flags & v.CARRIED:
                self.moving |= bit
            if kind == "edit" or (kind in ("write", "splice", "rewrite") and op.flags & v.CARRIED):
                self.edits |= bit
            if kind in ("convert", "library", "edit") or (
                kind == "aggregate" and name in ("min", "max") and b is NOTHING
            ):
                self.deciding |= bit
            if op.flags & v.REPLY:
                self.on_replies |= bit
        elif not self.doubt:
            op.doubt = ""
        op.inputs |= a.work | b.work
        op.controls |= self.guard | a.guard | b.guard
        return op

    def _describe(self, value: Value, own: int) -> int:
        flags = value.flags
        if value.const is not UNKNOWN:
            return flags | (v.FIXED | v.UNIT if value.const in (0, 1) else v.FIXED)
        if self.loop is not None:
            if (value.work & own) >> self.loop.start or (value.work & own and self._recurs()):
                return flags | v.CARRIED | v.VARIES
            if (value.work & self.moving) >> self.loop.start:
                return flags | v.VARIES
        return flags

    def _turned_by_model(self) -> bool:
        """Whether this visit to an inner loop comes from another turn of a loop that calls a model."""
        loop = self.loop
        while loop is not None and loop.visits > 1:
            loop = loop.parent
        return loop is not None and loop is not self.loop and loop.asks

    def _recurs(self) -> bool:
        return self.loop is not None and any(loop.kind == "recursion" for loop in self.loop.outwards())

    def ask(self, node: ast.AST, request: Value, name: str = "") -> Value:
        """A model call. Its reply owes nothing to the operations that built the request."""
        self.trace.asked.add(request, self.guard)
        self.model_calls += 1
        for loop in self.loop.outwards() if self.loop else ():
            loop.asks = True
        bit = self.record("reply", name, node, NOTHING).bit
        return Value(v.REPLY | v.TEXT, bit)

    def show(self, node: ast.AST, value: Value) -> None:
        self.trace.printed[self.number].add(value, self.guard)
        if (self.number, node) not in self.trace.prints:
            self.trace.prints[self.number, node] = Print(self.number, fixed_text(node), self.loop is not None)
        self.trace.prints[self.number, node].sink.add(value, self.guard)

    def converted(self, node: ast.AST, name: str, value: Value) -> Value:
        return Value(value.flags, value.work | self.record("convert", name, node, value).bit, value.guard, value.refs)

    def use_as_key(self, key: Value, holder: Value = NOTHING) -> None:
        self.trace.keyed |= key.work
        if key.work & ~self.trace.addressed and v.flat(holder).flags & (v.QUESTION | v.MODEL):
            self.trace.addressed |= key.work

    def text(self, *parts: Value) -> Value:
        """A text built from the parts, which is no longer a piece taken from a container."""
        whole = v.flat(*parts)
        return Value(
            whole.flags & v.SOURCES & ~(v.PARSED | v.ARRAY | v.CHARACTER) | v.TEXT,
            whole.work & ~self.placed,
            whole.guard,
        )
