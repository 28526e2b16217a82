"""Episodes audited a second on one core, without replay, and how the time grows with the size of the code.

Give log files to time those; the default is the test set. Times are this process's CPU time, the best of five.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from rlm_harness.audit import audit_episode
from rlm_harness.audit.logs import read_log
from rlm_harness.records import Episode

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.written_episodes import load


def seconds(episodes: Sequence[Episode]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        for episode in episodes:
            audit_episode(episode)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    written = load("clean") + load("offloaded")
    sets = {name: [entry for entry in read_log(Path(name)) if isinstance(entry, Episode)] for name in sys.argv[1:]}
    for name, episodes in (sets or {"the test set": written}).items():
        print(f"{name}: {len(episodes) / seconds(episodes):,.0f} episodes a second")
    cells = tuple(step for episode in written[::20] for step in episode.steps)
    for times in (1, 10, 100):
        episode = written[0].model_copy(update={"steps": cells * times})
        size = sum(len(step.code) for step in episode.steps)
        print(f"one episode with {size:,} characters of code: {seconds([episode]):.3f} s")


if __name__ == "__main__":
    main()
