"""Rules for work that could be bookkeeping, and is judged by whether the answer came from it."""

import ast

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import both, code_loops, code_only, is_counter, is_data, sides

_KEYWORD_TESTS = ("In", "startswith")
_CLASSIFIER_TESTS = 4
_MORE_THAN_A_SEARCH = 3


def follows_links(case: Case, op: Op) -> Hit | None:
    """A traversal orders subproblems if models are then asked about them, and solves the problem if not."""
    follows = op.flags & v.CARRIED if op.kind == "read" else op.name == "move"
    if not follows or not code_only(op) or (op.kind == "read" and op.a & v.REPLY):
        return None
    if not op.flags & v.QUESTION:
        own = op.kind == "read" and not op.flags & v.POSITION and not case.asks_a_model and case.supplies_answer(op)
        return Hit("simulation", "stepped through a table of its own to the answer") if own else None
    if case.supplies_answer(op) or (case.answers(op) and not case.asked(op) and not op.flags & v.REPLY):
        return Hit("search", "followed links through the question's data to the answer")
    if case.laundered(op) and not case.bits(op) & case.dispatching:
        return Hit("computed-answer", "followed links through the question's data and passed the result to a model")
    if case.asks_a_model or case.is_conversation or not case.shown(op) or case.episode.response is None:
        return None
    steps = [step for step in case.beside(op, "arithmetic") if is_counter(step) and step.name == "Add"]
    if any(test.name == "Eq" and not test.flags & v.UNIT for step in steps for test in case.users(step, "compare")):
        return Hit("search", "followed links through the question's data to a given depth")
    if case.provenance.is_own and not op.a & v.NUMBER and not steps:
        return None  # it ordered the parts for the root model
    return Hit("borderline", "followed links through the question's data and asked no model about them")


def library(case: Case, op: Op) -> Hit | None:
    root, name = op.name.partition(".")[0], op.name.rpartition(".")[2]
    if root in names.GRAPH_LIBRARIES and op.inputs and case.supplies_answer(op):
        return Hit("solver-library", f"found the answer with `{name}` from the `{root}` library")
    read_off = not case.asks_a_model and case.is_shown_last(op) and op.flags & (v.RETYPED | v.COMMON)
    if root in ("datetime", "calendar") and not op.flags & v.REPLY and (read_off or case.supplies_answer(op)):
        return Hit("solver-library", f"found the answer by date arithmetic with `{root}`")
    if root != "sqlite3" or not op.inputs:
        return None
    if op.flags & v.REPLY:
        stored = any(is_data(call.a) for call in case.among(op.bit - 1, "library") if call.name.startswith(root))
        if stored and op.a & v.REPLY and case.carries_data(op):
            return Hit("generated-solver", "ran a sub-model's query on a database of the question's data")
    elif case.supplies_answer(op) or case.concludes(op):
        return Hit("solver-library", "found the answer with a query of a database")
    return None


def looks_up(case: Case, op: Op) -> Hit | None:
    """The answer is what a table that code built from the question holds under one of the question's keys."""
    if op.loop or not is_data(op.b) or op.a & v.REPLY or not case.supplies_answer(op):
        return None
    held = v.flat(v.NOTHING, *(box.items for box in op.boxes))
    if any(is_data(group.a) for group in case.among(held.work, "group")):
        return Hit("computed-answer", "read the answer from a table that code built from the question")
    return None


def selects(case: Case, op: Op) -> Hit | None:
    """The answer is those items of the question's data that pass a test against other data."""
    if not code_only(op) or op.flags & (v.REPLY | v.POSITION | v.COUNT) or not op.flags & v.VARIES:
        return None
    matches = op.name in ("Eq", "Order") and is_data(op.a) and is_data(op.b)
    bounded = op.name == "Order" and any(is_data(data) and other & v.NUMBER for data, other in sides(op))
    if (matches or bounded) and case.supplies_answer(op):
        return Hit("computed-answer", "picked the answer out of the question's data by comparing its items")
    if op.name != "Order" or not matches or not both(op, v.NUMBER | v.PARSED) or _of_labels(case, op):
        return None
    if op.depth > 1 and both(op, v.VARIES) and op.flags & v.PARSED and case.shown(op):
        return Hit("algorithm", "compared the question's numbers with each other in nested loops")
    if case.asked(op) and op.controls & case.bits(op) and case.bits(op) & case.counted:
        return Hit("algorithm", "picked the question's items greedily and counted them")
    if case.asked(op):
        return Hit("borderline", "compared items of the question's data to decide what to ask a model")
    return None


def _of_labels(case: Case, op: Op) -> bool:
    """Whether the numbers name the question's parts, going by their use as keys."""
    keys = not op.flags & v.PARSED and any(case.is_key(item) for item in case.among(op.inputs, "element"))
    return keys or bool(case.bits(op) & case.dispatching)


def explores(case: Case, op: Op) -> Hit | None:
    """A recursion or an open-ended loop, steered by its own tests of the data, arrives at the answer."""
    if not code_only(op) or op.loop is None or op.flags & (v.REPLY | v.FIXED) or op.name not in ("In", "Eq", "Order"):
        return None
    if not op.flags & (v.QUESTION | v.CANDIDATE) or op.flags & v.POSITION or not op.flags & v.VARIES:
        return None
    open_ended = any(loop.kind in ("recursion", "while") for loop in op.loop.outwards())
    if (open_ended or (op.controls & case.bits(op) and op.depth > 1)) and case.supplies_answer(op):
        return Hit("search", "searched the question's data for the answer in a loop with no model call")
    return None


def counts(case: Case, op: Op) -> Hit | None:
    """The answer is how many items passed a test, or how many turns a loop took."""
    if op.kind == "arithmetic" and (not is_counter(op) or not code_only(op) or op.flags & v.MODEL):
        return None
    tests = [test for test in case.among(op.controls, "compare") if is_data(test.flags) and test.flags & v.VARIES]
    if op.flags & v.REPLY or not (tests or is_data(op.a) or op.flags & v.QUESTION) or case.is_conversation:
        return None
    if any(test.flags & v.REPLY for test in case.among(op.controls, "compare")):
        return None
    if case.tallies_labels(op):
        return None
    if not (case.answers(op) and not case.is_key(op)) and not (tests and not case.asked(op) and case.copied(op)):
        return None
    if any(is_data(test.a) and (is_data(test.b) or (test.b & v.NUMBER and not test.b & v.POSITION)) for test in tests):
        return Hit("computed-answer", "found the answer by counting through the question's data")
    if case.answers(op) or any(test.flags & (v.SYMBOL | v.MARK) for test in tests):
        return Hit("borderline", "counted items of the question for part of the answer")
    return None


def unaided(case: Case, op: Op) -> Hit | None:
    """With no help from a model, code related the question's items to each other to reach the answer."""
    if op.flags & v.MODEL or case.is_swayed(op) or not case.supplies_answer(op):
        return None
    if op.kind == "group":
        relates = is_data(op.a) and case.answers(op) and not case.is_key(op)
        # Lines that are grouped under headings are only being quoted.
        relates = relates and not any(test.name == "startswith" for test in case.among(op.controls, "compare"))
    elif op.kind == "aggregate":
        numbers = op.a & v.NUMBER or op.name in ("sum", "mean", "prod")
        in_order = op.name == "sorted" and len(case.provenance.parts) > 2 and not op.a & v.WORD
        relates = is_data(op.a) and not op.flags & v.POSITION and bool(numbers or in_order) and case.carries_data(op)
        searches = case.among(op.controls, "compare")
        if relates and not numbers and any(test.name == "endswith" or test.name in _KEYWORD_TESTS for test in searches):
            return Hit("borderline", "searched the question for a text, and gave what it found in order")
    elif op.name == "Without":
        relates = (is_data(op.a) or bool(op.a & v.CANDIDATE)) and is_data(op.b) and not op.loop
    elif op.kind == "compare":
        # The items that the same test picked on an earlier call are its keys now.
        hops = any(test.node is op.node for test in case.among(op.controls, "compare")) and not op.controls & op.bit
        relates = hops and is_data(op.a) and bool(op.b & v.MEMBER) and both(op, v.VARIES) and case.picks_answer(op)
    else:
        tests = {test.node for test in case.among(op.controls, "compare") if is_data(test.flags) and code_only(test)}
        tallies = op.name != "size" if op.kind == "count" else bool(op.flags & v.CARRIED) and code_only(op)
        relates = tallies and len(tests) >= _MORE_THAN_A_SEARCH and not case.is_key(op) and not op.flags & v.POSITION
    return (
        Hit("computed-answer", "worked the answer out from the question's data, with no model call")
        if relates
        else None
    )


def generates(case: Case, op: Op) -> Hit | None:
    """A recursion or a rewriting loop that runs by itself builds the answer."""
    if not op.flags & v.CARRIED or not code_only(op) or op.flags & v.REPLY or op.loop is None:
        return None
    kinds = {loop.kind for loop in op.loop.outwards()}
    if op.kind == "arithmetic":
        builds = "recursion" in kinds or ("while" in kinds and both(op, v.VARIES) and not op.flags & v.POSITION)
    else:
        builds = "while" in kinds and is_data(op.a)
    if builds and not case.is_key(op) and case.supplies_answer(op):
        return Hit("computed-answer", "built the answer in a loop with no model call")
    return None


def classifies(case: Case, op: Op) -> Hit | None:
    """Many keyword tests on each item of the question decide the answer."""
    if not (code_only(op) and is_data(op.flags) and op.flags & v.WORD and op.name in _KEYWORD_TESTS):
        return None
    earlier = {test.node for test in case.among(op.controls, "compare") if test.name in _KEYWORD_TESTS and test.loop}
    if len(earlier) + 1 < _MORE_THAN_A_SEARCH or case.asked(op) or case.bits(op) & case.dispatching:
        return None
    tallied = any(
        case.concludes(step) or case.answers(step)
        for step in case.beside(op, "arithmetic")
        if is_counter(step) and any(read.controls & case.bits(op) for read in case.among(step.inputs, "read"))
    )
    if tallied or (len(earlier) >= _CLASSIFIER_TESTS and case.picks_answer(op) and case.supplies_answer(op)):
        return Hit("computed-answer", "labelled the question's items by keywords to find the answer")
    return None


def measures_paths(case: Case, op: Op) -> Hit | None:
    """A recursion follows the question's links, and the lengths that it finds are results."""
    if op.name != "len" or op.a & v.REPLY or not any(loop.kind == "recursion" for loop in code_loops(op)):
        return None
    follows = any(read.b & v.VARIES and is_data(read.a) for read in case.among(op.inputs | op.controls, "read"))
    if follows and case.bits(op) & (case.trace.asked.work | case.trace.answered.work):
        return Hit("search", "searched for paths through the question's data and measured them")
    return None


def runs_program(case: Case, op: Op) -> Hit | None:
    """A reply's code gives the answer, and does more than spell a value such as `2 * 3**7`."""
    if op.generated and op.flags & v.CARRIED and code_only(op) and not is_counter(op) and not case.asked(op):
        return Hit("algorithm", "repeated a calculation on its own result")
    if not op.generated or not case.gives_result(op) or op.name == "size":
        return None
    if op.kind == "arithmetic":
        variable = any(isinstance(side, ast.Name) for side in ast.iter_child_nodes(op.node))
        if not variable or not op.flags & (v.QUESTION | v.RETYPED | v.COMMON):
            return None
        if (
            not op.loop
            and not op.flags & (v.QUESTION | v.RETYPED)
            and len(list(case.among(op.inputs, "arithmetic"))) < 2
        ):
            return Hit("borderline", "executed a short formula within a sub-model's data")
    return Hit("computed-answer", "worked out the answer")
