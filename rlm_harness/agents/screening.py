"""The check that `restricted-live` makes before a cell runs."""

from rlm_harness.audit import screen_cell
from rlm_harness.records import Episode
from rlm_policies import Policy


def refusal(so_far: Episode, code: str, policy: Policy) -> str | None:
    """Why this cell may not run next, in words for the model; `None` if it may."""
    findings = screen_cell(so_far, code, policy) if policy.audit.mode == "live" else ()
    if not findings:
        return None
    reasons = "".join(
        f"\n- step {finding.step}, line {finding.line}: {finding.message}" if finding.line else f"\n- {finding.message}"
        for finding in findings
    )
    return (
        f"Refused: none of this cell ran, because it would carry out steps of the problem in code.{reasons}\n"
        "Have a model carry out those steps."
    )
