"""Where questions come from, and which of them a run takes."""

from rlm_harness.tasks.longcot import load_longcot
from rlm_harness.tasks.selection import select
from rlm_harness.tasks.sources import load_tasks

__all__ = ["load_longcot", "load_tasks", "select"]
