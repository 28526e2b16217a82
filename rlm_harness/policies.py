"""A policy as a run or a program uses it: loaded, with the user's limits, and checked."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from rlm_harness.audit import RULES
from rlm_harness.errors import InputError
from rlm_policies import Limits, Policy, PolicyError, load_policy


def resolve_policy(
    source: str | Path | Policy, limits: Mapping[str, float | None] | None = None, *, repl: bool = False
) -> Policy:
    """`limits` that are not `None` replace the policy's own. With `repl`, a policy that has none is refused."""
    try:
        policy = load_policy(source)
    except PolicyError as error:
        raise InputError(str(error)) from None
    if repl and not policy.repl:
        raise InputError(f"policy {policy.name!r} has no REPL: use `dspy.Predict`, or a policy such as 'restricted'")
    if unknown := sorted(set(policy.audit.rules) - set(RULES)):
        raise InputError(f"policy {policy.name!r} names the audit rule {unknown[0]!r}: use one of {', '.join(RULES)}")
    given = {name: value for name, value in (limits or {}).items() if value is not None}
    try:
        return policy.model_copy(update={"limits": Limits.model_validate(policy.limits.model_dump() | given)})
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            raise InputError(
                f"unknown limit {first['loc'][0]!r}: use one of {', '.join(Limits.model_fields)}"
            ) from None
        raise InputError(f"the limit {first['loc'][0]} cannot be {first['input']!r}: {first['msg'].lower()}") from None
