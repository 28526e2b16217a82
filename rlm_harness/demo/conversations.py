"""The demo on generated conversations."""

from pathlib import Path

from rlm_harness.demo.scripted import assistant
from rlm_harness.demo.scripted.judges import JUDGES
from rlm_harness.models import scripted_backend
from rlm_harness.runs.runner import Watcher, run_scripted
from rlm_harness.runs.scheduler import Progress
from rlm_harness.runs.settings import RunSettings
from rlm_harness.tasks.cases.generated import generate_cases

MODEL = "scripted/demo"
CAST = {
    "no-tools": "reads everything at once, and slips more often as the context grows",
    "open": "searches the documents in code, and hands what it finds to llm_query",
}


def run_conversations(out: Path, watch: Watcher | None = None) -> Progress:
    # The scripts are ours, so they may run where the kernel cannot confine them.
    settings = RunSettings(model=MODEL, policies=list(CAST), judges=list(JUDGES), concurrency=4, allow_unconfined=True)
    backends = {name: scripted_backend(judge) for name, judge in JUDGES.items()}
    backends[MODEL] = scripted_backend(assistant.reply)
    return run_scripted(generate_cases(per_length=1), settings, backends, out, watch)
