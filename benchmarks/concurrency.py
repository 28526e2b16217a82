"""200 episodes at once, each of 4 calls of 5 s: the whole command's time over the model's 20 s.

The peer is stock `dspy.RLM` with its unconfined `LocalInterpreter` on threads. The scripted server shares the machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EPISODES, DELAY, CALLS = 200, 5.0, 4
CELLS = ("print(prompt)", "reply = llm_query(prompt)\nprint(reply)", "SUBMIT(response=reply)")


def stock(url: str) -> None:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"  # or DSPy fetches model metadata from the network
    import dspy

    lm = dspy.LM("openai/scripted", api_base=url, api_key="none", model_type="chat", cache=False)
    dspy.configure(lm=lm)
    rlm = dspy.RLM("prompt -> response", interpreter_factory=dspy.LocalInterpreter)
    with ThreadPoolExecutor(EPISODES) as pool:
        list(pool.map(lambda n: rlm(prompt=f"What follows {n}?"), range(EPISODES)))


def main() -> None:
    from tests.support.agents import script, successor, sums, write_tasks
    from tests.support.server import ScriptedServer

    print("| command | seconds | over the model's time |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        tasks = write_tasks(Path(folder) / "tasks.jsonl", sums(EPISODES))
        ours = f"-m rlm_harness run --policy open --model openai/scripted --concurrency {EPISODES}".split()
        commands = {
            "`rlm-harness run`": [*ours, "--tasks", str(tasks), "--out", f"{folder}/run", "--base-url"],
            "stock `dspy.RLM` on threads": ["-m", "benchmarks.concurrency"],
        }
        for name, command in commands.items():
            with ScriptedServer(script(*CELLS, sub=successor), delay=DELAY, keep_requests=False) as server:
                start = time.perf_counter()
                subprocess.run([sys.executable, *command, server.url], check=True, stdout=subprocess.DEVNULL)
                seconds = time.perf_counter() - start
            assert server.completed == EPISODES * CALLS
            print(f"| {name} | {seconds:.1f} | {seconds / (CALLS * DELAY):.2f} |")


if __name__ == "__main__":
    stock(sys.argv[1]) if sys.argv[1:] else main()
