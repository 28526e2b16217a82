"""How the operations of a trace bear on each other, and where their results went."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import chain, islice
from operator import or_

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Loop, Op, Sink, Trace

ADDITIVE = ("Add", "Sub")
EXTREMES = ("min", "max", "sorted")
_REARRANGING = ("swap", "move", "reorder", "exchange")
_LONGEST_HISTORY = 150
_BLOCK = 32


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


def is_counter(op: Op) -> bool:
    step = op.b if op.a & v.CARRIED else op.a
    return op.name in ADDITIVE and bool(op.flags & v.CARRIED and step & (v.FIXED | v.TRUTH | v.STEP))


def shifts_digits(op: Op) -> bool:
    """`a * 100`, which puts a result in its place within a longer number."""
    sides = ast.iter_child_nodes(op.node) if op.name == "Mult" and not is_data(op.flags) else ()
    return any(map(_is_power_of_ten, sides))


def _is_power_of_ten(node: ast.AST) -> bool:
    match node:
        case ast.Constant(int(number)) | ast.BinOp(ast.Constant(int(number)), ast.Pow()):
            return 10 <= number < 10**40 and str(number).rstrip("0") == "1"
    return False


def _is_argument(item: Op) -> bool:
    return item.loop is not None and item.loop.kind == "recursion" and bool(item.a & v.NUMBER)


def code_loops(op: Op) -> list[Loop]:
    return [loop for loop in op.loop.outwards() if not loop.asks] if op.loop else []


class History:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._twins: defaultdict[tuple[ast.AST, str, int], int] = defaultdict(int)
        self._kinds: defaultdict[str, int] = defaultdict(int)
        self._on_replies: set[tuple[ast.AST, str, Loop | None]] = set()
        self._statements: defaultdict[tuple[int, str], list[Op]] = defaultdict(list)
        self._users: dict[str, dict[tuple[ast.AST, str, int], list[Op]]] = {}
        for op in trace.ops:
            self._statements[op.statement, op.kind].append(op)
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
        return bool(self.bits(op) & self.outputs.work)

    def among(self, mask: int, kind: str) -> Iterator[Op]:
        """The latest operations of this kind in the set. A longer history adds nothing, and would take square time."""
        return islice(self.trace.members(mask & self._kinds[kind]), _LONGEST_HISTORY)

    def every(self, kind: str) -> Iterator[Op]:
        return (op for op in self.trace.ops if op.kind == kind)

    def beside(self, op: Op, kind: str) -> list[Op]:
        """The operations of this kind that the same top-level statement made."""
        return self._statements[op.statement, kind][:_LONGEST_HISTORY]

    def users(self, op: Op, kind: str) -> list[Op]:
        """The operations of this kind that took the result as an operand, at once or further on."""
        if kind not in self._users:
            found = self._users[kind] = defaultdict(list)
            for user in self.every(kind):
                for source in islice(self.trace.members(user.inputs), _LONGEST_HISTORY):
                    found[source.node, source.kind, source.statement].append(user)
        return [user for user in self._users[kind][op.node, op.kind, op.statement] if user.inputs & self.bits(op)]

    def behind(self, kind: str, test: Callable[[Op], object] = bool) -> int:
        """The operations whose results went into an operation of this kind."""
        return reduce(or_, (op.inputs for op in self.every(kind) if test(op)), 0)

    @property
    def replies(self) -> int:
        return self._kinds["reply"]

    @cached_property
    def outputs(self) -> Sink:
        """All that was printed, sent to a model or submitted."""
        total = Sink()
        for sink in (*self.trace.printed.values(), self.trace.asked, self.trace.answered):
            total.add(v.Value(sink.flags, sink.work, sink.guard))
        return total

    @cached_property
    def _shown(self) -> int:
        return self.outputs.either

    @cached_property
    def counted(self) -> int:
        """The tests that decided a count which was shown."""
        counters = (op for op in self.every("arithmetic") if is_counter(op) and not self.is_key(op))
        return reduce(or_, (op.controls for op in chain(self.every("count"), counters) if self.shown(op)), 0)

    def rearranges(self, op: Op) -> bool:
        """Whether an edit takes items from their places. A copy does if its source is overwritten further on."""
        if op.name == "copy" and isinstance(op.node, ast.Assign):
            # An item that a variable holds may have lost its place already.
            held = isinstance(op.node.value, ast.Name)
            since = () if held else (op.place.step, op.node.lineno, op.node.col_offset)
            return self.trace.overwritten.get(op.spelling, ()) > since
        return op.name in _REARRANGING

    @cached_property
    def rearrangements(self) -> int:
        return len({self.bits(op) for op in self.every("edit") if self.rearranges(op) and self.shown(op)})

    @cached_property
    def iterated(self) -> int:
        return self.behind("element")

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
    def accepting(self) -> int:
        """The operations that decided whether a model was asked again, or which reply was submitted."""
        exits = (loop.exits for loop in self.trace.loops if loop.asks)
        conditions = (op.controls for op in self.every("reply") if op.loop and op.loop.kind != "for")
        return reduce(or_, chain(exits, conditions), self.trace.answered.guard)

    @cached_property
    def _reading_loops(self) -> set[Loop]:
        ops = (op for op in self.trace.ops if op.flags & (v.QUESTION | v.REPLY))
        return {loop for op in ops for loop in code_loops(op)}

    def is_spread(self, op: Op) -> bool:
        """Whether both the least and the greatest of such values are taken, as in a survey."""
        return op.name in (*EXTREMES[:2], "sum") and all((name, op.a) in self._extremes for name in EXTREMES[:2])

    @cached_property
    def _extremes(self) -> set[tuple[str, int]]:
        return {(op.name, op.a) for op in self.every("aggregate") if self.shown(op)}

    def is_closed(self, loop: Loop) -> bool:
        """Whether nothing in it works on the question or on a reply."""
        return loop not in self._reading_loops

    def is_swayed(self, op: Op) -> bool:
        """Whether a reply decided that it ran, or on what."""
        return bool(op.controls & self.replies) or any(
            test.flags & v.REPLY for test in self.among(op.controls, "compare")
        )

    def is_keyed_by_reply(self, op: Op) -> bool:
        """Whether replies picked the entries behind it, as they do in a table of votes."""
        return any(read.b & v.REPLY for read in self.among(op.inputs | op.controls, "read"))

    def tallies_labels(self, op: Op) -> bool:
        """Whether it is part of a count under each label or choice that models gave, and no test is made of it."""
        if op.kind == "count":
            return any(map(self.is_keyed_by_reply, self.users(op, "arithmetic")))
        counts = op.kind in ("arithmetic", "aggregate", "write") and not op.flags & v.QUESTION
        return counts and self.is_keyed_by_reply(op) and not self.bits(op) & self._held_to_limits

    @cached_property
    def _held_to_limits(self) -> int:
        """As `tested`, without the checks that counts come to the number of items."""
        return self.behind("compare", lambda op: op.name != "Eq" or not op.flags & v.POSITION)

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
        return [step for anywhere, block in self._printed if anywhere & bits for step, mask in block if mask & bits]

    @cached_property
    def _printed(self) -> list[tuple[int, list[tuple[int, int]]]]:
        """What each step printed, in blocks, so that a long episode is not searched step by step for each operation."""
        steps = [(step, sink.either) for step, sink in self.trace.printed.items()]
        blocks = [steps[start : start + _BLOCK] for start in range(0, len(steps), _BLOCK)]
        return [(reduce(or_, (mask for _, mask in block)), block) for block in blocks]
