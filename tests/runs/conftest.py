import pytest

from tests.support.agents import sums, write_tasks
from tests.support.cli import cli


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def arguments(tmp_path, out):
    """The arguments of a `run` on six questions. A later flag replaces an earlier one."""
    tasks = write_tasks(tmp_path / "sums.jsonl", sums(6))

    def arguments(server, *more, policy="no-tools,restricted"):
        fixed = ("--tasks", tasks, "--model", "openai/scripted", "--out", out, "--retry-delay", 0.001)
        return ("run", *fixed, "--base-url", server.url, "--policy", policy, *more)

    return arguments


@pytest.fixture
def run(arguments):
    return lambda *given, **options: cli(*arguments(*given, **options))
