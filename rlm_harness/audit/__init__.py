"""Who carried out the problem's steps: a model, or the interpreter?"""

from rlm_harness.audit.auditor import audit_episode, audit_trajectory, screen_cell
from rlm_harness.audit.catalogue import AUDITOR_VERSION, RULES, Rule

__all__ = ["AUDITOR_VERSION", "RULES", "Rule", "audit_episode", "audit_trajectory", "screen_cell"]
