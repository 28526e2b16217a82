"""Audits every answer of a conversation. The rules follow one response, which for an episode is the last turn's."""

from collections.abc import Callable, Iterator

from rlm_harness.records import Audit, Episode, Finding

_SEVERITY = ("eligible", "review", "ineligible")


def with_earlier_turns(audit: Audit, episode: Episode, audit_ending: Callable[[Episode], Audit]) -> Audit:
    """Add to an episode's `audit` what the episode would have brought had it ended with an earlier answer."""
    for number, so_far in _earlier_endings(episode):
        if audit.verdict == "ineligible":
            break
        early = audit_ending(so_far)
        if _SEVERITY.index(early.verdict) > _SEVERITY.index(audit.verdict):
            new = {_place(finding): finding for finding in early.findings if finding.effect != "note"}
            findings = (*new.values(), *(finding for finding in audit.findings if _place(finding) not in new))
            explanation = f"in turn {number}, {early.explanation}"
            audit = audit.model_copy(
                update={"verdict": early.verdict, "findings": findings, "explanation": explanation}
            )
    return audit


def _earlier_endings(episode: Episode) -> Iterator[tuple[int, Episode]]:
    for number, turn in enumerate(episode.turns[:-1], 1):
        steps = tuple(step for step in episode.steps if step.turn <= number)
        if steps and turn.response is not None:
            ending = {"steps": steps, "response": turn.response, "submitted": turn.submitted, "outcome": "answered"}
            yield number, episode.with_turns(episode.turns[:number]).model_copy(update=ending)


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.child, finding.step, finding.line
