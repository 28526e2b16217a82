"""Rules about arithmetic outside loops: a formula on the question's numbers, as against glue on models' results."""

import ast

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import ADDITIVE, Case, Hit

_GIVEN = v.QUESTION | v.RETYPED
_COUNTING = ("comb", "perm", "factorial", "pow")
_FORMULA = Hit("formula", "applies a formula to the question's numbers")
_LONG = 4


def _chain(case: Case, op: Op) -> list[Op]:
    """The operation, and the arithmetic that led to it."""
    return [op, *case.among(op.inputs, "arithmetic"), *case.among(op.inputs, "math")]


def on_given_numbers(case: Case, op: Op) -> Hit | None:
    if op.flags & (v.REPLY | v.POSITION | v.COUNT | v.VARIES) or not case.shown(op) or op.flags & v.CANDIDATE:
        return None
    if case.ever_varies(op):
        return None
    chain = _chain(case, op)
    decides = (case.answers(op) and not case.bits(op) & case.glued) or case.copied(op) or case.laundered(op)
    scales = [link for link in chain if link.name not in ADDITIVE]
    pairs = [link for link in chain if link.a & _GIVEN and link.b & _GIVEN]
    if (op.kind == "math" and op.name in _COUNTING) or (op.name == "Pow" and op.b & _GIVEN and not case.bits(op) & case.glued):
        return _FORMULA
    if op.flags & v.QUESTION:
        if decides and (scales or pairs):
            return _FORMULA
        return _FORMULA if len(pairs) > 1 and scales and len(chain) > 2 and not case.is_key(op) else None
    if op.flags & v.OWN and not any(link in scales for link in pairs):
        return _calculator(case, op, chain, scales)
    if scales and op.flags & v.RETYPED and (decides or (pairs and len(chain) > 1)) and not _is_linear(chain, pairs):
        return _FORMULA
    if decides and pairs and not case.asks_a_model and len(case.question) < 400:
        return _FORMULA
    if op.flags & (v.COMMON | v.RETYPED) and len(chain) >= (2 * _LONG if _is_linear(chain, pairs) else _LONG):
        return _FORMULA
    return _calculator(case, op, chain, scales)


def _is_linear(chain: list[Op], pairs: list[Op]) -> bool:
    """`(a * 3 + 7) % p` and `a - b + 1944`: the forms that glue takes."""
    scales = [link for link in chain if link.name not in (*ADDITIVE, "Mod")]
    return len(scales) <= 1 and not any(link.name != "Mult" or link in pairs for link in scales)


def _calculator(case: Case, op: Op, chain: list[Op], scales: list[Op]) -> Hit | None:
    """The root model's own numbers, which may be results that it is gluing or working that it is handing over."""
    products = {link.node for link in scales if link.name != "Mod"}
    if len(products) > 2 and len(chain) >= _LONG and (case.answers(op) or case.copied(op)):
        return Hit("formula", "evaluates a long formula that gives part of the answer")
    if len(products) > 1 and not case.is_key(op) and (case.answers(op) or case.copied(op) or len(products) > 2):
        return Hit("borderline", "evaluates a formula on numbers that the root model wrote")
    return None


def on_results(case: Case, op: Op) -> Hit | None:
    """Glue is short, and takes each result once."""
    if not op.flags & v.REPLY or op.flags & v.COUNT or not case.shown(op):
        return None
    if op.kind == "math":
        if op.name in _COUNTING and not op.flags & v.POSITION:
            return Hit("formula", f"applies `{op.name}` to a model's result, which works out a subproblem")
        return None
    if op.name == "Mod" and any(link.name == "Pow" and link.b & v.REPLY and link.a & v.FIXED for link in case.among(op.inputs, "arithmetic")):
        return Hit("formula", "raises a number to a model's result and reduces it, which works out a subproblem")
    if not _is_nonlinear(op):
        return None
    if any(test.inputs & case.bits(op) and test.name == "Eq" for test in case.among(-1, "compare")):
        return Hit("checker", "substitutes a model's result into an equation, and tests it")
    if any(word in case.question for word in ("square it", "square of the answer", "and square")):
        return None
    if case.answers(op):
        return Hit("formula", "works out part of the answer from a model's result, by more than glue")
    return Hit("borderline", "applies more than glue to a model's result")


def _is_nonlinear(op: Op) -> bool:
    if op.name == "Pow":
        return bool(op.a & v.REPLY and op.b & v.FIXED)
    if op.name != "Mult" or not isinstance(op.node, ast.BinOp) or not (op.a & v.REPLY and op.b & v.REPLY):
        return False
    return bool(_variables(op.node.left) & _variables(op.node.right))


def _variables(node: ast.expr) -> set[str]:
    match node:
        case ast.BinOp(left, _, right):
            return _variables(left) | _variables(right)
        case ast.Constant():
            return set()
    return {ast.dump(node)}
