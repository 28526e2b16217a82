"""Rules for a question about records that code answered: a tally, an extreme, a comparison or a decoding."""

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import EXTREMES, both, code_loops, code_only, is_counter, is_data

_KEYWORD_TESTS = ("In", "startswith", "endswith")
_MORE_THAN_A_SEARCH = 3
_LITERAL = v.TEXT | v.FIXED


def _gives_answer(case: Case, op: Op) -> bool:
    """Directly, by way of printing and retyping, or through a model that only words it."""
    if op.flags & v.REPLY or (case.is_swayed(op) and not (is_data(op.a) and op.a & v.NUMBER)):
        return False
    return case.supplies_answer(op) or (case.laundered(op) and not case.is_conversation)


def _tests(case: Case, op: Op) -> list[Op]:
    return [test for test in case.among(op.controls, "compare") if is_data(test.flags) and code_only(test)]


def _counts_data(case: Case, op: Op) -> bool:
    if op.kind == "arithmetic":
        keys = case.among(op.inputs, "read")
        return is_counter(op) and (any(is_data(read.b) for read in keys) or bool(_tests(case, op)))
    return op.name != "size" and (is_data(op.a) or bool(_tests(case, op)))


def _counts_behind(case: Case, op: Op) -> list[Op]:
    found = (*case.among(op.inputs, "count"), *case.among(op.inputs, "arithmetic"))
    return [count for count in found if _counts_data(case, count)]


def _is_by_kind(case: Case, count: Op) -> bool:
    """Whether it keeps a count for each value that the data holds."""
    keyed = count.kind == "arithmetic" and any(is_data(read.b) for read in case.among(count.inputs, "read"))
    return keyed or count.name in ("Counter", "items")


def extreme(case: Case, op: Op) -> Hit | None:
    """The answer is the least, the greatest or the most frequent of the question's items."""
    if op.name not in EXTREMES or not _gives_answer(case, op) or (case.is_spread(op) and not case.picks_answer(op)):
        return None
    # A tally for each passage only ranks them to be read.
    if any(_is_by_kind(case, n) and (n.kind != "count" or n.depth <= op.depth) for n in _counts_behind(case, op)):
        return Hit("computed-answer", "tallied the question's items to find the answer")
    if not is_data(op.a) or op.a & (v.POSITION | v.COUNT) or op.b & v.FIXED:
        return None
    # Texts are sorted to be read in order, and that is no result.
    if op.name != "sorted" or (op.a & (v.NUMBER | v.PARSED) and (case.picks_answer(op) or case.heads_answer(op))):
        return Hit("computed-answer", f"found the answer by applying `{op.name}` to the question's data")
    return None


def tallies(case: Case, op: Op) -> Hit | None:
    """The answer is a count that takes more than a search for a keyword."""
    if not _counts_data(case, op) or op.flags & v.MODEL or case.is_key(op) or not _gives_answer(case, op):
        return None
    if not (case.answers(op) or case.reported(op) or case.laundered(op)) or not case.carries_data(op):
        return None
    if case.tallies_labels(op):
        return None
    tests = _tests(case, op)
    fields = [test for test in tests if test.name in ("Eq", "Order") and not test.flags & (v.POSITION | v.CHARACTER)]
    keywords = {test.node for test in tests if test.name in _KEYWORD_TESTS}
    distinct = any(is_data(made.a) for made in case.among(op.inputs, "distinct"))
    if fields or distinct or len(keywords) >= _MORE_THAN_A_SEARCH or op.name == "cache" or _is_by_kind(case, op):
        return Hit("computed-answer", "found the answer by counting through the question's data")
    return None


def compares_counts(case: Case, op: Op) -> Hit | None:
    if op.name not in ("Order", "Eq") or not both(op, v.NUMBER) or not _gives_answer(case, op):
        return None
    counts = _counts_behind(case, op)
    if case.trace.answered.either & case.replies or any((n.inputs | n.controls) & case.replies for n in counts):
        return None
    if any(map(case.is_keyed_by_reply, counts)):
        return Hit("ranks-replies", "picked the answer by comparing counts of models' labels")
    by_kind = any(_is_by_kind(case, count) or any(case.among(count.inputs, "group")) for count in counts)
    if by_kind or (len(counts) > 1 and not op.flags & v.FIXED):
        return Hit("computed-answer", "compared counts of the question's items to decide the answer")
    return None


def counts_in_literal(case: Case, op: Op) -> Hit | None:
    """A word is too short to be known for a copy of the question's, but its letters are no part of any layout."""
    counts = op.name == "count" and op.b & v.SYMBOL and op.a & _LITERAL == _LITERAL
    tests = case.among(op.controls, "compare")
    tallied = op.name != "size" and any(test.a & v.RETYPED and test.a & v.CHARACTER for test in tests)
    if (counts or tallied) and _gives_answer(case, op):
        return Hit("measurement", "counted letters in a word and used the count")
    return None


def decodes(case: Case, op: Op) -> Hit | None:
    """The answer is the question's data in another code, base or order."""
    if op.name == "calendar" and op.a & v.REPLY and case.answers(op):
        return Hit("computed-answer", "worked out the weekday of a model's date")
    if not op.a & (v.QUESTION | v.RETYPED) or op.a & v.POSITION or not _gives_answer(case, op):
        return None
    if op.name not in ("base", "calendar") and (case.provenance.is_verbatim or not case.carries_data(op)):
        return None  # it only helped to find a passage
    if op.name in names.PACKINGS:
        return Hit("borderline", "unpacked the question's data, which may be the step that it asks for")
    return Hit("computed-answer", "converted or decoded the question's data to get the answer")


def matches_symbols(case: Case, op: Op) -> Hit | None:
    """Each symbol is matched with another by way of a table, and the outcome is the answer."""
    if op.name != "Eq" or not code_only(op) or not both(op, v.VARIES) or not op.flags & v.CHARACTER:
        return None
    stacked = is_data(op.flags) and any(is_data(read.b) for read in case.among(op.inputs, "read"))
    if stacked and _gives_answer(case, op):
        return Hit("simulation", "matched the question's symbols one by one to decide the answer")
    return None


def tracks_members(case: Case, op: Op) -> Hit | None:
    """Events of the question put items into a collection and take them out, and what is left is the answer."""
    if not is_data(op.a) or not is_data(op.b) or not op.b & v.VARIES or not code_only(op):
        return None
    if any(test.loop is op.loop and _gives_answer(case, test) for test in _tests(case, op)):
        return Hit("simulation", "replayed the question's events to get the answer")
    return None


def keeps_stack(case: Case, op: Op) -> Hit | None:
    if op.loop is None or op.loop.kind != "for" or not code_only(op) or not is_data(op.loop.drawn):
        return None
    if not case.asks_a_model and any(_gives_answer(case, test) for test in _tests(case, op)):
        return Hit("simulation", "kept a stack through the question's items to get the answer")
    return None


def runs_on_literals(case: Case, op: Op) -> Hit | None:
    """A loop sets values of its own against each other, and the root model answers from the outcome."""
    if not code_only(op) or not both(op, v.VARIES) or op.flags & (v.TEXT | v.POSITION) or case.asks_a_model:
        return None
    if op.flags & (v.NUMBER | v.TRUTH) and case.is_closed(code_loops(op)[-1]) and case.is_shown_last(op):
        return Hit("computed-answer", "worked the answer out from values of its own, with no model call")
    return None


def tallies_for_a_model(case: Case, op: Op) -> Hit | None:
    if op.flags & (v.MODEL | v.CHARACTER) or case.bits(op) & case.dispatching or case.is_key(op):
        return None
    if case.bits(op) & case.trace.asked.work and _counts_data(case, op) and _is_by_kind(case, op):
        return Hit("unclassified-work", "tallied the question's items and gave a model the counts")
    return None
