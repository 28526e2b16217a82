"""Rules about loops that try candidates."""

from functools import reduce
from operator import or_

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.audit.rules.history import ADDITIVE, both, code_loops, code_only, is_counter, is_data, sides

_TRIES = Hit("search", "tried candidates in a loop with no model call")
_NEVER_LAYOUT = ("Pow", "BitAnd", "BitXor", "RShift")
_POWERS = ("Pow", "Mod", "sqrt", "isqrt", "factorial", "comb", "gcd")


def _candidates(case: Case, op: Op) -> list[Op]:
    """The loop variables behind the operation that are numbers in their own right, not places in the data."""
    drawn = [item for item in case.among(op.inputs, "element") if item.a & v.CANDIDATE and item.loop]
    return [item for item in drawn if not case.bits(item) & case.trace.addressed and not (item.loop and item.loop.asks)]


def _is_drawn(flags: int) -> bool:
    return bool(flags & v.CANDIDATE and flags & v.VARIES)


def arithmetic_on_candidates(case: Case, op: Op) -> Hit | None:
    if not op.flags & v.CANDIDATE or not op.flags & v.VARIES or not _candidates(case, op):
        return None
    if op.flags & v.POSITION and op.name != "pow":
        return None
    bits = case.bits(op)
    nonlinear = (
        op.kind == "math" or op.name in _NEVER_LAYOUT or (op.name in ("Mod", "Div", "FloorDiv") and _is_drawn(op.b))
    )
    if nonlinear or (op.name not in ADDITIVE and both(op, v.VARIES)):
        return _TRIES if case.matters(op) and not bits & case.trace.addressed else None
    if not case.shown(op) or bits & case.trace.addressed:
        return None
    if bits & case.summed or (op.flags & v.CARRIED and both(op, v.VARIES)):
        return Hit("search", "generated terms and added them up")
    if bits & case.tested and _filters(case, op) and not _bounds_a_share(case, op):
        return _TRIES
    return None


def _bounds_a_share(case: Case, op: Op) -> bool:
    """`lo + 99`, against which the question's items are held to share them out among requests."""
    tests = case.users(op, "compare")
    shares = all(test.name == "Order" and is_data(test.flags) for test in tests) and any(map(case.asked, tests))
    return shares and op.name in (*ADDITIVE, "Mult") and bool(op.flags & v.FIXED) and not case.picks_answer(op)


def counts_upwards(case: Case, op: Op) -> Hit | None:
    """A `while` loop raises a counter and puts it through a formula."""
    if not code_only(op) or op.flags & (v.QUESTION | v.MODEL | v.POSITION | v.COUNT) or op.name in ADDITIVE:
        return None
    if not (both(op, v.VARIES) or (op.b & v.VARIES and op.name != "Mult") or (op.a & v.VARIES and op.name in _POWERS)):
        return None
    counters = [step for step in case.among(op.inputs, "arithmetic") if is_counter(step) and code_only(step)]
    if counters and not any(map(case.is_key, counters)) and case.shown(op):
        return _TRIES
    return None


def _filters(case: Case, op: Op) -> bool:
    """Whether a test of its results decides what is kept or counted, rather than how a text is laid out."""
    tests = case.users(op, "compare")
    decided = sum({test.bit for test in tests})
    if decided & case.counted:
        return True
    drawn = sum({item.bit for test in tests for item in _candidates(case, test)})
    laid_out = all(test.flags & v.UNIT and not test.flags & (v.RETYPED | v.OWN) for test in tests) and len(tests) < 3
    sinks = (*(case.trace.printed[step] for step in case.printed_in(op)), case.trace.asked, case.trace.answered)
    return any(
        sink.guard & decided and sink.work & drawn and not (laid_out and sink.flags & v.QUESTION) for sink in sinks
    )


def sum_of_candidates(case: Case, op: Op) -> Hit | None:
    if op.name not in ("sum", "prod") or not op.a & v.CANDIDATE or op.a & (v.MODEL | v.POSITION | v.COUNT):
        return None
    judged = any(case.among(op.controls, "reply"))
    return Hit("search", "generated terms and added them up") if case.shown(op) and not judged else None


def best_combination(case: Case, op: Op) -> Hit | None:
    """Scores every ordering or subset in code, and takes the best."""
    if op.name not in ("min", "max"):
        return None
    # Pairs about which a model is asked are the rounds of a tournament.
    sources = {made.name for made in case.among(op.inputs, "aggregate") if not case.bits(made) & case.dispatching}
    scored = "sum" in sources or any(step.flags & v.CARRIED for step in case.among(op.inputs, "arithmetic"))
    return _TRIES if scored and sources & names.COMBINATIONS else None


def _combinations(case: Case, op: Op, others: int = 0) -> list[Op]:
    history = reduce(or_, (item.inputs for item in case.among(op.inputs, "element")), op.inputs | others)
    return [source for source in case.among(history, "aggregate") if source.name in names.COMBINATIONS]


def counts_combinations(case: Case, op: Op) -> Hit | None:
    """Lists arrangements only to learn how many there are, or how many are left by a test."""
    if op.name == "size" or op.flags & v.REPLY or case.is_key(op) or case.is_swayed(op):
        return None
    made = _combinations(case, op, op.controls)
    if not made or any(case.bits(source) & (case.dispatching | case.trace.asked.work) for source in made):
        return None
    used = case.bits(op) & case.trace.asked.work or case.answers(op) or case.copied(op)
    return Hit("search", "listed arrangements and counted them") if used else None


def tests_digits(case: Case, op: Op) -> Hit | None:
    """Tests each number of a range by how it is written."""
    if not code_only(op) or op.flags & (v.QUESTION | v.MODEL | v.WORD | v.POSITION) or not op.flags & v.TEXT:
        return None
    return _TRIES if _candidates(case, op) and case.shown(op) else None


def visits_states(case: Case, op: Op) -> Hit | None:
    """Each state is calculated from an earlier one, and looked for among those already reached."""
    if op.name != "In" or not op.b & v.MEMBER or not both(op, v.NUMBER) or not both(op, v.VARIES) or not code_only(op):
        return None
    if op.flags & (v.REPLY | v.POSITION | v.COUNT | v.TEXT) or case.bits(op) & case.dispatching:
        return None
    steps = (step for step in case.among(op.inputs, "arithmetic") if step.flags & v.CARRIED and not step.b & v.UNIT)
    if op.controls & case.bits(op) and any(steps):
        return Hit("search", "explored states that it calculated from one another")
    return None


def marks_table(case: Case, op: Op) -> Hit | None:
    """Nested loops over numbers read and change a table of their own, as a sieve does."""
    if op.depth < 2 or not code_only(op) or op.flags & (v.QUESTION | v.MODEL | v.TEXT) or not case.shown(op):
        return None
    reads = case.among(op.inputs | op.controls, "read")
    if case.bits(op) & case.dispatching or (case.asked(op) and not case.carries_data(op)):
        return None  # a table of which parts wait for which
    if any(read.boxes & op.boxes and _is_drawn(read.b) for read in reads):
        return Hit("algorithm", "worked through a table of numbers in nested loops")
    return None


def filtered_combinations(case: Case, op: Op) -> Hit | None:
    """Combinations are tested in code, and not to choose what a model is asked."""
    if not code_only(op) or not op.flags & v.VARIES or not case.shown(op):
        return None
    sources = _combinations(case, op)
    listed = all(case.bits(source) & case.trace.asked.work for source in sources)
    if listed or case.bits(op) & case.dispatching:
        return None
    if op.flags & v.REPLY:
        ordered = any(source.name == "permutations" for source in sources)
        return Hit("borderline", "tested orderings of values that models supplied") if ordered else None
    counted = case.bits(op) & case.counted
    read_off = not case.asks_a_model and case.is_shown_last(op) and not op.flags & v.QUESTION
    return _TRIES if counted or read_off or case.picks_answer(op) or case.copied(op) else None


def tests_candidates(case: Case, op: Op) -> Hit | None:
    """Asks which values of a range the question's data still allows, as a solver of constraints does."""
    if op.name not in ("In", "Eq", "Without") or not op.flags & v.CANDIDATE or not case.shown(op):
        return None
    if not any(
        own & v.CANDIDATE and not own & (v.QUESTION | v.POSITION) and data & v.QUESTION for own, data in sides(op)
    ):
        return None
    if op.name == "Without":
        tries = any(read.b & v.VARIES and read.a & v.QUESTION for read in case.among(op.inputs, "read")) or op.depth > 1
        tries = tries and bool(op.b & v.VARIES)
    else:
        tries = code_only(op) and both(op, v.VARIES) and op.depth > 1 and bool(_candidates(case, op))
    shares = op.name == "Eq" and any(
        step.name in ("Mod", "FloorDiv") and step.b & v.FIXED for step in case.among(op.inputs, "arithmetic")
    )
    if tries and not (shares and case.asked(op) and not case.picks_answer(op)):
        return Hit("search", "worked out which values the question's data still allows")
    found = sum({item.bit for item in _candidates(case, op)}) & case.trace.asked.work
    found = found or (op.name == "Without" and case.asked(op))
    if (
        found
        and (op.b & v.MEMBER or op.name == "Without")
        and not op.flags & v.REPLY
        and not case.bits(op) & case.dispatching
    ):
        return Hit("borderline", "worked out for a model which numbers the question's data holds")
    return None


def repairs(case: Case, op: Op) -> Hit | None:
    """Writes into a model's proposal the value that a group lacks, going by its members or its total."""
    if op.name != "set" or not code_only(op) or not op.b & v.REPLY or op.a & (v.POSITION | v.TEXT):
        return None
    tests = case.among(op.controls, "compare")
    lacking = op.a & v.CANDIDATE and any(
        t.name in ("In", "Without") and t.a & v.CANDIDATE and t.b & v.REPLY for t in tests
    )
    rests = (step for step in case.among(op.inputs, "arithmetic") if step.name == "Sub" and step.a & v.FIXED)
    rest = any(total.name == "sum" for step in rests for total in case.among(step.inputs, "aggregate"))
    return Hit("checker", "filled in what a model's proposal lacked") if (lacking or rest) and case.shown(op) else None


def fills_in(case: Case, op: Op) -> Hit | None:
    """Writes a candidate into the question's data, under a test of that data."""
    if op.name != "set" or not code_only(op) or not op.a & v.CANDIDATE or op.a & v.POSITION:
        return None
    # A grid that a model parsed is the question's too, if a recursion fills it.
    backtracks = any(loop.kind == "recursion" for loop in code_loops(op))
    data = v.QUESTION | v.MODEL if backtracks else v.QUESTION
    if not (is_data(op.b) or (backtracks and op.b & data)):
        return None
    tests = [test for test in case.among(op.controls, "compare") if test.flags & v.CANDIDATE and test.flags & data]
    if tests and op.depth > 1 and any(both(test, v.VARIES) or test.name == "Without" for test in tests):
        return Hit("search", "filled candidates into the question's data and tested them")
    return None
