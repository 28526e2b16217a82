"""Operations that are ordinary in themselves, in circumstances where handling text has no use for them."""

from collections.abc import Iterator

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.arithmetic import reads_digits
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import EXTREMES, code_only

_STATE = {("write", "move"), ("write", "field"), ("splice", ""), ("splice", "in place")}
_UNAIDED = _STATE | {("compare", "Without"), ("aggregate", "min")}
_FED_BACK = _STATE - {("write", "move")} | {("compare", "Order")}
_NESTED = {("compare", "In"), ("arithmetic", "Mult"), ("arithmetic", "Mod"), ("aggregate", "max")}
_DEEP = 3


def _circumstances(case: Case, op: Op) -> Iterator[str]:
    what = op.kind, op.name
    if not case.asks_a_model and (what in _UNAIDED or op.kind == "math"):
        yield "in an episode that asks no model"
    if op.generated and op.kind in ("compare", "aggregate", "write", "math"):
        yield "in code from a sub-model's reply"
    if not code_only(op):
        return
    if what in _FED_BACK and op.flags & v.CARRIED:
        yield "and fed the result back, with no model call"
    if op.name in EXTREMES and op.controls & case.bits(op):
        yield "in a loop that its own choices steer"
    if what in _NESTED and op.depth >= _DEEP:
        yield "in deeply nested loops with no model call"
    if what in _STATE and op.bit > case.replies and not op.flags & v.REPLY:
        yield "after the last call to a model"


def out_of_place(case: Case, op: Op) -> Hit | None:
    if case.is_conversation or not case.shown(op) or case.bits(op) & case.dispatching:
        return None
    if op.kind in ("arithmetic", "compare") and op.flags & v.POSITION:
        return None
    if not op.loop and case.is_spread(op):
        return None
    if op.kind == "write" and op.name == "field" and op.a & v.CHARACTER and reads_digits(case, op):
        return None  # a text with runs is being unpacked
    if op.kind == "splice" and op.b & v.CANDIDATE:
        return None  # pieces of one size
    where = next(_circumstances(case, op), None)
    return Hit("unclassified-work", f"changed or compared values {where}") if where else None
