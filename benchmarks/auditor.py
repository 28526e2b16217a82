"""Episodes audited a second on one core, without replay, and how the time grows with the size of the code.

Give log files to time those; the default is the short episodes of the tests.
Times are this process's CPU time, the best of five.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from rlm_harness.audit import audit_episode
from rlm_harness.audit.flow.parsing import MOST_EPISODE_CHARACTERS
from rlm_harness.audit.logs import read_log
from rlm_harness.records import Episode

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.written_episodes import load

SAMPLED = 12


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
    for name, episodes in (sets or {"short episodes": written}).items():
        print(f"{name}: {len(episodes) / seconds(episodes):,.0f} episodes a second")
    cells = tuple(step for episode in written[:: len(written) // SAMPLED] for step in episode.steps)
    for times in (1, 10, 100):
        episode = written[0].model_copy(update={"steps": cells * times})
        size = sum(len(step.code) for step in episode.steps)
        assert size <= MOST_EPISODE_CHARACTERS, "past this limit nothing is analysed"
        print(f"one episode with {size:,} characters of code: {seconds([episode]):.3f} s")


if __name__ == "__main__":
    main()
