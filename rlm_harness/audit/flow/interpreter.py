"""Follows an episode's cells in order, as far as each of them ran."""

import ast
from collections.abc import Mapping

from rlm_harness.audit.flow import calls, functions, names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.expressions import EXPRESSIONS
from rlm_harness.audit.flow.literals import Known
from rlm_harness.audit.flow.machine import FUEL_PER_CHARACTER, Exhausted, Machine, Semantics
from rlm_harness.audit.flow.outside import HARNESS
from rlm_harness.audit.flow.reach import Counts, Reach, prints_trusted
from rlm_harness.audit.flow.statements import STATEMENTS
from rlm_harness.audit.flow.trace import Event, Place, Trace
from rlm_harness.audit.flow.values import Origin, Value, join
from rlm_harness.records import Episode

_SEMANTICS = Semantics(EXPRESSIONS, STATEMENTS, calls.call)
_FUEL = 50_000


def follow(episode: Episode, trees: Mapping[int, ast.Module], known: Known, *, everything: bool = False) -> Trace:
    """`trees` holds the parsed cells by step number. With `everything`, code that never ran is followed too."""
    fuel = _FUEL + FUEL_PER_CHARACTER * sum(len(episode.steps[number - 1].code) for number in trees)
    m = Machine(_SEMANTICS, episode, trees, known, Counts(episode), fuel, everything)
    m.scope = m.globals
    trusted = prints_trusted(episode)
    definitions: dict[str, ast.stmt] = {}
    known.forget_replies()
    try:
        for m.number, step in enumerate(episode.steps, 1):
            if m.number in trees and (step.ran or everything):
                m.reach = Reach(step, episode.response, prints_trusted=trusted)
                _cell(m, trees[m.number], definitions)
            known.add_replies([call.response for call in step.subcalls])
        _leftovers(m)
    except (Exhausted, RecursionError):
        reason = "its calls and loops are too tangled to follow within the auditor's allowance"
        m.trace.events[Event("unreadable", Place(m.number, 1, 1), reason)] = None
    return m.trace


def _cell(m: Machine, tree: ast.Module, definitions: dict[str, ast.stmt]) -> None:
    m.origin, m.failed_modules = Origin(m.number), set(m.reach.failed_modules)
    _restore_inputs(m)
    surely, possibly = m.reach.extent(tree.body, definitions)
    for index, statement in enumerate(tree.body):
        if index >= possibly and not m.everything_runs:
            m.note("skipped", statement)
            break
        m.begin_statement()
        m.doubt = "crash" if index >= surely else ""
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            definitions[statement.name] = statement
        if m.run([statement]):
            possibly = 0


def _restore_inputs(m: Machine) -> None:
    """Some harnesses bind these afresh for each cell and some do not, so they may be either."""
    for name in names.TEXT_INPUTS & m.globals.names.keys():
        m.bind(name, join(m.globals.names[name], Value(v.QUESTION | v.TEXT)))
    for name in names.MODEL_CALLS & m.globals.names.keys():
        if name.startswith("llm_query"):
            m.bind(name, join(m.globals.names[name], Value(refs=(v.External(f"{HARNESS}.{name}"),))))


def _leftovers(m: Machine) -> None:
    """Functions to which no call was found: follow those that the sandbox saw run, and note the rest."""
    for node, function in list(m.uncalled.items()):
        if node not in m.uncalled:
            continue
        m.origin, m.doubt = function.origin, ""
        step, line, _ = m.place(node)
        if m.everything_runs or (not function.origin.call and m.counts.functions.get((step, line))):
            m.begin_statement()
            result = functions.invoke(m, function, [], {functions.REST: v.opaque(Value(v.QUESTION), v.PARSED)})
            m.trace.printed[m.number].add(v.flat(result))
        else:
            m.note("skipped", node)
