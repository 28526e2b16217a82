"""Rules about tests of a model's proposal: by the domain's rules, as against by its shape."""

import ast

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import both, code_only, is_data, sides

_GIVEN = v.QUESTION | v.RETYPED | v.COMMON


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


def keeps_invariant(case: Case, op: Op) -> Hit | None:
    """A reply must hold the question's letters, or a set number of different items. That may be shape, or a rule."""
    if op.name != "Eq" or not op.loop or not case.bits(op) & case.accepting:
        return None
    bags = [made for made in case.among(op.inputs, "aggregate") if made.name == "sorted" and made.a & v.CHARACTER]
    same_letters = any(is_data(made.a) for made in bags) and any(made.a & v.REPLY for made in bags)
    sets = (made for size in case.among(op.inputs, "count") for made in case.among(size.inputs, "distinct"))
    sized = op.flags & v.FIXED and not op.flags & v.UNIT and any(made.a & v.REPLY for made in sets)
    if same_letters or (sized and all(call.name != "batch" for call in case.among(op.bit - 1, "reply"))):
        return Hit("unclassified-work", "tested that a model's proposal keeps a property of the problem's state")
    return None


def scores_groups(case: Case, op: Op) -> Hit | None:
    """Proposals are ranked by how many different values their groups hold."""
    if op.name != "sum" or not op.loop or not case.bits(op) & case.ranked or not case.picks_answer(op):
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


def _look_ups(case: Case, op: Op) -> list[Op]:
    return [read for read in case.among(op.inputs, "read") if read.b & v.VARIES and read.loop is op.loop]


def tests_links(case: Case, op: Op) -> Hit | None:
    """Two places of a proposal that the question links are compared, or two of the question's that a proposal links."""
    if op.name != "Eq" or not code_only(op) or not case.shown(op) or case.bits(op) & case.dispatching:
        return None
    ends = [read for read in _look_ups(case, op) if any(own & v.REPLY and is_data(given) for own, given in sides(read))]
    if any(a.key is not b.key and a.boxes == b.boxes and a.spelling != b.spelling for a in ends for b in ends):
        return Hit("checker", "tested a model's proposal along the question's links")
    return None


def tests_membership(case: Case, op: Op) -> Hit | None:
    """More is asked of a reply's item than that the question names it."""
    if op.name != "In" or op.loop is None or not op.a & v.REPLY or not is_data(op.b) or not op.b & v.MEMBER:
        return None
    if not case.shown(op) or case.bits(op) & case.dispatching:
        return None
    if op.a & v.PAIR and code_only(op):
        return Hit("checker", "tested a model's proposal along the question's links")
    if any(is_data(read.a) and read.b & v.REPLY for read in case.among(op.inputs, "read")):
        return Hit("borderline", "looked for a model's value in the part of the question's data that the model named")
    return None


def tests_balance(case: Case, op: Op) -> Hit | None:
    """For each item, two totals of different parts of a proposal must be equal."""
    if op.name != "Eq" or not code_only(op) or not both(op, v.REPLY) or not case.shown(op):
        return None
    totals = (total for total in case.among(op.inputs, "aggregate") if total.name == "sum" and total.loop is op.loop)
    if len({total.node for total in totals if any(case.among(total.controls, "compare"))}) > 1:
        return Hit("checker", "tested that totals within a model's proposal balance")
    return None


def counts_repeats(case: Case, op: Op) -> Hit | None:
    """Looks for a value that occurs twice in a group. Among several replies that would be a vote."""
    if op.name not in ("Counter", "items", "count") or not code_only(op) or ~op.a & (v.PARSED | v.VARIES):
        return None
    calls = list(case.among(op.inputs, "reply"))
    if len(calls) != 1 or calls[0].name == "batch" or op.b & v.FIXED or case.bits(op) & case.ranked:
        return None
    tests = [test for test in case.users(op, "compare") if test.flags & v.UNIT and case.shown(test)]
    if any(not calls[0].loop or case.bits(test) & case.accepting for test in tests):
        return Hit("checker", "looked for repeats within a model's grid")
    return None


def tests_clues(case: Case, op: Op) -> Hit | None:
    """The places of the question's items in a proposal are compared, or its clauses are looked for there."""
    if not op.loop or not case.bits(op) & case.accepting or case.bits(op) & case.dispatching:
        return None
    places = len({place.node for place in case.among(op.inputs, "place")}) > 1
    clauses = op.name == "In" and op.depth > 1 and op.b & v.REPLY and op.a & v.NUMBER and op.a & v.VARIES
    if places or (clauses and op.a & _GIVEN and not op.a & (v.REPLY | v.POSITION | v.CANDIDATE | v.TEXT)):
        return Hit("checker", "tested a model's proposal against the question's conditions")
    return None


def tests_total(case: Case, op: Op) -> Hit | None:
    """The items that a model chose must stay within the question's limit, or reach its target."""
    if op.name not in ("Eq", "Order") or not op.loop or not case.bits(op) & case.accepting:
        return None
    if op.flags & (v.POSITION | v.COUNT | v.CHARACTER) or op.inputs & case.dispatching & case.replies:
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
