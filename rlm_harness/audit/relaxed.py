"""Says when a policy's verdicts are milder than the rule's, so that nobody quotes them as restricted scores."""

from rlm_harness.audit.catalogue import RULES
from rlm_policies import Policy

_MILDEST_FIRST = ("note", "review", "ineligible")


def relaxed_rules(policy: Policy) -> str | None:
    """A clause for a warning, or `None` if the policy relaxes nothing."""
    relaxed = [
        f"{name} to {effect}"
        for name, effect in sorted(policy.audit.rules.items())
        if name in RULES and _MILDEST_FIRST.index(effect) < _MILDEST_FIRST.index(RULES[name].effect)
    ]
    if not relaxed:
        return None
    return f"policy {policy.name} relaxes the audit ({', '.join(relaxed)}), so its verdicts are not the standard ones"
