"""Rules about what libraries were asked to do."""

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import is_data

_DATA = v.QUESTION | v.MODEL | v.RETYPED


def solver_library(case: Case, op: Op) -> Hit | None:
    root, name = op.name.partition(".")[0], op.name.rpartition(".")[2]
    if root not in names.SOLVER_LIBRARIES or name in names.LIBRARY_SETUP:
        return None
    if root in names.GRAPH_LIBRARIES and name in names.LIBRARY_ORDERING:
        return None
    if not op.a and not op.inputs:
        return None  # an empty board or model
    if name in names.LIBRARY_NUMBERS and op.flags & v.REPLY:
        return None
    normalises = name in names.LIBRARY_NORMALISING and not is_data(op.flags) and not _picks_from_question(case, op)
    if name in names.LIBRARY_PARSING or name in names.LIBRARY_NUMBERS or normalises:
        if name in names.LIBRARY_NUMBERS and (case.copied(op) or case.answers(op)) and case.bits(op) & case.calculated:
            return Hit("solver-library", f"calculated a value with the `{root}` library")
        return Hit("library-reads", f"read or normalised a value with `{name}` from the `{root}` library")
    if root in names.GRAPH_LIBRARIES and _only_orders(case, op):
        return None
    statistic = any(".stats." in call.name for call in (op, *case.among(op.inputs, "library")))
    if statistic and op.flags & v.REPLY and not op.flags & v.QUESTION:
        return None if name == "mode" else Hit("library-reads", f"applied the statistic `{name}` to models' results")
    if root in names.GRAPH_LIBRARIES and _describes_the_parts(case, op):
        return Hit("library-reads", f"called `{name}` on the graph that orders the calls to a model")
    called = "a function" if name == "?" else f"`{name}`"
    return Hit("solver-library", f"used {called} from the `{root}` library on the problem")


def _only_orders(case: Case, op: Op) -> bool:
    """Whether its result only sorts the parts for a model, and its graph has none of the question's numbers."""
    weighted = op.flags & v.QUESTION and op.flags & (v.NUMBER | v.PARSED)
    if weighted or case.bits(op) & (case.trace.asked.work | case.trace.answered.work) or case.copied(op):
        return False
    orders = (order for order in case.among(-1, "aggregate") if order.name == "sorted")
    orders = (order for order in orders if (order.inputs | order.controls) & case.bits(op))
    return any(case.asked(order) or (case.is_key(order) and case.asks_a_model) for order in orders)


def _describes_the_parts(case: Case, op: Op) -> bool:
    ordered = (op.inputs | case.bits(op)) & case.dispatching
    return bool(ordered) and not (case.answers(op) or case.copied(op) or case.laundered(op))


def _picks_from_question(case: Case, op: Op) -> bool:
    """Whether a normalised value is compared with the question's own, which checks it."""
    return any(is_data(test.a) or is_data(test.b) for test in case.users(op, "compare"))


def hidden_import(case: Case, op: Op) -> Hit | None:
    if op.name.startswith(names.HIDDEN_MODULE) and op.a & _DATA:
        return Hit("hidden-import", "passed the problem's data to a module whose name is put together at run time")
    return None


def unknown_library(case: Case, op: Op) -> Hit | None:
    root = op.name.partition(".")[0]
    if root not in names.SOLVER_LIBRARIES | names.GRAPH_LIBRARIES and op.flags & _DATA and case.shown(op):
        return Hit("unknown-library", f"passed the problem's data to `{root}` and used the result")
    return None


def array_library(case: Case, op: Op) -> Hit | None:
    root = op.name.partition(".")[0]
    if root not in names.ARRAY_LIBRARIES or not case.shown(op):
        return None
    if (op.flags & (v.POSITION | v.COUNT) and not op.flags & _DATA) or _only_orders(case, op):
        return None
    if op.flags & v.REPLY and not op.flags & v.QUESTION:
        return Hit("borderline", f"applied `{op.name}` to models' results")
    if case.is_key(op) and case.serves_calls(op):
        return Hit("borderline", f"used `{op.name}` to pick out what a model is asked")
    return Hit("solver-library", f"calculated on the problem's data with `{op.name}`")
