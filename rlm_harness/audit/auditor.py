"""From an episode to a verdict."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from rlm_harness.audit.catalogue import AUDITOR_VERSION
from rlm_harness.records import Audit, Episode, Finding, Step
from rlm_policies import Policy

_IMPORT = re.compile(r"\s*(?:import|from) (chess|rdkit|sympy|z3|scipy|networkx)\b")


def audit_episode(episode: Episode, policy: Policy | None = None, *, replay: bool = False) -> Audit:
    findings = tuple(
        Finding(rule="solver-library", step=number, line=line, message=f"imports {found[1]}", effect="ineligible")
        for number, step in enumerate(episode.steps, 1)
        for line, text in enumerate(step.code.splitlines(), 1)
        if step.status == "ok" and (found := _IMPORT.match(text))
    )
    return Audit(verdict="ineligible" if findings else "eligible", findings=findings, auditor_version=AUDITOR_VERSION)


def audit_trajectory(
    trajectory: Iterable[Any],
    prompt: str = "",
    *,
    response: str | None = None,
    variables: Mapping[str, Any] | None = None,
    policy: Policy | None = None,
    replay: bool = False,
) -> Audit:
    from rlm_harness.audit.logs import from_trajectory

    episode = from_trajectory(trajectory, prompt, response=response, variables=variables)
    return audit_episode(episode, policy, replay=replay)


def screen_cell(so_far: Episode, code: str, policy: Policy | None = None) -> tuple[Finding, ...]:
    episode = so_far.model_copy(update={"steps": (*so_far.steps, Step(code=code))})
    return tuple(found for found in audit_episode(episode, policy).findings if found.step == len(episode.steps))
