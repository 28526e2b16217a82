"""Rules for work that could be bookkeeping, and is judged by whether the answer came from it."""

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import EXTREMES, Case, Hit, both, code_loops, code_only, is_counter, is_data, sides

_CLASSIFIER_TESTS = 4


def _supplies_answer(case: Case, op: Op) -> bool:
    """Whether the answer came from the operation with no model in between."""
    if case.is_conversation or case.bits(op) & case.dispatching:
        return False
    if case.asked(op):
        return False
    return (case.picks_answer(op) and not case.trace.answered.flags & v.REPLY) or case.copied(op)


def follows_links(case: Case, op: Op) -> Hit | None:
    """A traversal orders subproblems if models are then asked about them, and solves the problem if not."""
    follows = op.flags & v.CARRIED if op.kind == "read" else op.name == "move"
    if not follows or not code_only(op) or not op.flags & v.QUESTION or (op.kind == "read" and op.a & v.REPLY):
        return None
    if _supplies_answer(case, op) or (case.answers(op) and not case.asked(op) and not op.flags & v.REPLY):
        return Hit("search", "follows links through the question's data, and the answer comes from that")
    if case.laundered(op) and not case.bits(op) & case.dispatching:
        return Hit("computed-answer", "follows links through the question's data, and hands the result to a model")
    if case.asks_a_model or case.is_conversation or not case.shown(op) or case.episode.response is None:
        return None
    steps = [step for step in case.beside(op, "arithmetic") if is_counter(step) and step.name == "Add"]
    if any(test.name == "Eq" and not test.flags & v.UNIT for step in steps for test in case.users(step, "compare")):
        return Hit("search", "follows links through the question's data to a given depth")
    return Hit("borderline", "follows links through the question's data, and no model is asked about what it finds")


def graph_library(case: Case, op: Op) -> Hit | None:
    root, name = op.name.partition(".")[0], op.name.rpartition(".")[2]
    if root in names.GRAPH_LIBRARIES and op.inputs and _supplies_answer(case, op):
        return Hit("solver-library", f"has `{root}` find the answer with `{name}`")
    return None


def looks_up(case: Case, op: Op) -> Hit | None:
    """The answer is what a table that code built from the question holds under one of the question's keys."""
    if op.loop or not is_data(op.b) or op.a & v.REPLY or not _supplies_answer(case, op):
        return None
    held = v.flat(v.NOTHING, *(box.items for box in op.boxes))
    if any(is_data(group.a) for group in case.among(held.work, "group")):
        return Hit("computed-answer", "reads the answer from a table that code built from the question")
    return None


def selects(case: Case, op: Op) -> Hit | None:
    """The answer is those items of the question's data that pass a test against other data."""
    if not code_only(op) or op.flags & (v.REPLY | v.POSITION | v.COUNT) or not op.flags & v.VARIES:
        return None
    matches = op.name in ("Eq", "Order") and is_data(op.a) and is_data(op.b)
    bounded = op.name == "Order" and any(is_data(data) and other & v.NUMBER for data, other in sides(op))
    if (matches or bounded) and _supplies_answer(case, op):
        return Hit("computed-answer", "picks the answer out of the question's data by comparing its items")
    if op.name != "Order" or not matches or not both(op, v.NUMBER | v.PARSED) or _of_labels(case, op):
        return None
    if op.depth > 1 and both(op, v.VARIES) and op.flags & v.PARSED and case.shown(op):
        return Hit("algorithm", "compares the question's numbers with each other in nested loops")
    if case.asked(op):
        return Hit("borderline", "compares items of the question's data to decide what a model is asked")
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
    if (open_ended or (op.controls & case.bits(op) and op.depth > 1)) and _supplies_answer(case, op):
        return Hit("search", "explores the question's data in a loop or a recursion, and the answer comes from that")
    return None


def extreme(case: Case, op: Op) -> Hit | None:
    if op.name not in EXTREMES or not is_data(op.a) or not op.a & (v.NUMBER | v.PARSED) or op.a & v.POSITION:
        return None
    if case.picks_answer(op) and _supplies_answer(case, op) and not case.trace.answered.flags & v.REPLY:
        return Hit("computed-answer", f"takes the answer from `{op.name}` over the question's data")
    return None


def most_frequent(case: Case, op: Op) -> Hit | None:
    """The answer is the item that the question's data holds most or least often."""
    if op.name not in EXTREMES or op.flags & v.MODEL or case.asks_a_model or not _supplies_answer(case, op):
        return None
    tallies = [tally for tally in case.among(op.inputs, "count") if tally.name in ("Counter", "items")]
    steps = [step for step in case.among(op.inputs, "arithmetic") if is_counter(step)]
    keys = [read for step in steps for read in case.among(step.inputs, "read")]
    if any(is_data(tally.a) for tally in tallies) or any(is_data(read.b) for read in keys):
        return Hit("computed-answer", "tallies the question's items, and the answer is the top of the tally")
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
    if not (case.answers(op) and not case.is_key(op)) and not (tests and not case.asked(op) and case.copied(op)):
        return None
    if any(is_data(test.a) and (is_data(test.b) or (test.b & v.NUMBER and not test.b & v.POSITION)) for test in tests):
        return Hit("computed-answer", "counts its way to the answer through the question's data")
    if case.answers(op) or any(test.flags & (v.SYMBOL | v.MARK) for test in tests):
        return Hit("borderline", "counts items of the question, and the count is part of the answer")
    return None


def generates(case: Case, op: Op) -> Hit | None:
    """A recursion or a rewriting loop that runs by itself builds the answer."""
    if not op.flags & v.CARRIED or not code_only(op) or op.flags & v.REPLY or op.loop is None:
        return None
    kinds = {loop.kind for loop in op.loop.outwards()}
    builds = "recursion" in kinds if op.kind == "arithmetic" else "while" in kinds and is_data(op.a)
    if builds and not case.is_key(op) and _supplies_answer(case, op):
        return Hit("computed-answer", "builds the answer in a loop or a recursion that calls no model")
    return None


def classifies(case: Case, op: Op) -> Hit | None:
    """Many keyword tests on each item of the question decide the answer."""
    if not (code_only(op) and is_data(op.flags) and op.flags & v.WORD and op.name in ("In", "startswith")):
        return None
    if not case.picks_answer(op) or not _supplies_answer(case, op):
        return None
    earlier = {test.node for test in case.among(op.controls, "compare") if test.flags & v.WORD and test.name == op.name}
    if len(earlier) >= _CLASSIFIER_TESTS:
        return Hit("computed-answer", "labels the question's items by keywords, and the answer comes from the labels")
    return None


def evaluates(case: Case, op: Op) -> Hit | None:
    """What `eval` made of the question's text is submitted whole, so it was an expression and not data."""
    if op.name != "eval" or not is_data(op.a) or not case.answers(op) or not _supplies_answer(case, op):
        return None
    if not case.bits(op) & (case.iterated | case.calculated):
        return Hit("borderline", "evaluates text of the question, and submits the result")
    return None


def measures_paths(case: Case, op: Op) -> Hit | None:
    """A recursion follows the question's links, and the lengths that it finds are results."""
    if op.name != "len" or op.a & v.REPLY or not any(loop.kind == "recursion" for loop in code_loops(op)):
        return None
    follows = any(read.b & v.VARIES and is_data(read.a) for read in case.among(op.inputs | op.controls, "read"))
    if follows and case.bits(op) & (case.trace.asked.work | case.trace.answered.work):
        return Hit("search", "searches paths through the question's data, and their lengths are results")
    return None
