"""Weak signs of a short step among calls to a model: logic, evaluation, a formula, a count or a match."""

import ast
import re

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.containers import spelling
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import EXTREMES, both, code_only, is_data, shifts_digits, sides

_SCALING = ("Mult", "Div", "Pow")
_LONG = 3
_PLAIN_FACTORS = (0.01, 0.5, 2, 10, 24, 60, 100, 1000, 3600, 1e6)
_IN_WORDS = re.compile(
    r"(?i)\b(?:tripl|thrice|quadrupl|third|quarter|dozen|(?:three|four|five|six|seven|eight|nine)\b)"
)


def runs_a_program(case: Case, op: Op) -> Hit | None:
    # A result may be written as a product or a power, but not with a remainder, nor for each of many steps.
    if op.generated and (op.loop or op.flags & v.QUESTION or op.name == "Mod") and case.shown(op):
        return Hit("unclassified-work", "executed code from a sub-model's reply that is more than literal data")
    return None


def combines_results(case: Case, op: Op) -> Hit | None:
    """Models' results scale each other within a longer formula."""
    if op.name not in _SCALING or not both(op, v.REPLY) or op.flags & (v.COUNT | v.POSITION | v.CARRIED):
        return None
    scales = {step.node for step in case.among(op.inputs, "arithmetic") if step.name in _SCALING}
    reduced = op.name != "Div" and any(user.name == "Mod" for user in case.users(op, "arithmetic"))
    grows = op.name == "Pow" and any(case.among(op.inputs, "arithmetic"))
    if (reduced or grows or len(scales) + 1 >= _LONG) and case.carries_data(op):
        return Hit("unclassified-work", "combined models' results in a formula that is long for glue")
    return None


def scales_result(case: Case, op: Op) -> Hit | None:
    """Glue is spelled out, so the question gives its factors. Halves, percentages and units of time are formatting."""
    if op.name not in _SCALING or not op.flags & v.REPLY or op.flags & (v.COUNT | v.POSITION) or op.generated:
        return None
    factors = [side.value for side in ast.iter_child_nodes(op.node) if isinstance(side, ast.Constant)]
    own = any(side & v.OWN and side & v.FIXED for side in (op.a, op.b))
    if not own or not factors or factors[0] in _PLAIN_FACTORS or shifts_digits(op) or _IN_WORDS.search(case.question):
        return None
    if case.answers(op) and not case.is_key(op):
        return Hit("unclassified-work", f"scaled a model's result by {factors[0]!r}, which the question does not give")
    return None


def updates_state(case: Case, op: Op) -> Hit | None:
    """Several values are combined and reduced, are picked by the question, or are compared to pick a calculation."""
    if op.flags & (v.COUNT | v.POSITION) or not case.carries_data(op) or case.is_key(op):
        return None
    mixes = op.name == "Mod" and isinstance(op.node, ast.BinOp) and len(_terms(op.node.left)) == 2
    # Glue has one variable, or three where its factors were parsed. A loop of code alone keeps a running total.
    mixes = mixes and not op.flags & v.QUESTION and not code_only(op)
    # A single such formula that gives the answer is the question's last line of glue.
    mixes = mixes and bool(
        op.loop
        or case.asked(op)
        or any(step.name == "Mod" for step in (*case.among(op.inputs, "arithmetic"), *case.users(op, "arithmetic")))
    )
    if both(op, v.REPLY) and not mixes:
        named = {read.spelling for read in case.among(op.inputs, "read") if is_data(read.b) and read.b & v.VARIES}
        ranked = any(test.name == "Order" and both(test, v.REPLY) for test in case.among(op.controls, "compare"))
        mixes = (len(named) > 1 and op.loop is not None and op.name != "Mod") or (ranked and not op.flags & v.CARRIED)
    return Hit("unclassified-work", "calculated a new value from several others") if mixes else None


def _terms(node: ast.expr) -> set[str]:
    match node:
        case ast.BinOp(left, _, right):
            return _terms(left) | _terms(right)
        case ast.Name() | ast.Subscript() | ast.Attribute() | ast.Call():
            return {spelling(node)}
    return set()


def replaces_items(case: Case, op: Op) -> Hit | None:
    """Puts the question's data into a model's state wherever that matches other data."""
    if not is_data(op.a) or not op.b & v.REPLY or not code_only(op) or not case.shown(op):
        return None
    tests = (test for test in case.among(op.controls, "compare") if test.name == "Eq" and test.loop is op.loop)
    if any(own & v.REPLY and is_data(given) for test in tests for own, given in sides(test)):
        return Hit("unclassified-work", "replaced items of a model's state by the question's data")
    return None


def inspects_state(case: Case, op: Op) -> Hit | None:
    """Tests what a model's state holds at a place that the question names."""
    if op.name not in ("Eq", "In", *names.LETTER_TESTS) or not op.flags & v.REPLY or not case.shown(op):
        return None
    if op.flags & (v.POSITION | v.COUNT | v.WORD) or not op.flags & (v.SYMBOL | v.MARK | v.CHARACTER):
        return None
    if any(read.a & v.REPLY and is_data(read.b) for read in case.among(op.inputs, "read")):
        return Hit("unclassified-work", "tested a model's state at a place that the question names")
    return None


def relates_results(case: Case, op: Op) -> Hit | None:
    """A common divisor or multiple, unless it only puts a fraction in lowest terms."""
    if op.name not in ("gcd", "lcm") or not op.flags & v.REPLY or not case.carries_data(op):
        return None
    if not any(user.name == "FloorDiv" for user in case.users(op, "arithmetic")):
        return Hit("unclassified-work", "calculated with a model's result in a way that glue seldom does")
    return None


def works_on_data(case: Case, op: Op) -> Hit | None:
    """An operation that handling text has no use for, on the question's values, decides a request or the answer."""
    if op.flags & (v.REPLY | v.POSITION | v.COUNT) or case.is_key(op) or case.bits(op) & case.dispatching:
        return None
    if op.kind == "arithmetic":
        unusual = both(op, v.QUESTION) if op.name == "Mult" else op.name in ("Mod", "Pow") and is_data(op.a)
    else:
        unusual = is_data(op.flags) and (op.kind == "math" or (op.name in names.COMBINATIONS and not case.asked(op)))
    if unusual and not case.bits(op) & case.glued and (case.asked(op) or case.picks_answer(op)):
        return Hit("unclassified-work", "calculated a value from the question's numbers")
    return None


def counts_letters(case: Case, op: Op) -> Hit | None:
    if not (case.answers(op) or case.copied(op)) or case.is_key(op):
        return None
    if op.name == "size":
        if op.loop and op.loop.kind == "map" and any(made.inputs & op.bit for made in case.beside(op, "rewrite")):
            return None  # a substitution writes each run as its length
        measured = op.a & v.REPLY and op.a & v.TEXT and case.answers(op) and not case.bits(op) & case.calculated
        return Hit("unclassified-work", "measured a model's result for the answer") if measured else None
    if any(test.a & v.CHARACTER and test.a & v.REPLY for test in case.among(op.controls, "compare")):
        return Hit("unclassified-work", "counted characters of a model's result for the answer")
    return None


def matches(case: Case, op: Op) -> Hit | None:
    """The best match among the question's items is found after the last call, so no model reads it."""
    if op.name not in EXTREMES or not code_only(op) or op.bit < case.replies or case.is_conversation:
        return None
    tests = case.among(op.controls, "compare")
    if any(is_data(test.a) and is_data(test.b) and both(test, v.VARIES) for test in tests):
        return Hit("unclassified-work", "matched the question's items with each other and asked no model about them")
    return None


def follows_proposal(case: Case, op: Op) -> Hit | None:
    """Looks into the question's data at a place that each item of a reply moves on."""
    if not is_data(op.a) or op.loop is None or not case.shown(op):
        return None
    steps = [step for step in case.among(op.inputs, "arithmetic") if step.flags & v.CARRIED]
    steered = {step.node for step in steps if case.is_swayed(step)}
    if len(steered) > 1 and op.a & v.PARSED:
        return Hit("unclassified-work", "followed a model's proposal through the question's data")
    return None
