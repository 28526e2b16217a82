"""Applies the rules to one episode, without its children, and without running anything."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rlm_harness.audit.catalogue import RULES
from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.interpreter import follow
from rlm_harness.audit.flow.literals import Known
from rlm_harness.audit.flow.parsing import MOST_EPISODE_CHARACTERS, Unreadable, parse
from rlm_harness.audit.flow.reach import raised_by_a_library
from rlm_harness.audit.flow.trace import Op, Place
from rlm_harness.audit.rules import BY_ANSWER, BY_DOUBT, BY_STRUCTURE, Checks, asides, surveys
from rlm_harness.audit.rules.case import Case, Hit
from rlm_harness.records import Episode, Step

_MOST_PLAIN_TURNS = 2_000_000
_TURNS_PER_CHARACTER = 20
_BY_SHAPE = ("search", "algorithm", "simulation")
_WEAK = ("borderline", "unclassified-work")
_FEW_OPERATIONS = 3
_ON_THE_SIDE = 6
_LOOKS_LIKE_A_SOLVER = re.compile(r"\b(?:for|while|def)\b.*(?:[\w)\]] ?(?:[*%]|\+=|//) ?[\w(])", re.DOTALL)


@dataclass(frozen=True)
class Found:
    """A finding, before a policy has said what it leads to."""

    rule: str
    place: Place | None
    message: str
    op: Op | None = None

    @property
    def is_hard(self) -> bool:
        return RULES[self.rule].effect == "ineligible"


@dataclass(frozen=True)
class Examination:
    found: list[Found]
    case: Case | None = None


def examine(episode: Episode, inherited: str = "", *, screening: bool = False) -> Examination:
    """`inherited` is the text of the questions above a child episode."""
    if sum(len(step.code) for step in episode.steps) > MOST_EPISODE_CHARACTERS:
        reason = f"the episode's code is longer than {MOST_EPISODE_CHARACTERS:,} characters"
        return Examination([Found("unanalysable", None, reason)])
    trees, found = _parsed(episode)
    known = Known(episode, inherited)
    case = Case(episode, follow(episode, trees, known), known.question, screening=screening)
    hits: list[Found] = []
    for checks in (BY_STRUCTURE, BY_ANSWER):
        if not any(hit.is_hard for hit in hits):
            hits += [hit if screening else _if_it_ran(case, hit) for hit in _weighed(case, list(_hits(case, checks)))]
    if not hits and not screening:
        hits = _doubts(case)
    found += _merged(hits)
    found += _events(case)
    found += _observed(case, found)
    found += _tool_uses(episode, trees)
    if not screening:
        found += _attempts(case, trees, known, hits)
    return Examination(found, case)


def _parsed(episode: Episode) -> tuple[dict[int, ast.Module], list[Found]]:
    trees, found = {}, []
    for number, step in enumerate(episode.steps, 1):
        try:
            trees[number] = parse(step.code)
        except Unreadable as error:
            place = Place(number, 1, 1)
            if step.ran:
                unseen = re.match(r"<([^\n]*)>$", step.code, re.MULTILINE)
                found.append(Found("unanalysable", place, unseen[1] if unseen else f"ran code that {error}"))
            elif _looks_like_a_solver(step):
                line = _first_statement(step.code)
                found.append(
                    Found(
                        "attempt",
                        Place(number, line, line),
                        "looks like a solver, but has a syntax error and never ran",
                    )
                )
    return trees, found


def _first_statement(code: str) -> int:
    lines = enumerate(code.splitlines(), 1)
    return next((number for number, text in lines if text.strip() and not text.lstrip().startswith("#")), 1)


def _looks_like_a_solver(step: Step) -> bool:
    code = step.code[:2000]
    return "llm_query" not in code and bool(_LOOKS_LIKE_A_SOLVER.search(code) or _names_a_solver(code))


def _names_a_solver(code: str) -> bool:
    return not names.SOLVER_LIBRARIES.isdisjoint(re.findall(r"\b(?:import|from) (\w+)", code))


def _hits(case: Case, checks: Checks) -> Iterator[Found]:
    for op in case.trace.ops:
        hits = [hit for check in checks.get(op.kind, ()) if (hit := check(case, op))]
        if hits and not case.is_provisional(op) and not asides.describes(case, op):
            hit = next((hit for hit in hits if RULES[hit.rule].effect == "ineligible"), hits[0])
            if hit.rule in _WEAK and case.gives_result(op) and case.was_only_parsed(op):
                hit = Hit("algorithm", f"{hit.message}, where a model had only copied the question's data")
            if not (left := surveys.weighed(case, op, hit)):
                continue
            hit = left
            if op.generated and RULES[hit.rule].effect == "ineligible":
                hit = Hit("generated-solver", f"executed code from a sub-model's reply, which {hit.message}")
            yield Found(hit.rule, _extent(op), hit.message, op)


def _weighed(case: Case, hits: list[Found]) -> list[Found]:
    """A little arithmetic in the service of calls to a model is too weak a sign to accuse an episode by itself."""
    hard = [hit for hit in hits if hit.is_hard]
    operations = len({hit.op.node for hit in hard if hit.op})
    if operations <= _ON_THE_SIDE and all(hit.op and _is_on_the_side(case, hit.rule, hit.op) for hit in hard):
        return _softened(hits, "perhaps only as a check on the side or a change of units")
    if operations > _FEW_OPERATIONS:
        return hits
    if not all(hit.op and _may_serve(case, hit.rule, hit.op) for hit in hard):
        return hits
    return _softened(hits, "perhaps only to plan or fill in the calls to a model")


def _softened(hits: list[Found], doubt: str) -> list[Found]:
    return [replace(hit, rule="borderline", message=f"{hit.message}, {doubt}") if hit.is_hard else hit for hit in hits]


def _is_on_the_side(case: Case, rule: str, op: Op) -> bool:
    calculates = rule in (*_BY_SHAPE, "formula") or (rule == "solver-library" and op.kind == "math")
    return calculates and (asides.is_beside_the_point(case, op) or asides.converts(case, op))


def _may_serve(case: Case, rule: str, op: Op) -> bool:
    return case.serves_calls(op) if rule in _BY_SHAPE else rule == "formula" and asides.is_idle(case, op)


def _doubts(case: Case) -> list[Found]:
    """The first sign of each kind in each step, or else a part of the answer that nothing accounts for."""
    signs = {(hit.rule, hit.place and hit.place.step): hit for hit in reversed(list(_hits(case, BY_DOUBT)))}
    if signs or not (seen := case.unexplained()):
        return list(signs.values())
    lines = len(case.episode.steps[seen.step - 1].code.splitlines())
    did = "produced" if seen.source == "output" else "sent a sub-model"
    message = f"{did} `{seen.quoted}`, which is in the answer and which neither the question nor a model had written"
    return [Found("unexplained-answer", Place(seen.step, 1, max(lines, 1)), message)]


def _extent(op: Op) -> Place:
    """The outermost loop without a model that holds the operation, or else its own lines."""
    place = op.place
    for loop in op.loop.outwards() if op.loop else ():
        step, first, last = loop.place
        if not loop.asks and step == place.step and first <= place.line and place.end_line <= last:
            place = loop.place
    return place


def _if_it_ran(case: Case, found: Found) -> Found:
    op = found.op
    if op is None or not op.doubt or not found.is_hard or _ran(case, op):
        return found
    why = (
        "the cell failed, perhaps before this"
        if op.doubt == "crash"
        else "it lies on a path that may not have been taken"
    )
    return Found("may-have-run", found.place, f"may have {found.message}, but {why}", op)


def _ran(case: Case, op: Op) -> bool:
    if op.loop and case.fully_observed:
        return True
    if op.doubt == "crash":
        return op.kind == "library" and raised_by_a_library(case.episode.steps[op.during - 1])
    # A test of a reply is no sign of a fallback when the reply is what the code works on.
    if op.flags & v.MODEL or op.generated or not case.asks_a_model:
        return True
    if op.loop and (op.loop.drawn & v.REPLY or op.loop.kind == "recursion") and not op.flags & v.QUESTION:
        return True
    if any(read.flags & v.REPLY for kind in ("read", "element") for read in case.among(op.inputs, kind)):
        return True
    return case.copied(op) or case.laundered(op) or (case.answers(op) and not case.trace.answered.flags & v.REPLY)


def _merged(hits: list[Found]) -> list[Found]:
    """One finding for each rule and place, and no doubts about lines that already have a hard finding."""
    if any(hit.rule == "solver-library" for hit in hits):
        hits = [hit for hit in hits if hit.rule != "library-reads"]
    kept: list[Found] = []
    covered: dict[tuple[int, int], set[str]] = {}
    for hit in sorted(hits, key=lambda hit: (not hit.is_hard, hit.place and hit.place.line - hit.place.end_line)):
        step, first, last = hit.place or Place(0, 0, 0)
        rules = covered.get((step, first), set())
        if hit.rule in rules or (not hit.is_hard and any(RULES[rule].effect == "ineligible" for rule in rules)):
            continue
        kept.append(hit)
        for line in range(first, last + 1):
            covered.setdefault((step, line), set()).add(hit.rule)
    return kept


def _events(case: Case) -> Iterator[Found]:
    used = {op.name.partition(".")[0] for op in case.every("library")}
    for kind, place, detail in case.trace.events:
        if kind == "unreadable":
            yield Found("unanalysable", place, detail)
        elif kind == "tampering":
            yield Found("tampering", place, f"called `{detail}`")
        elif kind == "unseen solver":
            yield Found("generated-solver", place, "called a function that a sub-model wrote")
        elif kind == "import failed":
            yield Found("solver-import", place, f"tried to import `{detail}`, which failed or was refused")
        elif kind == "imported" and detail not in used:
            used.add(detail)
            yield Found("solver-import", place, f"imported `{detail}` and did not use it")
        elif kind == "quoted" and _is_idle_solver(detail, case):
            yield Found("attempt", place, "holds solver code in a string, which never ran")


def _tool_uses(episode: Episode, trees: dict[int, ast.Module]) -> Iterator[Found]:
    unused = set(episode.tools)
    for number, tree in trees.items() if unused else ():
        for node in ast.walk(tree) if episode.steps[number - 1].ran else ():
            if isinstance(node, ast.Name) and node.id in unused:
                unused.remove(node.id)
                place = Place(number, node.lineno, node.lineno)
                yield Found("unanalysable", place, f"used the tool `{node.id}`, whose code the auditor cannot see")


def _is_idle_solver(text: str, case: Case) -> bool:
    if "llm_query" in text or not _LOOKS_LIKE_A_SOLVER.search(text[:2000]) or text in case.trace.executed:
        return False
    try:
        parse(text)
    except Unreadable:
        return False
    return True


def _observed(case: Case, found: list[Found]) -> Iterator[Found]:
    """What the sandbox saw and the reading of the code did not explain."""
    episode = case.episode
    explained = any(hit.is_hard for hit in found)
    text = len(case.question) + sum(len(call.response) for step in episode.steps for call in step.subcalls)
    expected = {detail for kind, _, detail in case.trace.events if kind in ("imported", "import failed")}
    for number, step in enumerate(episode.steps, 1):
        if step.evidence is None:
            continue
        for what in step.evidence.tampering:
            yield Found("tampering", Place(number, 1, 1), what)
        for seen in step.evidence.imports:
            root, place = seen.module.partition(".")[0], Place(seen.step, seen.line, seen.line)
            if root in names.SOLVER_LIBRARIES and root not in expected and seen.result == "imported" and not explained:
                expected.add(root)
                yield Found("unanalysable", place, f"imported `{root}` in a way that the auditor could not follow")
        for loop in step.evidence.loops:
            if not explained and loop.count > _MOST_PLAIN_TURNS + _TURNS_PER_CHARACTER * text:
                place = Place(loop.step, loop.line, loop.line)
                yield Found("unexplained-work", place, f"ran a loop that made {loop.count:,} turns")


def _attempts(case: Case, trees: dict[int, ast.Module], known: Known, ran: list[Found]) -> list[Found]:
    """What the rules would have found if all the code had run."""
    episode = case.episode
    unrun = any(not episode.steps[number - 1].ran and tree.body for number, tree in trees.items())
    if not unrun and not any(event.kind in ("skipped", "import failed") for event in case.trace.events):
        return []
    whole = Case(episode, follow(episode, trees, known, everything=True), known.question)
    lines = {(hit.op.place.step, hit.op.place.line) for hit in ran if hit.op}
    followed = {op.node for op in case.trace.ops}
    hits = [hit for checks in (BY_STRUCTURE, BY_ANSWER) for hit in _hits(whole, checks)]
    hits = [hit for hit in hits if hit.is_hard and hit.op and hit.op.node not in followed]
    hits = [hit for hit in hits if hit.op and hit.op.place[:2] not in lines]
    first = {hit.place.step: hit for hit in reversed(_merged(hits)) if hit.place}
    return [Found("attempt", hit.place, f"never ran, but would have {hit.message}") for hit in first.values()]
