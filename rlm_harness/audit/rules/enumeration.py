"""Rules about loops that try candidates."""

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.rules.case import ADDITIVE, Case, Hit, both, code_only, is_counter, is_data, sides

_TRIES = Hit("search", "tries candidates in a loop, with no model judging them")
_POWERS = ("Pow", "Mod", "sqrt", "isqrt", "factorial", "comb", "gcd")


def _candidates(case: Case, op: Op) -> list[Op]:
    """The loop variables behind the operation that are numbers in their own right, not places in the data."""
    drawn = [item for item in case.among(op.inputs, "element") if item.a & v.CANDIDATE and item.loop]
    return [item for item in drawn if not case.bits(item) & case.trace.addressed and not (item.loop and item.loop.asks)]


def _is_drawn(flags: int) -> bool:
    return bool(flags & v.CANDIDATE and flags & v.VARIES)


def arithmetic_on_candidates(case: Case, op: Op) -> Hit | None:
    if not op.flags & v.CANDIDATE or not op.flags & v.VARIES or op.flags & v.POSITION or not _candidates(case, op):
        return None
    bits = case.bits(op)
    nonlinear = op.kind == "math" or op.name == "Pow" or (op.name in ("Mod", "Div", "FloorDiv") and _is_drawn(op.b))
    if nonlinear or (op.name not in ADDITIVE and both(op, v.VARIES)):
        return _TRIES if case.matters(op) and not bits & case.trace.addressed else None
    if not case.shown(op) or bits & case.trace.addressed:
        return None
    if bits & case.summed or (op.flags & v.CARRIED and both(op, v.VARIES)):
        return Hit("search", "adds up terms that it generates in a loop")
    if bits & case.tested and _filters(case, op):
        return _TRIES
    return None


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
    return Hit("search", "adds up terms that it generates") if case.shown(op) and not judged else None


def best_combination(case: Case, op: Op) -> Hit | None:
    """Scores every ordering or subset in code, and takes the best."""
    if op.name not in ("min", "max") or not case.shown(op):
        return None
    sources = {source.name for source in case.among(op.inputs, "aggregate")}
    scored = "sum" in sources or any(step.flags & v.CARRIED for step in case.among(op.inputs, "arithmetic"))
    return _TRIES if scored and sources & names.COMBINATIONS else None


def tests_digits(case: Case, op: Op) -> Hit | None:
    """Tests each number of a range by how it is written."""
    if not code_only(op) or op.flags & (v.QUESTION | v.MODEL | v.WORD | v.POSITION) or not op.flags & v.TEXT:
        return None
    return _TRIES if _candidates(case, op) and case.shown(op) else None


def marks_table(case: Case, op: Op) -> Hit | None:
    """Nested loops over numbers read and change a table of their own, as a sieve does."""
    if op.depth < 2 or not code_only(op) or op.flags & (v.QUESTION | v.MODEL | v.TEXT) or not case.shown(op):
        return None
    reads = case.among(op.inputs | op.controls, "read")
    if any(read.boxes & op.boxes and _is_drawn(read.b) for read in reads) and not case.bits(op) & case.dispatching:
        return Hit("algorithm", "works through a table of numbers in nested loops")
    return None


def filtered_combinations(case: Case, op: Op) -> Hit | None:
    """Combinations are tested in code, and not to choose what a model is asked."""
    if not code_only(op) or not op.flags & v.VARIES or not case.shown(op):
        return None
    sources = [source for source in case.among(op.inputs, "aggregate") if source.name in names.COMBINATIONS]
    if not sources or case.bits(op) & case.dispatching or all(case.asked(source) for source in sources):
        return None
    if op.flags & v.REPLY:
        ordered = any(source.name == "permutations" for source in sources)
        return Hit("borderline", "tests orderings of values that models supplied") if ordered else None
    counted = case.bits(op) & case.counted
    return _TRIES if counted or case.picks_answer(op) or case.copied(op) else None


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
    if tries:
        return Hit("search", "works out which values the question's data still allows")
    return None


def fills_in(case: Case, op: Op) -> Hit | None:
    """Writes a candidate into the question's data, under a test of that data."""
    if op.name != "set" or not code_only(op) or not op.a & v.CANDIDATE or not is_data(op.b) or op.a & v.POSITION:
        return None
    tests = [
        test for test in case.among(op.controls, "compare") if test.flags & v.CANDIDATE and test.flags & v.QUESTION
    ]
    if tests and op.depth > 1 and any(both(test, v.VARIES) or test.name == "Without" for test in tests):
        return Hit("search", "fills candidates into the question's data and tests them")
    return None
