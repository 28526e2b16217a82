"""A real server and a very small model, which behaves badly. Run it with `make test-real-model`."""

import os
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from rlm_harness.runs.store import Run
from tests.support.cli import cli

MODEL = os.environ.get("RLM_HARNESS_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


@pytest.fixture
def url():
    if not (transformers := os.environ.get("RLM_HARNESS_TRANSFORMERS")):
        pytest.skip("no model server is installed; run `make test-real-model`")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [transformers, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    )
    try:
        while True:
            assert server.poll() is None, "the model server did not start"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def test_every_episode_ends_in_a_recorded_outcome(url, tmp_path):
    local = Path(os.environ.get("RLM_HARNESS_SHARED", Path(__file__).parents[2] / "shared")) / "longcot/data"
    data = ("--data", local) if local.is_dir() else ()
    flags = (
        "--tasks longcot-mini --domain chess,chemistry,math --limit 3 --max-tokens 300 --max-steps 2 --concurrency 1"
    )
    done = cli("run", *flags.split(), *data, "--model", MODEL, "--base-url", url, "--out", tmp_path / "run")
    results = Run.open(tmp_path / "run").results()
    print(done.stdout, done.stderr, Counter((result.arm, result.outcome) for result in results), sep="\n")
    assert (done.returncode, len(results)) == (0, 9)
    assert all(result.root.tokens > 0 for result in results)
    assert cli("replay", tmp_path / "run").returncode == 0
