"""A look at the question: one pass that counts, sorts or totals its items, and is only printed."""

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import ADDITIVE, EXTREMES, both, is_counter

_WEAK = ("unexplained-answer", "unclassified-work", "borderline")
_OF_A_SURVEY = ("algorithm", "formula", "measurement", "computed-answer", *_WEAK)
_DEEPEST = 2


def weighed(case: Case, op: Op, hit: Hit) -> Hit | None:
    """What is left of a finding if the operation may only survey the question."""
    if hit.rule not in _OF_A_SURVEY or case.picks_answer(op) or case.asked(op) or not _is_plain(case, op):
        return hit
    if not case.shown(op) or _gives_a_result(case, op, hit):
        return hit
    if hit.rule in _WEAK:
        return hit if _may_answer(case, op) or (op.controls & case.bits(op) and not case.asks_a_model) else None
    if _may_answer(case, op) or (hit.rule != "computed-answer" and _may_be_a_step(case, op, hit)):
        return Hit("borderline", f"{hit.message}, or only surveyed the question")
    return None


def _gives_a_result(case: Case, op: Op, hit: Hit) -> bool:
    if case.episode.response is None and op.during == len(case.episode.steps) and not case.screening:
        return True  # the output is all the answer that there is
    if hit.rule == "measurement" and (op.kind == "compare" or (op.b & v.SYMBOL and op.depth)):
        return True  # the letters of each object are no part of a layout
    told = case.provenance
    confirms = hit.rule in ("algorithm", "formula") and any(
        told.echoes(step, exactly=True) for step in case.printed_in(op)
    )
    return confirms or case.is_quoted_back(op) or case.is_retyped(op)


def _may_answer(case: Case, op: Op) -> bool:
    if op.name == "sorted" and not op.a & (v.NUMBER | v.PARSED | v.COUNT):
        return case.heads_answer(op)
    if op.name == "len" and case.copied(op) and not case.carries_data(op):
        return False  # it only decided how much to print
    is_figure = any(part.isdecimal() for part in case.provenance.parts)
    return case.copied(op) or (case.concludes(op) and not (op.kind == "compare" and is_figure))


def _may_be_a_step(case: Case, op: Op, hit: Hit) -> bool:
    """Whether the root model may have gone on from its result, in a way that leaves no trace."""
    if not case.trace.answered.either & case.replies or not all(
        map(case.provenance.is_left_behind, case.printed_in(op))
    ):
        return True
    return not case.is_spread(op) and (hit.rule == "measurement" or op.depth > (op.kind == "arithmetic"))


def _is_plain(case: Case, op: Op) -> bool:
    if op.flags & (v.MODEL | v.CANDIDATE | v.WEIGHT) or op.generated or op.depth > _DEEPEST:
        return False
    if any(loop.kind in ("while", "recursion") for loop in (op.loop.outwards() if op.loop else ())):
        return False
    if (op.kind == "compare" and op.depth > 1) or (op.inputs | op.controls) & case.replies:
        return False
    steps = list(case.among(op.inputs, "arithmetic"))
    if op.kind == "arithmetic" and op.loop is None:
        ends = {end.name for end in case.among(op.inputs, "aggregate")}
        return bool(op.flags & (v.POSITION | v.COUNT)) or (op.name == "Sub" and not steps and ends == {"min", "max"})
    if op.kind == "arithmetic":
        steered = any(test.flags & v.CARRIED for test in case.among(op.controls, "compare"))
        if steered or any(case.among(op.inputs, "aggregate")):
            return False
        steps.append(op)
    elif op.kind not in ("count", "compare", "group") and op.name not in (*EXTREMES, "sum", "mean"):
        return False
    return all(_tallies(case, step) for step in steps)


def _tallies(case: Case, op: Op) -> bool:
    """A count, a running total, a length, or the class that a number falls in."""
    if is_counter(op) or not op.flags & (v.QUESTION | v.CARRIED):
        return True
    if op.name in ADDITIVE:
        return not both(op, v.CARRIED) and not any(read.b & v.VARIES for read in case.among(op.inputs, "read"))
    return op.name in ("Mod", "FloorDiv") and bool(op.b & v.FIXED) and not op.flags & v.CARRIED
