"""Rules about counting and comparing: a property of the problem's objects, as against the shape of a text."""

import ast
import re

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import both, code_only, is_counter, is_data, sides

_CONTENT = v.QUESTION | v.MODEL
_MOLECULE = re.compile(r"(?<![^\s(,:])[A-Z\[](?:[BCFHINOPSclnors\d()\[\]=#@+/-]){4,}(?![a-z])")


def _sought(case: Case, op: Op) -> tuple[int, int]:
    """The flags of the text in which this operation counts, and of what it counts there."""
    if op.kind == "count" and (op.name == "count" or op.b):
        return op.a, op.b
    subject = sought = 0
    for scan in case.among(op.inputs, "scan"):
        subject, sought = subject | scan.a, sought | scan.b
    for test in case.among(op.controls, "compare"):
        for text, literal in sides(test):
            if text & _CONTENT and text & v.VARIES and not literal & _CONTENT and _per_letter(case, test, text, op):
                subject, sought = subject | text, sought | literal
    return subject, sought


def _per_letter(case: Case, test: Op, text: int, counter: Op) -> bool:
    """Whether the test looks at the characters or the symbols of a text one by one, and they are what is counted."""
    if test.name not in ("Eq", "In", *names.LETTER_TESTS, *names.DIGIT_TESTS) or test.loop is None or test.loop.asks:
        return False
    if not text & v.CHARACTER and not any(case.among(test.inputs, "scan")):
        return False
    if counter.kind == "arithmetic":
        return test.loop is counter.loop
    return bool(counter.a & v.CHARACTER) if counter.name == "len" else test.loop.parent is counter.loop


def counts_symbols(case: Case, op: Op) -> Hit | None:
    if (op.kind == "arithmetic" and (not is_counter(op) or case.is_key(op))) or op.name in ("items", "size"):
        return None
    subject, sought = _sought(case, op)
    if not subject & _CONTENT or not case.shown(op) or not sought & (v.SYMBOL | v.MARK) or sought & v.WORD:
        return None
    if op.kind == "arithmetic" and (op.name == "Sub" or (op.flags & (v.STEP | v.TRUTH) and _is_peak_taken(case, op))):
        depth = Hit("measurement", "measured how deeply brackets are nested")
        return depth if case.carries_data(op) and not _only_balances(case, op) else None
    if not is_data(subject):
        return _counted_in_reply(case, op, sought)
    bits = case.bits(op)
    if op.name == "Counter" and not op.loop and not (case.picks_answer(op) or case.asked(op) or case.copied(op)):
        return None  # a survey of the characters
    hit = Hit("measurement", "counted symbols in the question's data and used the count")
    if case.answers(op) or (bits & case.ranked and not case.is_key(op)):
        return hit
    each = op.depth > (op.kind == "arithmetic")
    if sought & v.SYMBOL and (bits & case.tested or each or case.copied(op)):
        return hit if each or not sought & v.MARK else None
    if not sought & v.SYMBOL and each and (_is_halved(case, op) or (_counts_bonds(op) and case.carries_data(op))):
        return hit
    if sought & v.SYMBOL and (case.asked(op) or bits & case.calculated) and op.name in ("count", "len"):
        return Hit("borderline", "counted letters in the question's data")
    return None


def _only_balances(case: Case, op: Op) -> bool:
    """Whether the count is printed to see that the brackets close, and its peak is never taken."""
    return not (
        _is_peak_taken(case, op) or case.bits(op) & case.trace.asked.work or case.answers(op) or case.copied(op)
    )


def _is_peak_taken(case: Case, op: Op) -> bool:
    tests = case.users(op, "compare")
    return bool(case.bits(op) & case.ranked) or any(test.name == "Order" and both(test, v.VARIES) for test in tests)


def _counts_bonds(op: Op) -> bool:
    match op.node:
        case ast.Call(_, [ast.Constant("=")]):
            return True
    return False


def _is_halved(case: Case, op: Op) -> bool:
    return any(user.name in ("FloorDiv", "Div") for user in case.users(op, "arithmetic"))


def _counted_in_reply(case: Case, op: Op, sought: int) -> Hit | None:
    if not sought & v.SYMBOL:
        ranks = (case.answers(op) and op.kind == "count") or (case.bits(op) & case.ranked and _is_halved(case, op))
        return Hit("measurement", "counted symbols in a model's result and used the count") if ranks else None
    is_vote = op.name == "Counter" and not (op.depth and case.bits(op) & case.summed)
    if case.answers(op) or (case.bits(op) & case.ranked and not is_vote):
        return Hit("measurement", "counted letters in a model's result and used the count")
    tests = [test for test in case.users(op, "compare") if case.shown(test)]
    if not tests or any(guard.name in names.DIGIT_TESTS for t in tests for guard in case.among(t.controls, "compare")):
        return None
    if all(test.flags & (v.UNIT | v.POSITION) for test in tests):
        return Hit("borderline", "tested how often a letter occurs in a model's proposal")
    return Hit("checker", "counted letters in a model's proposal and tested the counts")


def finds_fragment(case: Case, op: Op) -> Hit | None:
    """Looks for part of a molecule within one, by its spelling."""
    if op.name not in ("In", "search") or not case.shown(op):
        return None
    whole, part = (op.b, op.a) if op.name == "In" else (op.a, op.b)
    if not part & v.FRAGMENT or not (whole & v.QUESTION or (whole & v.MODEL and not whole & v.FIXED)):
        return None
    # With one molecule there is none to choose, and the test finds it among the lines or the words.
    among_text = whole & v.VARIES and code_only(op) and len(set(_MOLECULE.findall(case.question))) == 1
    if among_text and is_data(whole):
        return None
    return Hit("borderline" if among_text else "measurement", "searched a molecule's notation for a substructure")


def same_letters(case: Case, op: Op) -> Hit | None:
    """Compares two of the question's objects by the letters that they are made of."""
    if op.name != "Eq" or op.flags & v.MODEL or not both(op, v.QUESTION | v.RETYPED):
        return None
    if not both(op, v.CHARACTER) or not case.shown(op):
        return None
    bags = [made for made in case.among(op.inputs, "aggregate") if made.name == "sorted" and made.a & v.CHARACTER]
    if bags or any(made.name == "Counter" for made in case.among(op.inputs, "count")):
        return Hit("measurement", "compared the question's objects by their letters")
    return None
