"""Rules about arithmetic outside loops: a formula on the question's numbers, as against glue on models' results."""

import ast
import re

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.literals import ONE_PROBLEM
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.arithmetic import has_partner
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import ADDITIVE, both, shifts_digits

_GIVEN = v.QUESTION | v.RETYPED
_COUNTING = ("comb", "perm", "factorial", "pow")
_FORMULA = Hit("formula", "applied a formula to the question's numbers")
_SQUARES_A_RESULT = re.compile(r"(?i)square (?:it|that|the (?:answer|result))|square of the (?:answer|result)")
_LONG = 4


def _chain(case: Case, op: Op) -> list[Op]:
    """The operation, and the arithmetic that led to it."""
    return [op, *case.among(op.inputs, "arithmetic"), *case.among(op.inputs, "math")]


def on_given_numbers(case: Case, op: Op) -> Hit | None:
    if op.flags & (v.REPLY | v.POSITION | v.COUNT | v.VARIES | v.CANDIDATE) or not case.shown(op):
        return None
    chain = _chain(case, op)
    if case.ever_varies(op) or (op.generated and len(chain) < _LONG):
        return None  # the latter is a result such as `2 * 3**2008`, read with `eval`
    powers = op.name == "Pow" and op.b & _GIVEN and not case.bits(op) & case.glued
    series = op.name == "Mult" and both(op, _GIVEN) and _repeats_a_variable(op) and op.inputs
    if series and case.bits(op) & (case.trace.asked.work | case.trace.answered.work):
        return _FORMULA
    alone = _is_whole_problem(case, op) and op.flags & (_GIVEN | v.COMMON)
    if powers or (op.kind == "math" and (op.name in _COUNTING or (alone and _decides(case, op)))):
        return _FORMULA
    if _only_packs(chain):
        return None
    scales = [link for link in chain if link.name not in ADDITIVE]
    pairs = [link for link in chain if link.a & _GIVEN and link.b & _GIVEN and not _scales_a_result(link)]
    if op.flags & v.QUESTION:
        long = len(pairs) > 1 and scales and len(chain) > 2 and not case.is_key(op)
        return _FORMULA if long or ((scales or pairs) and _decides(case, op)) else None
    return _on_literals(case, op, chain, scales, pairs) or _calculator(case, op, chain, scales)


def _is_whole_problem(case: Case, op: Op) -> bool:
    """Whether the question is short, and no reply has given a result that this could be glue for."""
    first = not case.replies & (op.bit - 1) and case.laundered(op)
    return len(case.question) < ONE_PROBLEM and (first or not case.asks_a_model)


def _only_packs(chain: list[Op]) -> bool:
    """`a * 10000 + b * 100 + c`, with the root model's results in the variables, writes them side by side."""
    return any(map(shifts_digits, chain)) and all(
        link.name == "Add" or (shifts_digits(link) and not link.flags & v.QUESTION and _variables(link.node))
        for link in chain
    )


def _decides(case: Case, op: Op) -> bool:
    """Whether the result is part of the answer, and not a size or a modulus that serves a model's results."""
    serves = case.bits(op) & case.glued or (case.asked(op) and case.trace.answered.flags & v.REPLY)
    return (case.answers(op) and not serves) or case.copied(op) or case.laundered(op)


def _on_literals(case: Case, op: Op, chain: list[Op], scales: list[Op], pairs: list[Op]) -> Hit | None:
    if not op.flags & (v.COMMON | v.RETYPED):
        return None
    if _is_whole_problem(case, op) and not any(map(_scales_a_result, chain)):
        given = all(side & (v.COMMON | v.RETYPED) for side in (op.a, op.b))
        named = op.flags & v.OWN and any(isinstance(node, ast.Name) for node in ast.iter_child_nodes(op.node))
        if (scales or given) and not named and ((scales and len(chain) > 1) or _decides(case, op)):
            if not scales and len(chain) == 1 and _of_variables(op):
                return Hit("borderline", "added two numbers that may be the question's or the root model's results")
            return _FORMULA
    if op.flags & v.OWN and not any(link in scales for link in pairs):
        return None
    if _is_linear(chain, pairs):
        return _FORMULA if len(chain) >= 2 * _LONG else None
    if len(chain) >= _LONG or (pairs and len(chain) > 1) or (op.flags & v.RETYPED and _decides(case, op)):
        return _FORMULA
    return None


def _of_variables(op: Op) -> bool:
    """Whether both operands were set beforehand, to numbers small enough to be in the question by chance."""
    names = [node for node in ast.iter_child_nodes(op.node) if isinstance(node, ast.Name)]
    return len(names) == 2 and not op.flags & v.RETYPED


def _scales_a_result(op: Op) -> bool:
    """`a * 3` with `a` set to a literal: how the root model writes glue on a result of its own."""
    match op.node:
        case ast.BinOp(ast.Name(), ast.Mult(), ast.Constant()):
            return not op.flags & v.QUESTION and not op.inputs
    return False


def _is_linear(chain: list[Op], pairs: list[Op]) -> bool:
    """`(a * 3 + 7) % p` and `a - b + 1944`: the forms that glue takes."""
    scales = [link for link in chain if link.name not in (*ADDITIVE, "Mod")]
    return len(scales) <= 1 and not any(link.name != "Mult" or link in pairs for link in scales)


def _calculator(case: Case, op: Op, chain: list[Op], scales: list[Op]) -> Hit | None:
    """The root model's own numbers, which may be results that it is gluing or working that it is handing over."""
    products = {link.node for link in scales if link.name != "Mod"}
    if len(products) > 2 and len(chain) >= _LONG and (case.answers(op) or case.copied(op)):
        return Hit("formula", "evaluated a long formula for part of the answer")
    if len(products) > 1 and not case.is_key(op) and (case.answers(op) or case.copied(op) or len(products) > 2):
        return Hit("borderline", "evaluated a formula on numbers that the root model wrote")
    return None


def on_counts(case: Case, op: Op) -> Hit | None:
    """The answer is how many pairs or orders a count of items makes."""
    combines = op.name in _COUNTING if op.kind == "math" else op.name == "Mult" and _repeats_a_variable(op)
    if combines and op.flags & (v.COUNT | v.POSITION) and case.answers(op) and not case.is_key(op):
        return Hit("formula", "worked out part of the answer from counts, by a formula")
    return None


def on_results(case: Case, op: Op) -> Hit | None:
    """Glue is short, and takes each result once."""
    if not op.flags & v.REPLY or op.flags & v.COUNT or not case.shown(op):
        return None
    if op.kind == "math":
        if op.name in _COUNTING and not op.flags & v.POSITION:
            return Hit("formula", f"solved a subproblem by applying `{op.name}` to a model's result")
        return None
    if op.name == "Mod" and any(
        link.name == "Pow" and link.b & v.REPLY and link.a & v.FIXED for link in case.among(op.inputs, "arithmetic")
    ):
        return Hit("formula", "solved a subproblem by a modular power of a model's result")
    if op.name == "Sub" and case.bits(op) & case.tested and has_partner(case, op) and both(op, v.REPLY):
        return Hit("checker", "tested the distances between positions in a model's proposal")
    if op.name not in ADDITIVE and both(op, v.REPLY) and case.gives_result(op) and case.was_only_parsed(op):
        return Hit("formula", "applied a formula to the question's numbers, which a model had only copied")
    if not _is_nonlinear(op):
        return _unspelled(case, op)
    if any(test.name == "Eq" for test in case.users(op, "compare")):
        return Hit("checker", "tested a model's result in an equation")
    if _SQUARES_A_RESULT.search(case.question) or not case.bits(op) & (
        case.trace.asked.work | case.trace.answered.work
    ):
        return Hit("borderline", "applied a non-linear formula to a model's result") if case.copied(op) else None
    return Hit("formula", "solved a subproblem by a non-linear formula on a model's result")


def _unspelled(case: Case, op: Op) -> Hit | None:
    """A long formula on models' results gives the answer, with factors that the question never writes."""
    if op.loop or not case.answers(op) or case.asked(op):
        return None
    chain = _chain(case, op)
    factors = [
        side.value
        for link in chain
        if link.name == "Mult" and not shifts_digits(link)
        for side in ast.iter_child_nodes(link.node)
        if isinstance(side, ast.Constant)
    ]
    spelled = any(
        re.search(rf"\b{re.escape(str(factor))} ?(?:[*·×]|\\cdot)|[*·×] ?{re.escape(str(factor))}\b", case.question)
        for factor in factors
    )
    if len(chain) > _LONG and len(factors) > 1 and not spelled:
        return Hit("borderline", "applied a long formula of its own to models' results")
    return None


def _is_nonlinear(op: Op) -> bool:
    if op.name == "Pow":
        return bool(op.a & v.REPLY and op.b & v.FIXED)
    return op.name == "Mult" and both(op, v.REPLY) and _repeats_a_variable(op)


def _repeats_a_variable(op: Op) -> bool:
    return isinstance(op.node, ast.BinOp) and bool(_variables(op.node.left) & _variables(op.node.right))


def _variables(node: ast.AST) -> set[str]:
    match node:
        case ast.BinOp(left, _, right):
            return _variables(left) | _variables(right)
        case ast.Constant():
            return set()
    return {ast.dump(node)}
