"""The checks, by the kind of operation that each looks at. The first that answers decides."""

from collections.abc import Callable

from rlm_harness.audit.flow.trace import Kind, Op
from rlm_harness.audit.rules import answers, arithmetic, enumeration, formulas, libraries, measures, state
from rlm_harness.audit.rules.case import Case, Hit

Check = Callable[[Case, Op], Hit | None]

CHECKS: dict[Kind, tuple[Check, ...]] = {
    "library": (libraries.solver_library, answers.graph_library, libraries.hidden_import, libraries.unknown_library),
    "arithmetic": (
        arithmetic.walk,
        arithmetic.best_of_sums,
        arithmetic.on_data,
        enumeration.arithmetic_on_candidates,
        arithmetic.recurrence,
        arithmetic.weighs,
        arithmetic.on_proposals,
        arithmetic.scaled_data,
        formulas.on_given_numbers,
        formulas.on_results,
        measures.counts_symbols,
        state.counts_hits,
        answers.generates,
        answers.counts,
    ),
    "math": (
        libraries.array_library,
        arithmetic.scaled_data,
        enumeration.arithmetic_on_candidates,
        formulas.on_given_numbers,
        formulas.on_results,
    ),
    "aggregate": (
        arithmetic.weighs,
        arithmetic.total_of_data,
        arithmetic.total_of_groups,
        enumeration.best_combination,
        enumeration.sum_of_candidates,
        answers.extreme,
        measures.ranks_replies,
    ),
    "compare": (
        enumeration.tests_candidates,
        enumeration.tests_digits,
        measures.repeats_within,
        enumeration.filtered_combinations,
        measures.all_different,
        measures.against_data,
        measures.finds_fragment,
        answers.explores,
        answers.selects,
        answers.classifies,
        measures.ranks_replies,
    ),
    "count": (measures.counts_symbols, answers.counts),
    "remove": (state.takes_and_puts,),
    "element": (state.rebuilds,),
    "read": (state.runs_automaton, state.runs_tape, answers.follows_links, answers.looks_up),
    "write": (state.moves_pieces, state.fills_table, enumeration.fills_in, enumeration.marks_table, answers.follows_links),
    "splice": (state.splices,),
    "rewrite": (state.evaluates_program, answers.evaluates, answers.generates,),
}
