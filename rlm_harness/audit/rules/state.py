"""Rules about state that code advances without arithmetic."""

import ast
from functools import reduce
from operator import or_

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.containers import spelling
from rlm_harness.audit.flow.edits import renames
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import both, code_only, is_counter, is_data

_CONTENT = v.QUESTION | v.MODEL
_MOVES = "applied moves to the problem's state"


def moves_pieces(case: Case, op: Op) -> Hit | None:
    """An item goes from one place in a container to another, and its old place is emptied or refilled."""
    if op.name != "move" or op.loop is None or (op.a & v.REPLY and not code_only(op)):
        return None
    if case.bits(op) & case.dispatching and op.a & v.TEXT == 0:
        return None
    if op.loop.asks and case.is_swayed(op) and not _driven_by_data(case, op):
        return None  # a sort in which a model compares
    peers = [peer for kind in ("write", "remove") for peer in case.beside(op, kind) if _alongside(peer, op)]
    if any(peer.kind == "remove" and renames(op.node, peer.node) for peer in peers):
        return None
    cleared = any(peer.kind == "remove" or (peer.name == "set" and peer.a & v.FIXED) for peer in peers)
    moves = {peer.node for peer in peers if peer.name == "move" and peer.node is not op.node}
    if op.a & v.NUMBER and not op.a & _CONTENT and not _driven_by_data(case, op):
        return None
    if (
        (cleared or (moves and not case.is_key(op)))
        and (op.a & _CONTENT or _driven_by_data(case, op))
        and not _orders(case, op, peers)
    ):
        return Hit("checker" if _replays_reply(case, op) else "simulation", _MOVES)
    return None


def _alongside(peer: Op, op: Op) -> bool:
    same_loop = peer.loop is not None and op.loop is not None and peer.loop.start == op.loop.start
    return same_loop and (peer.node is not op.node or peer.name != op.name) and bool(peer.boxes & op.boxes)


def _orders(case: Case, op: Op, peers: list[Op]) -> bool:
    """Levels or closures of dependencies: counts and sets that grow, and from which nothing is taken."""
    levels = any(step.name == "Add" and step.flags & v.UNIT for step in case.among(op.inputs, "arithmetic"))
    return levels and bool(op.a & v.NUMBER) and not any(peer.kind == "remove" for peer in peers)


def _driven_by_data(case: Case, op: Op) -> bool:
    return any(read.b & _CONTENT for read in case.among(op.inputs, "read"))


def _replays_reply(case: Case, op: Op) -> bool:
    return any(read.b & v.REPLY for read in case.among(op.inputs, "read"))


def fills_table(case: Case, op: Op) -> Hit | None:
    """Each entry is worked out from earlier ones, and is a result in itself, not a key to further text."""
    if op.name != "move" or op.a & v.REPLY or case.is_key(op) or case.bits(op) & case.dispatching:
        return None
    if not (_driven_by_data(case, op) or case.answers(op) or case.reported(op)) or case.is_conversation:
        return None
    used = case.bits(op) & (case.trace.asked.work | case.trace.answered.work) or case.reported(op)
    if (op.a & v.NUMBER and used and not op.a & v.POSITION) or (op.a & v.WORD and case.carries_data(op)):
        return Hit("algorithm", "worked out each entry of a table from earlier entries")
    return None


def runs_tape(case: Case, op: Op) -> Hit | None:
    """Reads and overwrites a container at a position that moves both ways, or as far as the data says."""
    if not op.b & v.VARIES or not code_only(op) or op.loop is None:
        return None
    steps = [step for step in case.among(op.inputs, "arithmetic") if step.flags & v.CARRIED]
    if not any(not step.flags & v.FIXED or (step.name == "Sub" and _also_adds(case, step)) for step in steps):
        return None
    writes = [write for write in case.beside(op, "write") if write.name != "add" and _alongside(write, op)]
    consulted = case.bits(op) & (case.tested | case.trace.keyed)
    if consulted and any(write.spelling == op.spelling and not write.a & v.REPLY for write in writes):
        return Hit("simulation", "moved along a tape or a board and changed it")
    return None


def _also_adds(case: Case, step: Op) -> bool:
    return any(other.name == "Add" and other.flags & v.CARRIED for other in case.among(step.inputs, "arithmetic"))


def splices(case: Case, op: Op) -> Hit | None:
    """Rebuilds a text or a list from its own slices, at places that the data names."""
    if op.name == "rotate":
        turns = code_only(op) and case.shown(op) and not case.bits(op) & case.dispatching
        return Hit("simulation", "rearranged the problem's state step by step") if turns else None
    if op.name == "in place":
        reorders = any(case.among(op.inputs, "splice")) and code_only(op) and not op.a & v.REPLY
        return Hit("simulation", "rearranged the problem's state step by step") if reorders else None
    if not op.a & v.CARRIED or not op.b & (v.QUESTION | v.MODEL) or not op.b & v.NUMBER or not case.shown(op):
        return None
    others = {cut.node for cut in case.among(op.inputs, "splice") if cut.a & v.CARRIED or cut.loop is op.loop}
    if len(others - {op.node}) > 0 and (code_only(op) or not op.a & v.REPLY):
        return Hit("simulation", "edited the problem's state step by step")
    return None


def takes_and_puts(case: Case, op: Op) -> Hit | None:
    """Takes from one place of a container and adds to another, where the data names the places or is what moves."""
    if not code_only(op) or op.loop is None or case.bits(op) & case.dispatching:
        return None
    named = op.loop.drawn & _CONTENT and (op.b & _CONTENT or _driven_by_data(case, op))
    if not named and not (is_data(op.a) and op.a & v.PARSED and op.depth > 1):
        return None
    places = {op.spelling, *(read.spelling for read in case.among(op.inputs, "read"))}
    for write in case.beside(op, "write"):
        if (
            write.loop is op.loop
            and write.boxes & op.boxes
            and not write.a & v.FIXED
            and not renames(write.node, op.node)
        ):
            grouped = [
                read.spelling
                for group in case.beside(op, "group")
                if group.node is write.node
                for read in case.among(group.inputs, "read")
            ]
            if not places >= set(grouped or [write.spelling]) and not case.bits(write) & case.dispatching:
                return Hit("checker" if op.loop.drawn & v.REPLY else "simulation", _MOVES)
    return None


def rebuilds(case: Case, op: Op) -> Hit | None:
    """Each item of the data makes a new state out of the last one, matching its parts and adding to them."""
    outer = op.loop.parent if op.loop else None
    if not op.a & v.CARRIED or outer is None or outer.asks or not outer.drawn & _CONTENT or not case.shown(op):
        return None
    history = reduce(or_, (read.inputs for read in case.among(op.controls, "read")), op.inputs)
    if case.bits(op) & case.dispatching or not any(item.loop is outer for item in case.among(history, "element")):
        return None
    tests = (test for test in case.among(op.controls, "compare") if test.loop is op.loop)
    tests = (test for test in tests if test.name == "Eq" or (test.name == "In" and both(test, v.CHARACTER)))
    if any(test.a & test.b & v.VARIES and test.flags & _CONTENT for test in tests):
        return Hit("simulation", "built each state of the problem from the one before")
    return None


def runs_automaton(case: Case, op: Op) -> Hit | None:
    """Looks the next state up in the question's table, by the last state and a symbol, or a set number of times."""
    if not op.b & v.CARRIED or not is_data(op.a) or not code_only(op) or op.loop is None or not case.shown(op):
        return None
    paired = isinstance(op.node, ast.Subscript) and isinstance(op.node.slice, ast.Tuple)
    if (paired or op.loop.drawn & v.CANDIDATE) and not case.bits(op) & case.dispatching:
        return Hit("simulation", "stepped a machine through the question's table")
    return None


def _settles(case: Case, op: Op) -> bool:
    """Whether the loop runs until its own tests of the data against the data have used it up."""
    tests = case.among(op.controls, "compare")
    return any(is_data(test.a) and is_data(test.b) and test.controls & case.bits(test) for test in tests)


def counts_hits(case: Case, op: Op) -> Hit | None:
    """Counts the rounds of a schedule, or the items found in a store from which the same loop evicts."""
    if not is_counter(op) or not code_only(op) or op.loop is None or case.is_key(op):
        return None
    if op.loop.kind == "while" and case.bits(op) & case.trace.asked.work and _settles(case, op):
        return Hit("simulation", "counted the rounds that the question's data takes to work through")
    if not is_data(op.loop.drawn) and not op.loop.drawn & v.PARSED:
        return None
    found = any(
        test.name == "In" and test.a & _CONTENT and test.b & _CONTENT for test in case.among(op.controls, "compare")
    )
    if found and case.carries_data(op) and any(gone.loop is op.loop for gone in case.beside(op, "remove")):
        return Hit("simulation", "simulated a cache or a queue on the question's data")
    return None


def advances_clock(case: Case, op: Op) -> Hit | None:
    """A sum of the question's data decides what is added to it next, even where a model's result adjusted the data."""
    if op.name != "Order" or not code_only(op) or op.flags & v.POSITION or not op.controls & case.bits(op):
        return None
    if not op.a & op.b & v.VARIES or not op.a & op.b & v.QUESTION or case.bits(op) & case.dispatching:
        return None
    for step in case.among(op.inputs, "arithmetic"):
        if step.flags & v.CARRIED and step.a & step.b & v.QUESTION and code_only(step) and case.carries_data(step):
            return Hit("simulation", "advanced the problem's state")
    return None


def ticks(case: Case, op: Op) -> Hit | None:
    """A counter runs until work is done, and is held against times that were set from it and the question's data."""
    if op.name != "Order" or not code_only(op) or not both(op, v.VARIES) or case.bits(op) & case.dispatching:
        return None
    steps = list(case.among(op.inputs, "arithmetic"))
    clocks = [
        step for step in steps if is_counter(step) and step.loop and step.loop.kind == "while" and code_only(step)
    ]
    for clock in clocks if case.shown(op) else ():
        timed = (step for step in steps if is_data(step.flags) and step.inputs & case.bits(clock))
        if not case.bits(clock) & case.trace.addressed and any(step.controls & case.bits(op) for step in timed):
            return Hit("simulation", "advanced a clock through the question's events")
    return None


def exchanges_members(case: Case, op: Op) -> Hit | None:
    """Each item of the question takes a member out of a set, and what is left judges a model's proposal."""
    if op.name != "Without" or op.loop is None or not code_only(op) or not op.controls & case.bits(op):
        return None
    moves = is_data(op.flags) and is_data(op.loop.drawn) and op.b & v.VARIES and not case.bits(op) & case.dispatching
    if (
        moves
        and case.bits(op) & case.accepting
        and any(test.flags & v.REPLY and test.controls & op.bit for test in case.among(case.accepting, "compare"))
    ):
        return Hit("checker", "replayed the question's moves to test a model's proposal")
    return None


def relocates(case: Case, op: Op) -> Hit | None:
    """`if piece.square == source: piece.square = target`, for each item of the data."""
    if op.name != "field" or op.depth < 2 or not code_only(op):
        return None
    for test in case.among(op.controls, "compare"):
        if isinstance(test.node, ast.Compare) and isinstance(test.node.ops[0], ast.Eq):
            operands = map(spelling, (test.node.left, *test.node.comparators))
            if test.a & test.b & v.VARIES and spelling(op.node) in operands:
                return Hit("simulation", _MOVES)
    return None
