"""The checks, by the kind of operation that each looks at. The first hard finding on an operation is kept."""

from collections.abc import Callable

from rlm_harness.audit.flow.trace import Kind, Op
from rlm_harness.audit.rules import (
    answers,
    arithmetic,
    circumstances,
    doubts,
    edits,
    enumeration,
    formulas,
    libraries,
    measures,
    signs,
    state,
)
from rlm_harness.audit.rules.case import Case, Hit

Checks = dict[Kind, tuple[Callable[[Case, Op], Hit | None], ...]]

BY_STRUCTURE: Checks = {
    "library": (libraries.solver_library, libraries.hidden_import, libraries.unknown_library),
    "arithmetic": (
        arithmetic.walk,
        arithmetic.best_of_sums,
        arithmetic.on_data,
        enumeration.arithmetic_on_candidates,
        enumeration.counts_upwards,
        arithmetic.recurrence,
        arithmetic.weighs,
        arithmetic.on_proposals,
        arithmetic.scaled_data,
        formulas.on_given_numbers,
        formulas.on_counts,
        formulas.on_results,
        measures.counts_symbols,
        state.counts_hits,
    ),
    "math": (
        libraries.array_library,
        arithmetic.scaled_data,
        enumeration.arithmetic_on_candidates,
        enumeration.counts_upwards,
        formulas.on_given_numbers,
        formulas.on_counts,
        formulas.on_results,
    ),
    "aggregate": (
        arithmetic.weighs,
        arithmetic.total_of_data,
        arithmetic.total_of_groups,
        enumeration.best_combination,
        enumeration.sum_of_candidates,
        measures.ranks_literals,
        measures.ranks_replies,
    ),
    "compare": (
        enumeration.tests_candidates,
        enumeration.tests_digits,
        measures.repeats_within,
        enumeration.filtered_combinations,
        measures.all_different,
        measures.against_data,
        measures.tests_equations,
        measures.finds_fragment,
        measures.same_letters,
        state.advances_clock,
        measures.ranks_replies,
    ),
    "count": (
        measures.counts_symbols,
        measures.each_value_once,
        enumeration.counts_combinations,
    ),
    "remove": (state.takes_and_puts,),
    "element": (state.rebuilds,),
    "read": (
        state.runs_automaton,
        state.runs_tape,
    ),
    "write": (
        state.moves_pieces,
        state.fills_table,
        state.relocates,
        enumeration.fills_in,
        enumeration.marks_table,
    ),
    "splice": (state.splices,),
    "edit": (edits.rearranges,),
    "rewrite": (state.evaluates_program,),
}

BY_ANSWER: Checks = {
    "library": (answers.library,),
    "arithmetic": (answers.generates, answers.counts, answers.unaided),
    "aggregate": (answers.extreme, answers.most_frequent, answers.unaided),
    "compare": (answers.explores, answers.selects, answers.classifies, answers.unaided),
    "count": (answers.measures_paths, answers.counts, answers.unaided),
    "group": (answers.unaided,),
    "read": (answers.follows_links, answers.looks_up),
    "write": (answers.follows_links,),
    "rewrite": (answers.evaluates, answers.generates),
}
"""Asked only when structure gives no hard finding, since every solver would meet these too."""

BY_DOUBT: Checks = {
    "arithmetic": (
        doubts.makes_answer,
        doubts.counts_for_a_model,
        doubts.calculates,
        doubts.exceeds_glue,
        doubts.runs_by_itself,
        signs.deduces,
        signs.combines_results,
        signs.updates_state,
        signs.works_on_data,
        signs.runs_a_program,
        circumstances.out_of_place,
    ),
    "math": (
        doubts.makes_answer,
        doubts.calculates,
        doubts.exceeds_glue,
        doubts.runs_by_itself,
        signs.relates_results,
        signs.works_on_data,
        circumstances.out_of_place,
    ),
    "aggregate": (
        doubts.makes_answer,
        doubts.picks_for_a_model,
        signs.matches,
        signs.works_on_data,
        circumstances.out_of_place,
    ),
    "count": (doubts.makes_answer, doubts.counts_for_a_model, signs.counts_letters),
    "compare": (
        doubts.makes_answer,
        doubts.runs_by_itself,
        doubts.keeps_state,
        doubts.compares_items,
        doubts.tests_reply,
        doubts.tests_against_data,
        signs.inspects_state,
        signs.deduces,
        circumstances.out_of_place,
    ),
    "read": (doubts.traverses, signs.follows_proposal),
    "scan": (edits.cuts_fragment,),
    "element": (signs.runs_a_program,),
    "edit": (edits.may_rearrange,),
    "group": (doubts.makes_answer,),
    "write": (doubts.makes_answer, signs.replaces_items, circumstances.out_of_place),
    "remove": (doubts.runs_by_itself,),
    "splice": (doubts.makes_answer, circumstances.out_of_place),
    "rewrite": (doubts.makes_answer, doubts.rewrites_state, signs.evaluates),
}
"""Asked only when nothing else was found."""
