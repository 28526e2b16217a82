"""Rules about the question's own expressions and statements, which code evaluated."""

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import both, code_only, is_data


def _is_evaluation(op: Op) -> bool:
    return op.name == "eval" and bool(op.a & v.QUESTION)


def _is_expression(case: Case, op: Op) -> bool:
    """Literal data needs neither Python's operators nor functions."""
    given = op.key.refs if op.key else ()
    functions = any(type(ref) is v.External and ref.name.startswith("math") for ref in given)
    return functions or any(made.name == "operator" for made in case.among(op.controls, "rewrite"))


def evaluates_steps(case: Case, op: Op) -> Hit | None:
    if not _is_evaluation(op):
        return None
    if op.flags & v.CARRIED and (not op.flags & v.REPLY or (is_data(op.a) and op.b & v.CARRIED)):
        return Hit("simulation", "evaluated the question's instructions one after another")
    if not case.shown(op):
        return None
    each = is_data(op.a) and op.a & v.VARIES and op.b & v.REPLY and code_only(op)
    if each and not case.carries_data(op) and not case.asked(op):
        return Hit("checker", "tested a model's results in each of the question's expressions")
    if not _is_expression(case, op):
        return None
    # Glue works on a model's result, and a model takes the next step.
    if op.a & v.VARIES and not _may_be_glue(case, op):
        return Hit("formula", "evaluated an expression of the question that owes nothing to a model")
    if op.inputs & case.bits(op):
        return Hit("simulation", "evaluated the question's expressions one after another")
    tests = (test for test in case.users(op, "compare") if test.name == "Eq" and test.flags & v.REPLY)
    if not case.carries_data(op) and any(case.bits(test) & case.accepting for test in tests):
        return Hit("checker", "evaluated an expression of the question to accept or reject a model's result")
    return None


def _may_be_glue(case: Case, op: Op) -> bool:
    """Without a namespace of its own, `eval` sees every result so far."""
    if any(twin.flags & v.MODEL or twin.b & v.NUMBER for twin in case.beside(op, "rewrite") if twin.node is op.node):
        return True
    earlier = case.replies & (op.bit - 1) or any(loop.asks for loop in (op.loop.outwards() if op.loop else ()))
    return bool(earlier) and not (op.key and op.key.refs)


def evaluates_answer(case: Case, op: Op) -> Hit | None:
    """What `eval` made of the question's text is the whole answer, so it was an expression and not data."""
    if op.name != "eval" or not is_data(op.flags) or not case.supplies_answer(op):
        return None
    if case.bits(op) & (case.iterated | case.calculated) or not (case.answers(op) or case.reported(op)):
        return None
    if not case.provenance.is_quoted:
        return Hit("formula", "evaluated an expression of the question for the answer")
    return Hit("borderline", "evaluated text of the question as code") if case.answers(op) else None


def may_evaluate(case: Case, op: Op) -> Hit | None:
    """Literal data needs no values from outside, so the question's text was an expression. It may have been glue."""
    given = op.b & (v.MODEL | v.NUMBER) or op.a & v.REPLY
    if _is_evaluation(op) and case.shown(op) and (given or _is_expression(case, op)):
        return Hit("unclassified-work", "evaluated an expression of the question")
    return None


def _is_logic(op: Op) -> bool:
    return op.name in ("Eq", "BitXor") and both(op, v.TRUTH) and not op.flags & v.FIXED


def settles_statements(case: Case, op: Op) -> Hit | None:
    """For each statement of the question, facts are looked up where it points, and set against each other."""
    if not _is_logic(op) or op.loop is None or not case.shown(op):
        return None
    nested = any(_is_logic(test) and test.node is not op.node for test in case.among(op.controls, "compare"))
    if nested and code_only(op) and is_data(op.loop.drawn) and case.bits(op) & case.accepting and op.flags & v.SWAYED:
        return Hit("checker", "tested a model's proposal by the logic of the question's statements")
    facts = [
        test
        for test in case.among(op.controls, "compare")
        if test.name == "In" and not test.flags & (v.FIXED | v.POSITION) and test.a & v.VARIES and is_data(test.b)
    ]
    if any(is_data(read.b) for test in facts for read in case.among(test.inputs, "read")):
        rule = "checker" if case.bits(op) & case.accepting else "algorithm"
        return Hit(rule, "worked out which of the question's statements hold")
    return None


def deduces(case: Case, op: Op) -> Hit | None:
    """The outcomes of tests are set against each other, or the question's numbers are taken apart bit by bit."""
    logic = _is_logic(op) and not both(op, v.SWAYED)
    bitwise = op.name in ("BitXor", "BitAnd", "LShift", "RShift") and op.flags & v.QUESTION and op.flags & v.NUMBER
    if (logic or bitwise) and case.shown(op) and not case.bits(op) & case.dispatching:
        return Hit("unclassified-work", "drew a conclusion by logic of its own")
    return None
