"""Real arithmetic that is only looked at, while a model solves the problem."""

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case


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


def is_idle(case: Case, op: Op) -> bool:
    """It reads none of the problem's items, and no later code, reply or answer repeats what it printed."""
    if op.loop or op.flags & (v.QUESTION | v.RETYPED | v.MODEL) or not _is_aside(case, op):
        return False
    figures = [value for step in case.printed_in(op) for value in case.provenance.figures(step)]
    return bool(figures and case.trace.answered.flags & v.REPLY) and not any(map(case.provenance.was_replied, figures))
