"""What every rule looks at: one episode's operations, and where their results went."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Loop, Op, Trace
from rlm_harness.audit.provenance import Provenance
from rlm_harness.records import Episode

ADDITIVE = ("Add", "Sub")
EXTREMES = ("min", "max", "sorted")


class Hit(NamedTuple):
    rule: str
    message: str


def is_data(flags: int) -> bool:
    """The question's data, untouched by any model."""
    return bool(flags & v.QUESTION) and not flags & v.MODEL


def both(op: Op, flag: int) -> bool:
    return bool(op.a & flag and op.b & flag)


def sides(op: Op) -> tuple[tuple[int, int], tuple[int, int]]:
    return (op.a, op.b), (op.b, op.a)


def code_only(op: Op) -> bool:
    """Whether the loop nearest to the operation calls no model."""
    return op.loop is not None and not op.loop.asks


def _is_argument(item: Op) -> bool:
    return item.loop is not None and item.loop.kind == "recursion" and bool(item.a & v.NUMBER)


def code_loops(op: Op) -> list[Loop]:
    return [loop for loop in op.loop.outwards() if not loop.asks] if op.loop else []


class Case:
    def __init__(self, episode: Episode, trace: Trace, question: str) -> None:
        self.episode = episode
        self.trace = trace
        self.question = question
        self.provenance = Provenance(episode, question)
        self.is_conversation = bool(names.CONVERSATION_INPUTS & episode.variables.keys())
        self._twins: defaultdict[tuple[ast.AST, str, int], int] = defaultdict(int)
        self._kinds: defaultdict[str, int] = defaultdict(int)
        self._on_replies: set[tuple[ast.AST, str, Loop | None]] = set()
        for op in trace.ops:
            self._twins[op.node, op.kind, op.statement] |= op.bit
            if op.loop and op.flags & v.REPLY:
                self._on_replies.add((op.node, op.kind, op.loop))
            self._kinds[op.kind] |= op.bit

    def bits(self, op: Op) -> int:
        """The operation as it was recorded on any turn of its loop."""
        return self._twins[op.node, op.kind, op.statement] if op.loop else op.bit

    def is_provisional(self, op: Op) -> bool:
        """Whether it was recorded before the first reply had come round the loop to its operands."""
        if op.flags & v.REPLY or (op.node, op.kind, op.loop) not in self._on_replies:
            return False
        return op.loop is not None and any(loop.asks for loop in op.loop.outwards())

    def per_item(self, op: Op) -> bool:
        """Whether its loop hands it one item of data after another, as it does not a budget that is counted down."""
        recent = op.inputs >> op.loop.start << op.loop.start if op.loop else 0
        items = [item for item in self.among(recent, "element") if item.loop and not _is_argument(item)]
        return bool(items) or any(read.b & v.VARIES for read in self.among(recent, "read"))

    def ever_varies(self, op: Op) -> bool:
        return any(twin.flags & v.VARIES for twin in self.trace.members(self.bits(op)))

    def carries_data(self, op: Op) -> bool:
        """Whether its own result, not just a choice that it made, was printed, sent or submitted."""
        sinks = (*self.trace.printed.values(), self.trace.asked, self.trace.answered)
        return any(sink.work & self.bits(op) for sink in sinks)

    def among(self, mask: int, kind: str) -> Iterator[Op]:
        return self.trace.members(mask & self._kinds[kind])

    def mask(self, kind: str, test: Callable[[Op], object]) -> int:
        return reduce(or_, (op.bit for op in self.among(-1, kind) if test(op)), 0)

    def behind(self, kind: str, test: Callable[[Op], object] = bool) -> int:
        """The operations whose results went into an operation of this kind."""
        return reduce(or_, (op.inputs for op in self.among(-1, kind) if test(op)), 0)

    @cached_property
    def _shown(self) -> int:
        sinks = (*self.trace.printed.values(), self.trace.asked, self.trace.answered)
        return reduce(or_, (sink.either for sink in sinks), 0)

    @cached_property
    def tested(self) -> int:
        return self.behind("compare")

    @cached_property
    def ranked(self) -> int:
        return self.behind("aggregate", lambda op: op.name in EXTREMES)

    @cached_property
    def summed(self) -> int:
        running = self.behind("arithmetic", lambda op: op.flags & v.CARRIED and op.name in ADDITIVE and code_only(op))
        return running | self.behind("aggregate", lambda op: op.name in ("sum", "prod"))

    @cached_property
    def calculated(self) -> int:
        return self.behind("arithmetic")

    @cached_property
    def glued(self) -> int:
        """The operations whose results were combined with a model's."""
        return self.behind("arithmetic", lambda op: op.flags & v.MODEL)

    @cached_property
    def dispatching(self) -> int:
        """The operations that ordered or picked the items for which a model was called."""
        return reduce(or_, (loop.over for loop in self.trace.loops if loop.asks), 0)

    @cached_property
    def asks_a_model(self) -> bool:
        if self.episode.subcalls_recorded:
            return any(step.subcalls or step.children for step in self.episode.steps)
        return bool(self._kinds["reply"])

    def shown(self, op: Op) -> bool:
        """Whether its result was printed, sent to a model or submitted, or decided something that was."""
        return bool(self.bits(op) & self._shown)

    def asked(self, op: Op) -> bool:
        return bool(self.bits(op) & self.trace.asked.either)

    def answers(self, op: Op) -> bool:
        return bool(self.bits(op) & self.trace.answered.work)

    def picks_answer(self, op: Op) -> bool:
        return bool(self.bits(op) & self.trace.answered.either)

    def is_key(self, op: Op) -> bool:
        return bool(self.bits(op) & self.trace.keyed)

    def matters(self, op: Op) -> bool:
        """Whether it did more than find a place in a text or a list."""
        return self.shown(op) or not self.is_key(op)

    def printed_in(self, op: Op) -> list[int]:
        bits = self.bits(op)
        return [step for step, sink in self.trace.printed.items() if sink.either & bits]

    def copied(self, op: Op) -> bool:
        """Whether the answer was copied from output in which this operation had a part."""
        return any(
            self.provenance.from_code("output", step) or (not self.asks_a_model and self.provenance.echoes(step))
            for step in self.printed_in(op)
            if step != self.trace.answer_step or not self.trace.answered.flags & v.REPLY
        )

    def laundered(self, op: Op) -> bool:
        """Whether its result went to a model, and part of the answer first appears in a request."""
        return bool(self.bits(op) & self.trace.asked.work and self.provenance.from_code("request"))
