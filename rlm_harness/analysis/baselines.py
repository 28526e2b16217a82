"""Which arm each arm is measured against."""

from collections.abc import Sequence

from rlm_harness.analysis.counts import CountedArm
from rlm_harness.analysis.study import StudyArm


def same_model(one: str, other: str) -> bool:
    """`openai/gpt-5.2` is `gpt-5.2`: a responses file names no provider."""
    shorter, longer = sorted((one.casefold(), other.casefold()), key=len)
    return longer == shorter or longer.endswith(f"/{shorter}")


def shared_tasks(arm: StudyArm, other: StudyArm) -> int:
    return len(arm.tasks.keys() & other.tasks.keys())


def baseline_of(arm: StudyArm, arms: Sequence[StudyArm], chosen: str | None) -> StudyArm | None:
    """The chosen arm, or else a no-tools arm of the same model, or else the only no-tools arm."""
    others = [other for other in arms if other is not arm and shared_tasks(arm, other)]
    if any(other.name == chosen for other in arms):
        return next((other for other in others if other.name == chosen), None)
    if not arm.repl:
        return None
    plain = [other for other in others if not other.repl]
    if alike := [other for other in plain if same_model(arm.model, other.model)]:
        return max(alike, key=lambda other: (other.source is arm.source, shared_tasks(arm, other)))
    return plain[0] if len(plain) == 1 else None


def peer_of(arm: StudyArm, arms: Sequence[StudyArm]) -> StudyArm | None:
    """For an arm with no baseline: an earlier arm of its kind, of the same model if there is one."""
    earlier = [other for other in arms[: arms.index(arm)] if other.repl == arm.repl and shared_tasks(arm, other)]
    return max(earlier, key=lambda other: same_model(arm.model, other.model), default=None)


def counted_baseline_of(arm: CountedArm, arms: Sequence[CountedArm], chosen: str | None) -> CountedArm | None:
    """As `baseline_of`. Counts name no tasks, so they are set only against other counts."""
    others = [other for other in arms if other is not arm and arm.domains.keys() & other.domains.keys()]
    if any(other.name == chosen for other in arms):
        return next((other for other in others if other.name == chosen), None)
    if arm.no_tools:
        return None
    plain = [other for other in others if other.no_tools and same_model(arm.model, other.model)]
    return max(plain, key=lambda other: other.source == arm.source, default=None)
