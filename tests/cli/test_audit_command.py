import json
import os
import re
import subprocess
import sys
from unittest import mock

import pytest

from rlm_harness.records import Episode, Step
from tests.support.cli import cli
from tests.support.logs import DELEGATOR, QUESTION, SOLVER, UNREADABLE, stored_run, trajectory, write_lines
from tests.support.server import Fault, ScriptedServer

CLEARS = '{"reason": "It only parses.", "verdict": "eligible"}'
CELLS = {"clean": DELEGATOR, "solver": SOLVER, "unclear": UNREADABLE}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def log(tmp_path):
    labels = {"clean": "clean", "solver": "offloaded", "unclear": "grey"}
    records = [trajectory(id, code, domain="chess", label=labels[id]) for id, code in CELLS.items()]
    return write_lines(tmp_path / "log.jsonl", *records)


@pytest.fixture
def run(tmp_path):
    episodes = [Episode(id=id, prompt=QUESTION, steps=(Step(code=code),)) for id, code in CELLS.items()]
    return stored_run(tmp_path / "run", episodes)


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def judged(path, server):
    return cli("audit", path, "--json", "--judge-model", "openai/scripted", "--base-url", server.url, "--retries", 0)


def test_json_has_a_line_for_each_episode(log):
    done = cli("audit", log, "--json")
    assert [(row["id"], row["verdict"], row["settled"], row["judge"], row["person"]) for row in rows(done)] == [
        ("clean", "eligible", "eligible", None, None),
        ("solver", "ineligible", "ineligible", None, None),
        ("unclear", "review", "review", None, None),
    ]
    assert {"rule", "step", "line", "message"} <= rows(done)[1]["findings"][0].keys()
    assert done.returncode == 1


def test_the_terminal_shows_the_explanation_the_offending_lines_and_totals(log):
    solver = rows(cli("audit", log, "--json"))[1]
    finding = solver["findings"][0]
    shown = cli("audit", log).stdout
    assert all(line in shown for line in solver["explanation"].splitlines())
    assert f"{finding['line']} | {SOLVER.splitlines()[finding['line'] - 1]}" in shown
    assert re.search(r"^chess +3 +1 +1 +1", shown, re.MULTILINE)
    assert re.search(rf"^{finding['rule']} +1 +0 +1 +0", shown, re.MULTILINE)
    assert "3 episodes: 1 eligible, 1 ineligible, 1 review" in shown


def test_a_logs_text_stays_text_in_the_terminal(tmp_path):
    record = trajectory("[red]a\x1b[2J\nb  eligible", "[/x] \x1b]0;title\x07", domain="[bold]\x1b[1m")
    shown = cli("audit", write_lines(tmp_path / "log", record)).stdout
    assert "\x1b" not in shown
    assert r"[red]a\x1b[2J\nb  eligible  review" in shown


def test_only_a_wholly_read_and_eligible_log_exits_with_zero(tmp_path):
    good = write_lines(tmp_path / "good", trajectory("a", DELEGATOR))
    torn = write_lines(tmp_path / "torn", trajectory("b", DELEGATOR), '{"id": ')
    assert cli("audit", good).returncode == 0
    done = cli("audit", tmp_path / "absent", torn, good, "--json")
    assert (done.returncode, [row["id"] for row in rows(done)]) == (2, ["b", "a"])
    assert f"{torn}, line 2" in done.stderr
    assert "absent does not exist" in done.stderr


def test_a_plain_audit_loads_no_harness_and_prints_to_any_terminal(tmp_path):
    log = write_lines(tmp_path / "log", trajectory("♞", SOLVER))
    command = [sys.executable, "-X", "importtime", "-m", "rlm_harness", "audit", str(log)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert r"\u265e  ineligible" in done.stdout
    assert not re.findall(r"\| +(dspy|inspect_ai|rlm|openai|rlm_sandbox|scipy)$", done.stderr, re.MULTILINE)


def test_a_logs_code_runs_only_with_replay(log):
    with mock.patch("rlm_sandbox.Repl.run", side_effect=AssertionError("code ran")):
        assert [row["replayed"] for row in rows(cli("audit", log, "--json"))] == [False] * 3
    replayed = rows(cli("audit", log, "--json", "--replay"))
    assert [(row["verdict"], row["replayed"]) for row in replayed] == [
        ("eligible", True),
        ("ineligible", True),
        ("review", True),
    ]


def test_labels_come_from_the_log_or_from_a_file(log, run, tmp_path):
    assert re.search(
        r"offloaded, passed as eligible +0 of 1 +0.0% +0.0% to 79.3%", cli("audit", log, "--labels").stdout
    )
    table = write_lines(tmp_path / "labels.csv", "id,label", "solver,clean", "typo,clean")
    done = cli("audit", run.path, "--labels-file", table, "--json")
    labels = rows(done)[-1]["labels"]
    assert (labels["clean_accused"]["count"], labels["clean_accused"]["n"], labels["unlabelled"]) == (1, 1, 2)
    assert "'typo'" in done.stderr
    assert cli("audit", run.path, "--labels").returncode == 2


@pytest.mark.parametrize("kind", ["log", "run"])
def test_the_judge_sees_each_review_once_and_rules_beside_the_verdict(kind, log, run):
    with ScriptedServer(lambda _: CLEARS) as server:
        first, second = (rows(judged(log if kind == "log" else run.path, server)) for _ in range(2))
    assert (server.received, first) == (1, second)
    assert "offloaded" not in server.requests[0]["messages"][1]["content"]
    assert [(row["verdict"], row["settled"]) for row in first[1:]] == [("ineligible",) * 2, ("review", "eligible")]
    assert first[2]["judge"] == {"verdict": "eligible", "reason": "It only parses.", "by": "openai/scripted"}
    stored = (len(run.side_calls()), run.results()[2].audit.settled)
    assert stored == ((1, "eligible") if kind == "run" else (0, "review"))


@pytest.mark.parametrize(
    ("reply", "status"), [("I cannot say.", 1), (Fault.error(), 1), (Fault.truncated(CLEARS), 1), (Fault.bad_key(), 2)]
)
def test_a_judge_that_fails_leaves_the_review(run, reply, status):
    with ScriptedServer(lambda _: reply) as server:
        done = judged(run.path, server)
    assert (done.returncode, rows(done)[2]["settled"], len(run.side_calls())) == (status, "review", 1)
    assert "no ruling on unclear" in done.stderr


def test_a_persons_verdicts_settle_a_run_and_leave_the_automatic_ones(run):
    for id in ("solver", "unclear"):
        assert cli("verdict", run.path, id, "eligible", "--reason", "I read it", "--by", "me").returncode == 0
    done = cli("audit", run.path, "--json")
    assert (done.returncode, rows(done)[1]["verdict"], rows(done)[1]["settled"]) == (0, "ineligible", "eligible")
    assert "person (me): eligible. I read it" in cli("audit", run.path).stdout
    assert cli("verdict", run.path, "solver", "review", "--reason", "x").returncode == 2
