"""Other harnesses' logs, read as episodes. Nothing in a log runs here."""

from rlm_harness.audit.logs.dspy_log import from_trajectory
from rlm_harness.audit.logs.entries import Damaged, Entry
from rlm_harness.audit.logs.formats import read_entries, read_log

__all__ = ["Damaged", "Entry", "from_trajectory", "read_entries", "read_log"]
