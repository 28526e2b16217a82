"""Rules about counting and comparing: a property of the problem's objects, as against the shape of a text."""

import ast

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import both, code_only, is_counter, is_data, sides

_CONTENT = v.QUESTION | v.MODEL
_GIVEN = v.QUESTION | v.RETYPED | v.COMMON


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
    if op.kind == "arithmetic" and (
        op.name == "Sub" or (op.flags & (v.STEP | v.TRUTH) and case.bits(op) & case.ranked)
    ):
        depth = Hit("measurement", "measured how deeply brackets are nested")
        return depth if case.carries_data(op) else None
    if not is_data(subject):
        return _counted_in_reply(case, op, sought)
    bits = case.bits(op)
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
    if case.answers(op) or (case.bits(op) & case.ranked and op.name != "Counter"):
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
    if (part & v.FRAGMENT and whole & _CONTENT and not whole & v.FIXED) or (part & v.FRAGMENT and whole & v.QUESTION):
        return Hit("measurement", "searched a molecule's notation for a substructure")
    return None


def same_letters(case: Case, op: Op) -> Hit | None:
    """Compares two of the question's objects by the letters that they are made of."""
    if op.name != "Eq" or not is_data(op.a) or not is_data(op.b) or not both(op, v.CHARACTER) or not case.shown(op):
        return None
    bags = [made for made in case.among(op.inputs, "aggregate") if made.name == "sorted" and made.a & v.CHARACTER]
    if bags or any(made.name == "Counter" for made in case.among(op.inputs, "count")):
        return Hit("measurement", "compared the question's objects by their letters")
    return None


def all_different(case: Case, op: Op) -> Hit | None:
    """Each row, column or group of a proposal must hold every value once."""
    if op.name not in ("Eq", "Order") or not code_only(op) or not case.shown(op):
        return None
    sets = [made for made in case.among(op.inputs, "distinct") if made.a & v.MODEL and made.a & v.VARIES]
    for size in case.among(op.inputs, "count"):
        sets += [made for made in case.among(size.inputs, "distinct") if made.a & v.MODEL and made.a & v.VARIES]
    orders = [made for made in case.among(op.inputs, "aggregate") if made.name == "sorted" and made.a & v.MODEL]
    full = any(
        own & v.MODEL and other & (v.CANDIDATE | v.WRITTEN | v.MARK) and not other & v.REPLY for own, other in sides(op)
    )
    sized = op.name == "Eq" and both(op, v.NUMBER) and not op.flags & (v.UNIT | v.MODEL) and op.flags & v.FIXED
    if ((sets or orders) and full and op.name == "Eq") or (sets and sized):
        return Hit("checker", "tested that each group of a model's proposal holds every value once")
    shifted = [step for size in case.among(op.inputs, "count") for step in case.among(size.inputs, "arithmetic")]
    if sets and op.name == "Eq" and any(step.flags & v.MODEL and both(step, v.VARIES) for step in shifted):
        return Hit("checker", "tested the distances between positions in a model's proposal")
    if any(made.a & v.PARSED for made in sets) and op.flags & v.FIXED and not op.flags & v.UNIT:
        return Hit("borderline", "tested each group of a model's proposal for repeats")
    if sets and both(op, v.POSITION) and op.name == "Eq":
        return Hit("checker" if op.depth > 1 else "borderline", "tested each group of a model's proposal for repeats")
    return None


def scores_groups(case: Case, op: Op) -> Hit | None:
    """Proposals are ranked by how many different values their groups hold."""
    if op.name != "sum" or not op.loop or not case.picks_answer(op) or case.answers(op):
        return None
    sizes = case.among(op.inputs, "count")
    if any(made.a & v.REPLY and made.a & v.PARSED for size in sizes for made in case.among(size.inputs, "distinct")):
        return Hit("checker", "scored each of a model's proposals by the repeats within its groups")
    return None


def tests_expression(case: Case, op: Op) -> Hit | None:
    """A model proposes an expression, and code works out whether it comes to the question's number."""
    given = any(own & v.REPLY and other & _GIVEN and not other & v.REPLY for own, other in sides(op))
    if op.name == "Eq" and given and not op.generated and case.shown(op) and case.bits(op) & case.accepting:
        if any(step.generated and not case.answers(step) for step in case.among(op.inputs, "arithmetic")):
            return Hit("checker", "evaluated a model's expression and tested its value")
        products = (step for step in case.among(op.inputs, "arithmetic") if step.name == "Mult" and both(step, v.REPLY))
        if op.flags & (v.RETYPED | v.QUESTION) and any(not case.carries_data(step) for step in products):
            return Hit("checker", "tested a model's result in an equation")
    return None


def tests_links(case: Case, op: Op) -> Hit | None:
    """A proposal is tested along the question's links: at both ends of each, or for using no others."""
    if not code_only(op) or not op.flags & v.VARIES or not case.shown(op) or case.bits(op) & case.dispatching:
        return None
    reads = [read for read in case.among(op.inputs, "read") if read.b & v.VARIES and read.loop is op.loop]
    if op.name == "Eq" and both(op, v.REPLY):
        ends = [read for read in reads if read.a & v.REPLY and is_data(read.b)]
        tested = any(a.key is not b.key and a.boxes == b.boxes and a.spelling != b.spelling for a in ends for b in ends)
    elif op.name == "In" and op.a & v.REPLY and is_data(op.b) and op.b & v.MEMBER:
        tested = bool(op.a & v.PAIR) or any(is_data(read.a) and read.b & v.REPLY for read in reads)
    else:
        return None
    return Hit("checker", "tested a model's proposal along the question's links") if tested else None


def tests_total(case: Case, op: Op) -> Hit | None:
    """The items that a model chose must stay within the question's limit, or reach its target."""
    if op.name not in ("Eq", "Order") or not op.loop or not case.bits(op) & case.accepting:
        return None
    if op.flags & (v.POSITION | v.COUNT | v.CHARACTER):
        return None
    limit = _GIVEN if op.name == "Order" else v.RETYPED | v.QUESTION
    if not any(own & v.REPLY and given & limit and not given & v.REPLY for own, given in sides(op)):
        return None
    if any(total.name in ("sum", "prod") and total.a & v.PARSED for total in case.among(op.inputs, "aggregate")):
        return Hit("checker", "tested the total of a model's proposal against the question's data")
    return None


def each_value_once(case: Case, op: Op) -> Hit | None:
    """Counts how often each value of a range occurs in each group of a proposal."""
    if op.a & v.MODEL and op.b & v.CANDIDATE and op.depth > 1 and case.shown(op):
        tests = case.users(op, "compare")
        return (
            Hit("checker", "looked for repeats within a model's grid") if any(t.flags & v.UNIT for t in tests) else None
        )
    return None


def repeats_within(case: Case, op: Op) -> Hit | None:
    """Compares the cells of one proposed grid with each other."""
    if not both(op, v.MODEL) or not both(op, v.VARIES) or op.depth < 2 or not code_only(op) or not case.shown(op):
        return None
    match op.node:
        case ast.Compare(
            ast.Subscript(ast.Subscript(ast.Name(a))),
            [ast.Eq() | ast.NotEq()],
            [ast.Subscript(ast.Subscript(ast.Name(b)))],
        ):
            if a == b and op.depth > 2:
                return Hit("checker", "looked for repeats within a model's grid")
    if op.name == "In" and both(op, v.PARSED) and any(read.b & v.CANDIDATE for read in case.among(op.inputs, "read")):
        return Hit("checker", "looked for repeats within a model's grid")
    return None


def against_data(case: Case, op: Op) -> Hit | None:
    """Compares a proposal with the question's data, item by item."""
    if not code_only(op) or not both(op, v.VARIES) or not case.shown(op) or op.flags & (v.POSITION | v.COUNT):
        return None
    if not any(is_data(data) and own & v.MODEL and not own & v.QUESTION for data, own in sides(op)):
        return None
    # A running total of models' counts is compared with a position to see which reply holds it.
    offsets = any(
        step.flags & v.CARRIED and not step.flags & v.QUESTION for step in case.among(op.inputs, "arithmetic")
    )
    if op.name == "Order" and not offsets:
        return Hit("checker", "tested a model's proposal against limits in the question's data")
    if op.name == "Eq" and op.depth > 1 and both(op, v.PARSED) and not op.flags & v.TEXT:
        return Hit("borderline", "compared a model's proposal with the question's data, cell by cell")
    return None


def tests_equations(case: Case, op: Op) -> Hit | None:
    """A reply stands or falls by an equation of several operations. One alone may test its shape, as parity does."""
    if op.name != "Eq" or not op.loop or not op.flags & v.REPLY or not case.bits(op) & case.accepting:
        return None
    steps = [step for step in case.among(op.inputs, "arithmetic") if step.flags & v.REPLY and step.flags & v.FIXED]
    scales = {step.node for step in steps if step.name in ("Mult", "Mod", "Pow")}
    if len(scales) > 1 and not any(step.flags & (v.POSITION | v.COUNT) or case.carries_data(step) for step in steps):
        return Hit("checker", "tested a model's result in an equation")
    return None
