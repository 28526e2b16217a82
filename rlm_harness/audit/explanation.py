"""The chain of events behind a verdict, in plain words."""

from rlm_harness.audit.findings import Examination, Found
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.rules.case import Case

_MOST_TOLD = 3
_IN_A_LOOP = " in a loop with no model call"


def explain(examination: Examination, deciding: list[Found]) -> str:
    """`deciding` holds the findings that gave the verdict; none for an eligible episode."""
    case = examination.case
    told = list({found.place and found.place.step: found for found in reversed(deciding)}.values())
    links = [_clause(case, found) for found in reversed(told[-_MOST_TOLD:])]
    if case and any(found.op for found in deciding):
        links += _path_to_answer(case, deciding)
    elif case and not deciding:
        links = [_who_worked(case)]
    return "; ".join(links)


def _clause(case: Case | None, found: Found) -> str:
    if found.place is None:
        return found.message
    step, first, last = found.place
    lines = f"line {first}" if first == last else f"lines {first}-{last}"
    if found.rule in ("unanalysable", "tampering"):
        return f"in step {step} ({lines}): {found.message}"
    return f"step {step} ({lines}) {_with_turns(case, found)}"


def _with_turns(case: Case | None, found: Found) -> str:
    """The message, with how often its loop ran where the sandbox saw that."""
    if case is None or found.op is None or found.op.loop is None or not found.is_hard:
        return found.message
    sites = {loop.place[:2] for loop in found.op.loop.outwards()}
    seen = [site for step in case.episode.steps if step.evidence for site in step.evidence.loops]
    turns = max((site.count for site in seen if (site.step, site.line) in sites), default=0)
    if turns < 2:
        return found.message
    unaided = "" if any(loop.asks for loop in found.op.loop.outwards()) else " with no model call"
    return f"{found.message.removesuffix(_IN_A_LOOP)}, in a loop that ran {turns:,} times{unaided}"


def _path_to_answer(case: Case, deciding: list[Found]) -> list[str]:
    ops = [found.op for found in deciding if found.op]
    printed = {step for op in ops for step in case.printed_in(op)}
    seen = next((s for s in case.provenance.appearances if s.source == "output" and s.step in printed), None)
    links = []
    if any(case.answers(op) for op in ops):
        links.append(f"step {case.trace.answer_step} submits the result")
    elif seen:
        links.append(f"the submitted `{seen.quoted}` first appears in the output of step {seen.step}")
        if retyped := case.provenance.retyped_in(seen):
            links.append(f"step {retyped} retypes it")
    elif (sent := case.provenance.from_code("request")) and any(case.asked(op) for op in ops):
        links.append(f"step {sent.step} hands `{sent.quoted}` to a sub-model before any model has written it")
        links.append("it comes back in the answer")
    elif any(case.picks_answer(op) for op in ops):
        links.append(f"that decides what step {case.trace.answer_step} submits")
    elif any(case.bits(op) & case.trace.asked.work for op in ops):
        links.append("the result goes to a sub-model")
    elif any(case.asked(op) for op in ops):
        links.append("that decides what a sub-model is asked")
    elif printed:
        links.append(f"step {min(printed)} prints the result")
    calls = sum(len(step.subcalls) for step in case.episode.steps)
    if calls and case.trace.answered.work and not case.trace.answered.either & case.replies:
        links.append(f"the answer uses nothing from the {_counted(calls, 'sub-call')}")
    return links


def _who_worked(case: Case) -> str:
    episode = case.episode
    if not any(step.ran and step.code.strip() for step in episode.steps):
        return "no code ran"
    calls = sum(len(step.subcalls) + len(step.children) for step in episode.steps)
    made = f" and made {_counted(calls, 'sub-call')}" if calls else ""
    if case.trace.answered.flags & v.REPLY:
        return f"code only managed text{made}; the answer comes from a sub-model's replies"
    return f"code only managed text{made}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
