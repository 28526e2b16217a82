"""Rules about choosing among numbers that models produced, which may be a vote or the problem's last step."""

import ast

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import EXTREMES, both, code_only, sides

_RANKS = Hit("ranks-replies", "picked the least or greatest of numbers that models produced")


def ranks_literals(case: Case, op: Op) -> Hit | None:
    own = op.a & v.NUMBER and not op.flags & ~(v.NUMBER | v.OWN | v.COMMON | v.RETYPED | v.WRITTEN)
    if op.name in EXTREMES[:2] and own and not op.inputs and (case.answers(op) or case.copied(op)):
        return Hit("ranks-replies", "picked the least or greatest of numbers that the root model wrote")
    return None


def _of_replied_numbers(case: Case, op: Op) -> bool:
    if not op.flags & v.REPLY or op.flags & (v.COUNT | v.POSITION | v.TEXT) or not op.flags & (v.NUMBER | v.PARSED):
        return False
    # Totals kept under the replies themselves are a weighted vote.
    steps = case.among(op.inputs, "arithmetic")
    return not any(read.b & v.REPLY for step in steps for read in case.among(step.inputs, "read"))


def _is_ranking(op: Op) -> bool:
    """A sort by whole replies, or with the greatest first. Others put a model's pieces in order to join them."""
    return not (op.a & v.PARSED or _is_by_label(op.node)) or any(
        isinstance(node, ast.USub) or (isinstance(node, ast.keyword) and node.arg == "reverse")
        for node in ast.walk(op.node)
    )


def _is_by_label(node: ast.AST) -> bool:
    """`key=int` and `key=lambda pair: int(pair[0])`."""
    match node:
        case ast.Call(_, _, [ast.keyword("key", ast.Name("int"))]):
            return True
        case ast.Call(_, _, [ast.keyword("key", ast.Lambda(_, ast.Call(_, [ast.Subscript(_, ast.Constant(0))])))]):
            return True
    return False


def ranks_replies(case: Case, op: Op) -> Hit | None:
    if op.name not in EXTREMES or op.flags & v.FIXED or not op.a & v.REPLY or not _of_replied_numbers(case, op):
        return None
    bits = case.bits(op)
    if op.name == "sorted":
        by_score = bits & case.outputs.guard & ~case.tested and _is_ranking(op)
        if not by_score and not bits & case.trace.ends:
            return None
    spread = case.is_spread(op)
    return _RANKS if case.picks_answer(op) or case.asked(op) or (case.is_shown_last(op) and not spread) else None


def compares_replies(case: Case, op: Op) -> Hit | None:
    if op.name != "Order" or not _of_replied_numbers(case, op):
        return None
    if any(step.flags & (v.CARRIED | v.QUESTION) for step in case.among(op.inputs, "arithmetic")):
        return None  # progress
    if both(op, v.REPLY) and not op.flags & v.FIXED:
        leads = op.controls & case.bits(op) and (case.picks_answer(op) or case.asked(op))
        if (
            leads
            and code_only(op)
            and not case.asked(op)
            and case.bits(op) & case.counted
            and case.trace.answered.flags & v.POSITION
        ):
            return Hit("algorithm", "picked a model's items greedily and counted them")
        return _RANKS if leads or (not op.loop and case.supplies_answer(op)) else None
    limited = any(own & v.REPLY and own & v.VARIES and not limit & (v.REPLY | v.UNIT) for own, limit in sides(op))
    if limited and code_only(op) and case.supplies_answer(op):
        return Hit("ranks-replies", "picked the answer by holding numbers that models produced to a limit")
    return None
