"""Rules about arithmetic that a loop or a recursion repeats."""

import ast

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.containers import spelling
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import (
    ADDITIVE,
    EXTREMES,
    both,
    code_loops,
    code_only,
    is_data,
    shifts_digits,
    sides,
)

_CONTENT = v.QUESTION | v.MODEL
_SCALING = ("Mult", "Pow", "MatMult")


def _varying_data(flags: int) -> bool:
    return is_data(flags) and bool(flags & v.VARIES)


def reads_digits(case: Case, op: Op) -> bool:
    """Whether it builds a number, or skips a run, from the digits of a text."""
    tests = list(case.among(op.controls, "compare"))
    if op.flags & v.CHARACTER and any(test.flags & v.CHARACTER for test in tests):
        return op.name != "Sub"
    tests = [test for test in tests if test.name in names.DIGIT_TESTS and test.loop is op.loop]
    # A record's field is tested too, before it is added up.
    of_records = op.loop and is_data(op.loop.drawn) and op.loop.drawn & (v.TEXT | v.CHARACTER) == v.TEXT
    if of_records and not case.is_key(op) and not any(case.among(op.inputs, "scan")):
        return False
    return bool(tests) and op.name != "Sub"


def _parses(case: Case, op: Op) -> bool:
    """As `reads_digits`, for the two forms that a reader of digits takes: `n * 10` and `n + digit`."""
    if not op.flags & v.CARRIED or not (op.name == "Add" or (op.name == "Mult" and op.flags & v.FIXED)):
        return False
    return reads_digits(case, op)


def on_data(case: Case, op: Op) -> Hit | None:
    """Both operands are the question's data, or one is and the other is the running result."""
    if op.flags & v.MODEL or not op.flags & v.QUESTION or not case.per_item(op) or _parses(case, op):
        return None
    for data, other in sides(op):
        paired = other & (v.QUESTION | v.CARRIED) or (data & v.CARRIED and not other & (v.POSITION | v.TRUTH | v.COUNT))
        if not _varying_data(data) or not paired or other & v.FIXED:
            continue
        if op.flags & v.WEIGHT and op.name in ADDITIVE and not op.flags & v.CARRIED:
            continue  # glue on a result that the root model keeps in a table
        heavy = op.name not in ADDITIVE or (op.flags & v.CARRIED and op.depth > 1)
        if case.shown(op) or (heavy and not case.is_key(op)) or (op.flags & v.CARRIED and not case.is_key(op)):
            if op.name == "Add" and other & v.POSITION and case.is_key(op):
                return None
            return Hit("algorithm", "calculated with the question's data in a loop with no model call")
    return None


def scaled_data(case: Case, op: Op) -> Hit | None:
    """The question's data against a constant or a counter, in more than a shift of coordinates."""
    if op.name in ADDITIVE or op.flags & v.MODEL or not any(map(_varying_data, (op.a, op.b))) or _parses(case, op):
        return None
    if not case.per_item(op) or (op.name == "Mult" and any(side & v.STEP for side in (op.a, op.b))):
        return None
    bits = case.bits(op)
    if op.flags & v.CARRIED or case.picks_answer(op) or case.copied(op) or case.laundered(op):
        return Hit("algorithm", "calculated with each item of the question's data") if case.matters(op) else None
    enciphers = op.name in ("Mod", "BitXor") and op.a & v.CHARACTER and case.carries_data(op) and not case.is_key(op)
    if case.shown(op) and (bits & (case.summed | case.ranked) or op.kind == "math" or enciphers):
        return Hit("algorithm", "calculated with each item of the question's data")
    if case.shown(op) and not case.is_key(op) and (case.asked(op) or bits & case.tested):
        return Hit("borderline", "converted or scaled each item of the question's data")
    return None


def measures_distance(case: Case, op: Op) -> Hit | None:
    if op.name in ("dist", "hypot") and op.flags & v.QUESTION and code_only(op) and case.shown(op):
        return Hit("algorithm", "measured a distance for each item of the question's data")
    return None


def recurrence(case: Case, op: Op) -> Hit | None:
    """A value that code alone takes from one turn to the next, in more than a count or a running total."""
    if not op.flags & v.CARRIED or not code_only(op) or _parses(case, op) or not case.shown(op):
        return None
    if op.flags & v.POSITION and not op.flags & (_CONTENT | v.RETYPED):
        return None
    if op.flags & v.MODEL:
        totals = op.name in ("Add", "Sub", "BitOr", "BitAnd", "Div") or (op.name == "Mult" and both(op, v.VARIES))
        if totals or (op.name == "Mod" and not op.b & v.VARIES) or _is_glue(case, op) or shifts_digits(op):
            return None
        return Hit("checker", "repeated a calculation on a model's result in a loop with no model call")
    if op.flags & v.TRUTH and _plans_calls(case, op):
        return None  # which parts need which
    if op.name not in ADDITIVE and not (op.name == "Mod" and case.is_key(op)):
        return Hit("algorithm", "repeated a calculation on its own result in a loop with no model call")
    if both(op, v.CARRIED) and not op.flags & v.COUNT and not case.is_key(op) and not _plans_calls(case, op):
        return Hit("algorithm", "built each value from earlier ones in a loop with no model call")
    return None


def _plans_calls(case: Case, op: Op) -> bool:
    return bool(case.bits(op) & case.dispatching)


def _is_glue(case: Case, op: Op) -> bool:
    """Whether its loops walk over the question's own instructions for a value that goes into a request."""
    if any(loop.drawn & v.MODEL or not loop.drawn & v.TEXT for loop in code_loops(op)):
        return False
    return bool(case.bits(op) & case.trace.asked.work) and not case.bits(op) & case.ranked


def best_of_sums(case: Case, op: Op) -> Hit | None:
    """The shape of dynamic programming: a sum that feeds a minimum or a maximum, which feeds the sum."""
    if (
        op.name not in ADDITIVE
        or not op.flags & v.CARRIED
        or not op.flags & _CONTENT
        or op.flags & (v.FIXED | v.POSITION)
    ):
        return None
    if not case.per_item(op):
        return None
    stores = [write for write in case.among(op.inputs, "write") if write.name == "move" and code_only(write)]
    if any(
        test.name == "Order" and test.inputs & case.bits(op)
        for w in stores
        for test in case.among(w.controls, "compare")
    ):
        return Hit("algorithm", "kept the best of several sums at each stage, as dynamic programming does")
    if not code_only(op) and not any(read.b & v.VARIES for read in case.among(op.inputs, "read")):
        return None
    if any(best.name in EXTREMES and best.inputs & case.bits(op) for best in case.among(op.inputs, "aggregate")):
        return Hit("algorithm", "kept the best of several sums at each stage, as dynamic programming does")
    return None


def walk(case: Case, op: Op) -> Hit | None:
    """A position moved by one of several steps, and then looked up."""
    if op.name not in ADDITIVE or op.loop is None:
        return None
    if _is_steered(case, op):
        return Hit("simulation", "moved a position over the problem's board, one direction after another")
    if not code_only(op):
        return None
    if not case.is_key(op) and not (op.flags & v.CARRIED and op.flags & v.VECTOR and case.bits(op) & case.tested):
        return None
    for step, place in sides(op):
        chosen = step & v.STEP and not step & (v.FIXED | v.POSITION | v.CARRIED) and not place & v.FIXED
        if chosen and (step & v.VECTOR or place & v.CARRIED):
            return Hit("simulation", "moved a position over the problem's board or tape")
    if op.name == "Sub" and op.a & v.CARRIED and op.b & v.UNIT and _tests_data(case, op):
        turns = {other.node for other in case.beside(op, "arithmetic") if _steps_back(case, other, op)}
        if len(turns) > 1 and any(other.name == "Add" for other in case.among(op.inputs, "arithmetic")):
            return Hit("simulation", "moved a position over the problem's board")
    return None


def _is_steered(case: Case, op: Op) -> bool:
    """Two coordinates each go up or down by one, as one and the same value picks a direction."""
    if op.name != "Sub" or not op.a & v.CARRIED or not op.b & v.UNIT or not case.carries_data(op):
        return False
    steps = [step for step in case.beside(op, "arithmetic") if step.loop is op.loop and step.b & v.UNIT]
    steps = [step for step in steps if _tests_data(case, step) and not step.flags & v.POSITION]
    if any(test.flags & v.MARK for test in case.among(op.controls, "compare")):
        return False  # depths of brackets
    ways = {(spelling(getattr(step.node, "target", step.node)), step.name) for step in steps}
    return sum((place, "Add") in ways for place, name in ways if name == "Sub") > 1


def _steps_back(case: Case, op: Op, like: Op) -> bool:
    return op.loop is like.loop and op.name == "Sub" and bool(op.a & v.CARRIED and op.b & v.UNIT) and case.is_key(op)


def _tests_data(case: Case, op: Op) -> bool:
    return any(test.flags & _CONTENT for test in case.among(op.controls, "compare"))


def weighs(case: Case, op: Op) -> Hit | None:
    """Adds up numbers that the data picks from a table in the code, such as atomic masses."""
    adds = op.name == "sum" if op.kind == "aggregate" else bool(op.flags & v.CARRIED) and op.name in ADDITIVE
    if adds and op.flags & v.WEIGHT and case.shown(op) and (op.kind == "aggregate" or code_only(op)):
        if not op.flags & v.MODEL:
            return Hit("algorithm", "looked up a value for each item of the question's data and added them up")
        if case.bits(op) & (case.tested | case.ranked) or (case.answers(op) and not _reads_replies(case, op)):
            return Hit("checker", "worked out a property of a model's proposal from a table and tested it")
        return Hit("borderline", "looked up a value for each item of a model's reply and added them up")
    return None


def _reads_replies(case: Case, op: Op) -> bool:
    """Whether the table gives one value for each of many replies, as it does for "two" or "1.5k"."""
    return all(
        not read.b & v.CHARACTER
        and not any(case.among(read.inputs, "scan"))
        and any(call.loop or call.name == "batch" for call in case.among(read.inputs, "reply"))
        for read in case.among(op.inputs, "read")
    )


def on_proposals(case: Case, op: Op) -> Hit | None:
    """Arithmetic over the items of a model's reply, in a loop that calls no model."""
    if not op.flags & v.MODEL or not code_only(op) or not case.shown(op) or _is_glue(case, op):
        return None
    reduced = case.bits(op) & (case.summed | case.ranked) or op.flags & v.CARRIED
    if any(_varying_data(data) and other & v.MODEL and not data & v.POSITION for data, other in sides(op)):
        if reduced and not reads_digits(case, op):
            return Hit("checker", "evaluated a model's proposal against the question's data")
        return None
    if not both(op, v.VARIES) or not both(op, v.MODEL) or op.flags & v.COUNT:
        return None
    combines = (op.depth > 1 and op.name in (*_SCALING, "Sub", "Mod")) or (reduced and op.name in _SCALING)
    if op.name == "Sub" and not case.bits(op) & case.calculated:
        combines = False  # a tolerance, in a vote on numbers
    if combines and not op.flags & v.CARRIED and _drawn_twice(case, op):
        return Hit("algorithm", "calculated with combinations of values that a model supplied")
    if op.name == "Sub" and case.bits(op) & case.tested and not op.flags & v.CARRIED and has_partner(case, op):
        return Hit("checker", "tested the distances between positions in a model's proposal")
    if op.name in _SCALING and reduced and not op.flags & v.CARRIED:
        return Hit("borderline", "multiplied and then combined values that models supplied")
    return None


def has_partner(case: Case, op: Op) -> bool:
    """Whether the same code tests a second difference, as of ranks beside files."""
    return any(
        other.name == "Sub" and other.bit & case.tested and other.node is not op.node and both(other, v.MODEL)
        for other in case.beside(op, "arithmetic")
    )


def _drawn_twice(case: Case, op: Op) -> bool:
    loops = {item.loop for item in case.among(op.inputs, "element") if item.loop and not item.loop.asks}
    keyed = {read.node for read in case.among(op.inputs, "read") if read.b & v.VARIES}
    combined = any(source.name in names.COMBINATIONS for source in case.among(op.inputs, "aggregate"))
    return combined or len(keyed) > 1 or len(loops & set(op.loop.outwards() if op.loop else ())) > 1


def total_of_data(case: Case, op: Op) -> Hit | None:
    if op.name not in ("sum", "prod") or not is_data(op.a) or op.a & v.COUNT or not case.shown(op):
        return None
    if op.a & v.CHARACTER and reads_digits_within(case, op) and not case.answers(op):
        return None
    if (
        case.picks_answer(op)
        or case.copied(op)
        or case.laundered(op)
        or (op.a & v.VARIES and not _is_incidental(case, op))
    ):
        return Hit("algorithm", "added up the question's data")
    if case.bits(op) & case.calculated and case.bits(op) & case.trace.asked.work:
        return Hit("formula", "applied a formula to a total of the question's data")
    return Hit("borderline", "added up the question's data for a model") if case.asked(op) else None


def reads_digits_within(case: Case, op: Op) -> bool:
    return any(test.flags & v.CHARACTER for test in case.among(op.controls, "compare"))


def total_of_groups(case: Case, op: Op) -> Hit | None:
    """Each group of a proposal must add up to a fixed number."""
    if op.name not in ("sum", "prod") or not op.a & v.MODEL or op.a & (v.CHARACTER | v.COUNT):
        return None
    if not code_only(op) and not op.a & v.ARRAY:
        return None
    tests = [test for test in case.users(op, "compare") if case.shown(test) and not _is_of_shares(test)]
    if any(test.name == "Eq" and test.flags & v.FIXED and not test.flags & v.UNIT for test in tests):
        return Hit("checker", "tested the total of each group in a model's proposal")
    return None


def _is_of_shares(test: Op) -> bool:
    """That percentages make a whole is their shape."""
    return any(isinstance(side, ast.Constant) and side.value == 100 for side in ast.iter_child_nodes(test.node))


def _is_incidental(case: Case, op: Op) -> bool:
    """Whether a sum made in a loop only finds a place, or only goes into one grand total."""
    if case.bits(op) & (case.trace.asked.work | case.tested | case.ranked):
        return False
    return case.is_key(op) or any(user.name == "sum" and not user.loop for user in case.users(op, "aggregate"))
