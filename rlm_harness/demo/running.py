"""The demos by name."""

from pathlib import Path

from rlm_harness.demo import conversations, questions
from rlm_harness.errors import InputError
from rlm_harness.runs.runner import Watcher
from rlm_harness.runs.scheduler import Progress

DEMOS = {
    "generated": (questions.run_questions, questions.CAST),
    "conversations": (conversations.run_conversations, conversations.CAST),
}
"""For each kind of task, the function that runs it and what the script of each arm does."""


def run_demo(out: str | Path, tasks: str = "generated", *, watch: Watcher | None = None) -> Progress:
    """Run scripted agents into the folder `out`, or finish the demo that it holds."""
    if tasks not in DEMOS:
        raise InputError(f"the demo has no tasks named {tasks!r}: use {' or '.join(DEMOS)}")
    return DEMOS[tasks][0](Path(out), watch)
