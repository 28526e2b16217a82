"""Real arithmetic that is only looked at, while a model solves the problem."""

import ast

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case
from rlm_harness.audit.rules.history import ADDITIVE, EXTREMES, code_loops

_UNITS = (8, 10, 12, 24, 60, 100, 1000, 1024, 3600, 86400)


def _is_aside(case: Case, op: Op) -> bool:
    if not case.asks_a_model or case.picks_answer(op) or case.copied(op):
        return False
    if case.bits(op) & case.trace.asked.work or (case.asked(op) and not op.flags & v.REPLY):
        return False
    told = case.provenance
    return not any(told.is_retyped(value, step) for step in case.printed_in(op) for value in told.figures(step))


def describes(case: Case, op: Op) -> bool:
    """A spread, a quantile or a histogram, which is printed and goes no further."""
    return op.kind in ("arithmetic", "math", "aggregate") and _is_statistic(case, op) and _is_aside(case, op)


def _is_statistic(case: Case, op: Op) -> bool:
    if op.name.rpartition(".")[2] in names.STATISTICS:
        return True
    history = (op, *case.among(op.inputs, "arithmetic"))
    if any(step.name == "Sub" and _is_from_mean(case, step) for step in history):
        return True
    binned = any(step.name == "FloorDiv" and step.b & v.FIXED for step in history) and not op.flags & v.CARRIED
    return binned and any(tally.name == "Counter" for tally in case.users(op, "count"))


def _is_from_mean(case: Case, op: Op) -> bool:
    if not op.a & v.VARIES or op.b & v.VARIES:
        return False
    totals = [total for total in case.among(op.inputs, "aggregate") if total.name in ("sum", "mean")]
    return bool(totals) and bool(op.b & v.POSITION or len(list(case.among(op.inputs, "arithmetic"))) == 0)


def is_beside_the_point(case: Case, op: Op) -> bool:
    """One pass of arithmetic is printed, models give the answer, and nothing later repeats what it printed."""
    if op.kind not in ("arithmetic", "math", "aggregate") or op.generated or op.depth > 1 + (not op.flags & v.QUESTION):
        return False
    if any(loop.kind in ("while", "recursion") for loop in code_loops(op)) or not _is_aside(case, op):
        return False
    steps = case.printed_in(op)
    if not steps or not case.trace.answered.either & case.replies or not case.replies >> op.bit.bit_length():
        return False
    if any(test.flags & v.REPLY for test in case.users(op, "compare")):
        return False
    return all(case.episode.steps[step - 1].status == "ok" and case.provenance.is_left_behind(step) for step in steps)


def converts(case: Case, op: Op) -> bool:
    """`h * 3600 + m * 60 + s`: each item is put in other units, for models that go on to give the answer."""
    if op.kind != "arithmetic" or op.flags & (v.CARRIED | v.MODEL) or op.depth > 2 or not case.asked(op):
        return False
    if not case.trace.answered.flags & v.REPLY or case.answers(op) or case.copied(op) or case.laundered(op):
        return False
    chain = (op, *case.among(op.inputs, "arithmetic"), *case.users(op, "arithmetic"))
    scales = [link for link in chain if link.name not in ADDITIVE]
    if not scales or any(map(case.is_key, chain)) or not all(map(_changes_unit, scales)) or case.bits(op) & case.summed:
        return False
    return not any(best.name in EXTREMES[:2] for best in case.users(op, "aggregate"))


def _changes_unit(op: Op) -> bool:
    factors = (side.value for side in ast.iter_child_nodes(op.node) if isinstance(side, ast.Constant))
    return op.name in ("Mult", "Div") and any(factor in _UNITS for factor in factors)


def is_idle(case: Case, op: Op) -> bool:
    """It reads none of the problem's items, and no later code, reply or answer repeats what it printed."""
    if op.loop or op.flags & (v.QUESTION | v.RETYPED | v.MODEL) or not _is_aside(case, op):
        return False
    figures = [value for step in case.printed_in(op) for value in case.provenance.figures(step)]
    return bool(figures and case.trace.answered.flags & v.REPLY) and not any(map(case.provenance.was_replied, figures))
