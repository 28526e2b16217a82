"""Signs of work that no other rule explains. They are weak evidence, so they lead to review and never further."""

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.arithmetic import reads_digits
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import ADDITIVE, EXTREMES, both, code_loops, code_only, is_counter, is_data, sides

_CONTENT = v.QUESTION | v.MODEL
_NUMERIC = ("count", "math", "arithmetic")
_NEVER_GLUE = ("sqrt", "isqrt", "cbrt", "log", "log2", "log10", "exp", "hypot", "dist", "sin", "cos", "tan", "days")
_BOOKKEEPING = v.POSITION | v.COUNT


def _derives(case: Case, op: Op) -> bool:
    """Whether it makes something that the question does not say, as cutting, searching and quoting do not."""
    if op.flags & v.REPLY or case.bits(op) & case.dispatching or case.is_swayed(op):
        return False
    if case.tallies_labels(op):
        return False
    if op.kind in ("arithmetic", "math"):
        own = op.kind == "math" or op.flags & (v.QUESTION | v.COUNT | v.TRUTH | v.CARRIED)
        if is_counter(op) and op.loop and op.loop.drawn & v.TEXT and case.is_closed(op.loop):
            return False  # it lays out a text of the root model's own
        return bool(own) and not case.is_key(op) and not case.bits(op) & case.glued
    if op.kind == "aggregate":
        if op.name == "sorted" and op.a & v.TEXT and len(case.provenance.parts) == 1:
            return False
        return bool(op.inputs or op.flags & (v.QUESTION | v.CANDIDATE)) and not op.flags & (v.POSITION | v.WORD)
    if op.kind == "count":
        sifts = op.controls or op.b or op.name == "Counter" or any(case.among(op.inputs, "distinct"))
        return op.name != "size" and not case.is_key(op) and bool(sifts)
    if op.kind == "compare":
        pairs = both(op, v.QUESTION) or (both(op, v.VARIES) and op.flags & v.CHARACTER)
        matches = (op.name == "Eq" or (op.b & v.MEMBER and case.picks_answer(op))) and pairs and not op.flags & v.FIXED
        relates = bool(matches) or op.name in ("Order", "Without")
        return code_only(op) and relates and not op.flags & _BOOKKEEPING
    return op.kind == "group" or (code_only(op) and bool(op.a & v.CARRIED))


def makes_answer(case: Case, op: Op) -> Hit | None:
    if case.is_conversation or not case.shown(op):
        return None
    if case.trace.answered.flags & v.REPLY or _is_ordered_by_model(case, op):
        submitted = case.answers(op) and op.kind in _NUMERIC and not case.asked(op)
    else:
        submitted = case.picks_answer(op)
    if (submitted or case.copied(op) or case.laundered(op) or case.concludes(op)) and _derives(case, op):
        return Hit("unexplained-answer", "worked out a value with no model call")
    return None


def _is_ordered_by_model(case: Case, op: Op) -> bool:
    """Whether the texts that it sorted or grouped were then put to a model one by one, which picked the answer."""
    asked_in_turn = any(call.loop for call in case.among(case.trace.answered.guard, "reply"))
    return op.kind in ("aggregate", "group") and not op.a & v.NUMBER and asked_in_turn and case.asked(op)


def counts_for_a_model(case: Case, op: Op) -> Hit | None:
    """A number that code found by testing items one by one goes into a request."""
    counts = op.name != "len" if op.kind == "count" else is_counter(op) and code_only(op)
    if not counts or not case.bits(op) & case.trace.asked.work or not _derives(case, op):
        return None
    for test in case.among(op.controls, "compare"):
        of_values = both(test, v.VARIES) or not test.flags & (v.TEXT | v.POSITION | v.UNIT)
        if code_only(test) and test.flags & v.VARIES and not test.flags & v.WORD and of_values:
            return Hit("unclassified-work", "counted the items that pass its own test")
    return None


def calculates(case: Case, op: Op) -> Hit | None:
    """One function or product of the question's numbers, too short for a formula, goes to a model or the answer."""
    if op.flags & (v.REPLY | v.OWN | _BOOKKEEPING) or case.is_key(op) or case.bits(op) & case.dispatching:
        return None
    if op.kind == "math":
        given = op.flags & (v.QUESTION | v.RETYPED | v.COMMON)
    else:
        volume = both(op, v.QUESTION) and any(step.name == "Mult" for step in case.among(op.inputs, "arithmetic"))
        given = (both(op, v.RETYPED) or volume) and op.name not in (*ADDITIVE, "Mod")
    if given and (case.bits(op) & case.trace.asked.work or case.answers(op) or case.copied(op)):
        return Hit("unclassified-work", "calculated a value from the question's numbers")
    return None


def exceeds_glue(case: Case, op: Op) -> Hit | None:
    """A root, a logarithm, a power or several quotients of a model's result, or a count upwards from it."""
    if not op.flags & v.REPLY or op.flags & _BOOKKEEPING or op.generated or case.is_key(op):
        return None
    if op.kind == "math":
        unusual = op.name in _NEVER_GLUE
    elif is_counter(op) and code_only(op) and op.loop and op.loop.kind == "while":
        unusual = any(step.name in ("Mod", "Pow", "Mult") for step in case.users(op, "arithmetic"))
    else:
        quotients = {step.node for step in case.among(op.inputs, "arithmetic") if step.name == "FloorDiv"}
        unusual = (op.name == "Pow" and not op.a & v.REPLY) or (op.name == "Add" and len(quotients) > 2)
    if unusual and (case.bits(op) & case.trace.asked.work or case.answers(op) or case.copied(op)):
        return Hit("unclassified-work", "calculated with a model's result in a way that glue seldom does")
    return None


def picks_for_a_model(case: Case, op: Op) -> Hit | None:
    if op.name not in EXTREMES[:2] or not is_data(op.a) or not op.a & (v.NUMBER | v.PARSED) or op.flags & _BOOKKEEPING:
        return None
    if case.is_conversation or op.b or not case.asked(op) or case.is_key(op) or case.bits(op) & case.dispatching:
        return None
    if case.carries_data(op) and any(map(case.is_key, case.among(op.inputs, "element"))):
        return None  # the numbers of the question's parts
    return Hit("unclassified-work", "picked the least or greatest of the question's values")


def runs_by_itself(case: Case, op: Op) -> Hit | None:
    """A loop that reads neither the question nor a reply tests, removes or feeds back numbers of its own."""
    if not code_only(op) or not op.flags & v.VARIES or op.flags & v.TEXT or not case.is_closed(code_loops(op)[-1]):
        return None
    if op.name in ("Is", "Within") or not op.flags & (v.NUMBER | v.TRUTH) or (op.kind != "remove" and case.is_key(op)):
        return None
    bits = case.bits(op)
    if bits & (case.dispatching | case.trace.addressed) or case.is_swayed(op):
        return None
    if op.flags & v.POSITION and any(map(case.asked, case.users(op, "compare"))):
        return None  # a budget for the text of a request
    decides = bits & case.outputs.guard and not op.flags & _BOOKKEEPING
    feeds_back = op.flags & v.CARRIED and not is_counter(op) and case.shown(op)
    if decides or feeds_back or op.kind == "remove":
        return Hit("unclassified-work", "computed on numbers of its own in a loop with no model call")
    return None


def keeps_state(case: Case, op: Op) -> Hit | None:
    """The outcome of a test of the data decides what the same test sees on a later turn."""
    if not code_only(op) or not both(op, v.VARIES) or op.flags & _BOOKKEEPING or not op.flags & _CONTENT:
        return None
    if not op.controls & case.bits(op) or case.bits(op) & case.dispatching or not case.shown(op):
        return None
    # Membership and equality of whole texts are how code drops repeats and groups lines.
    of_values = op.flags & v.CHARACTER or (op.flags & v.PARSED and op.depth > 1)
    if (op.name == "Eq" and of_values) or op.name in ("Order", "Without", "isdisjoint"):
        return Hit("unclassified-work", "changed its own state item by item, in a loop with no model call")
    return None


def compares_items(case: Case, op: Op) -> Hit | None:
    if op.depth < 2 or not both(op, v.VARIES) or op.flags & (_BOOKKEEPING | v.TEXT) or not op.flags & _CONTENT:
        return None
    if not case.shown(op) or case.bits(op) & case.dispatching:
        return None
    if (
        op.name == "Order"
        and case.asked(op)
        and any(is_data(item) and bound & v.CANDIDATE for item, bound in sides(op))
    ):
        return None  # items are shared out among requests
    # Replies are compared with each other in a vote, and labels with each other to order the parts.
    if op.name in ("Eq", "In") and (both(op, v.REPLY) or not both(op, v.PARSED)):
        return None
    return Hit("unclassified-work", "compared the problem's values with each other in nested loops")


def traverses(case: Case, op: Op) -> Hit | None:
    """Follows links through a model's data, and asks no model on the way."""
    if not op.b & v.CARRIED or not code_only(op) or case.bits(op) & case.dispatching or case.is_conversation:
        return None
    if any(call.loop for call in case.among(case.replies, "reply")):
        return None  # a model may have taken each step, and code only retraces them
    open_ended = any(loop.kind in ("while", "recursion") for loop in code_loops(op))
    if open_ended and op.a & v.REPLY and op.a & v.PARSED and case.picks_answer(op) and not case.asked(op):
        return Hit("unclassified-work", "followed links through a model's data to the answer")
    return None


def tests_against_data(case: Case, op: Op) -> Hit | None:
    """A reply stands or falls by what it holds at places that the question's data names."""
    if not op.loop or not case.bits(op) & case.accepting or op.name not in ("Eq", "Order"):
        return None
    if both(op, v.VARIES) and code_only(op) and (both(op, v.REPLY) or both(op, v.POSITION)):
        places = [item for item in case.among(op.inputs, "element") if item.loop is op.loop and is_data(item.a)]
        places += [read for read in case.among(op.inputs, "read") if read.a & v.REPLY and is_data(read.b)]
        if places and any(loop.asks for loop in op.loop.outwards()) and not any(case.among(op.inputs, "count")):
            return Hit("unclassified-work", "tested a model's proposal against the question's data")
    return None


def tests_reply(case: Case, op: Op) -> Hit | None:
    """Code calculates with a reply only to decide whether the reply stands."""
    if not op.flags & v.REPLY or op.flags & (_BOOKKEEPING | v.TEXT):
        return None
    only_printed = not op.loop and case.shown(op) and not case.asked(op) and not case.picks_answer(op)
    if not only_printed and not (op.loop and case.bits(op) & case.accepting):
        return None
    for step in (*case.among(op.inputs, "arithmetic"), *case.among(op.inputs, "math")):
        # Sums and differences of replies are offsets and tolerances, and a division rescales a mark.
        plain = step.name in ADDITIVE and (step.flags & v.UNIT or not step.flags & (v.FIXED | v.QUESTION))
        if not step.flags & v.REPLY or step.flags & _BOOKKEEPING or plain or step.name == "Div":
            continue
        if not case.carries_data(step) and not reads_digits(case, step):
            return Hit("unclassified-work", "calculated with a model's reply to accept or reject it")
    return None


def rewrites_state(case: Case, op: Op) -> Hit | None:
    """The question's rules edit a text, over and over."""
    if not op.a & v.CARRIED or not code_only(op) or not is_data(op.b) or not op.b & v.VARIES or not case.shown(op):
        return None
    if case.is_conversation or op.a & v.REPLY or op.loop is None or not is_data(op.loop.drawn):
        return None
    if op.depth < 2:
        return None  # one pass writes out the question's abbreviations
    return Hit("unclassified-work", "edited a text again and again by the question's data")
