"""Rules about steps that only rearrange a list or a text, whoever supplied the state."""

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit

_SERIES = 3


def _is_bookkeeping(case: Case, op: Op) -> bool:
    """Whether it orders the calls to a model, or works at places that a search, a counter or chance gave."""
    if case.is_conversation or case.bits(op) & case.dispatching:
        return True
    return bool(op.b & (v.POSITION | v.CANDIDATE)) and not op.b & (v.QUESTION | v.MODEL)


def _at_named_places(op: Op) -> bool:
    return bool(op.b & (v.QUESTION | v.MODEL)) and not op.b & v.POSITION


def rearranges(case: Case, op: Op) -> Hit | None:
    """The data names the places, or the code spells out a series of edits."""
    if not case.rearranges(op) or _is_bookkeeping(case, op) or not case.shown(op) or op.b & v.POSITION:
        return None
    # Moves between fixed keys of a model's record may only rename them.
    renames = op.a & v.REPLY and not op.b & v.NUMBER and op.name != "exchange"
    series = case.rearrangements >= _SERIES and not renames and op.b & (v.COMMON | v.TEXT)
    return Hit("simulation", "rearranged the problem's state") if _at_named_places(op) or series else None


def may_rearrange(case: Case, op: Op) -> Hit | None:
    if _is_bookkeeping(case, op):
        return None
    if op.name == "substitute":
        suspect = case.picks_answer(op) or (case.shown(op) and not case.asked(op))
    elif case.rearranges(op):
        spelled = op.b & (v.COMMON | v.OWN | v.FRAGMENT) or case.rearrangements >= _SERIES
        suspect = _at_named_places(op) or bool(spelled and case.shown(op))
    else:
        drawing = op.name == "clear" and not op.a & (v.QUESTION | v.REPLY)
        suspect = case.shown(op) and _at_named_places(op) and not drawing
    return Hit("unclassified-work", "edited a list or a text that may be the problem's state") if suspect else None


def cuts_fragment(case: Case, op: Op) -> Hit | None:
    if op.name == "sub" and op.b & v.FRAGMENT and op.a & (v.QUESTION | v.REPLY) and case.carries_data(op):
        return Hit("unclassified-work", "cut a part out of a molecule's notation")
    return None
