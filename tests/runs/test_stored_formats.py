"""Every release must open these runs whole. Never rewrite a fixture: add one for a new format."""

import json
import shutil
from pathlib import Path

import pytest

from rlm_harness.runs.store import Run
from tests.support.cli import cli

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def questions(tmp_path):
    return shutil.copytree(FIXTURES / "run-v1", tmp_path / "run")


def test_a_version_1_run_keeps_its_episodes_rulings_and_overrides(questions):
    run = Run.open(questions)
    rows = {r.id: (r.outcome, r.grade.correct, r.grade.stage, r.audit.verdict, r.audit.settled) for r in run.results()}
    assert rows == {
        "no-tools:sums/easy/0:1": ("answered", True, "exact", "eligible", "eligible"),
        "no-tools:sums/easy/1:1": ("answered", True, "override", "eligible", "eligible"),
        "no-tools:sums/easy/2:1": ("truncated", False, "none", "eligible", "eligible"),
        "open:sums/easy/0:1": ("answered", True, "exact", "eligible", "ineligible"),
        "open:sums/easy/1:1": ("answered", True, "exact", "ineligible", "ineligible"),
        "open:sums/easy/2:1": ("error", False, "none", "eligible", "eligible"),
    }
    delegating = run.episode("open:sums/easy/0:1")
    assert [call.response for call in delegating.steps[0].subcalls] == ["solution = 1"] * 2
    assert [child.response for child in delegating.steps[1].children] == ["solution = 1"]
    assert [seen.module for seen in run.episode("open:sums/easy/1:1").steps[0].evidence.imports] == ["sympy"]


def test_a_version_1_run_reports_replays_and_exports(questions, tmp_path):
    arms = json.loads(cli("report", questions, "--json", "--html", tmp_path / "page.html").stdout)["arms"]
    assert {name: (arm["n"], arm["correct"], arm["errors"]) for name, arm in arms.items()} == {
        "no-tools": (3, 2, 0),
        "open": (3, 2, 1),
    }
    assert cli("replay", questions).returncode == 0
    assert cli("export", questions, "--format", "longcot").returncode == 0


def test_a_version_1_run_of_conversations_keeps_its_votes():
    arms = json.loads(cli("report", FIXTURES / "run-v1-conversations", "--json").stdout)["arms"]
    rates = {name: (arm["component_pass_rate"], arm["case_pass_rate"], arm["unscored"]) for name, arm in arms.items()}
    assert rates == {"no-tools": (1.0, 1.0, 0), "open": (1.0, 1.0, 0)}
