"""Written episodes on tasks other than LongCoT's, all model-labelled.

The format is that of `tests.support.written_episodes`. A first line that starts with `??? ` gives the question, and
without one the question is `episodes/records.txt`.
"""

import re

from tests.support import written_episodes
from tests.support.written_episodes import FOLDER, parse

RECORDS = (FOLDER / "records.txt").read_text().strip()


def load_all(label):
    """The episodes with this label, on both kinds of task."""
    text = (FOLDER / f"other-{label}.txt").read_text()
    parts = re.split(r"^=== (.*)\n(?:\?\?\? (.*)\n)?", text, flags=re.MULTILINE)
    entries = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    return written_episodes.load(label) + [parse(code, asked or RECORDS, name) for name, asked, code in entries]
