import re
from pathlib import Path

import pytest

from rlm_harness.audit import RULES, audit_episode
from rlm_harness.audit.flow import parsing
from tests.audit.other_tasks import load_all
from tests.support.written_episodes import parse

PAGE = (Path(__file__).parents[2] / "docs" / "audit-rules.md").read_text()
QUESTION = re.search(r"```text\n(.*?)\n```", PAGE, re.DOTALL)[1]
ENTRIES = dict(re.findall(r"^### `([\w-]+)`\n\n(.*?)(?=^##)", PAGE, re.DOTALL | re.MULTILINE))


def cases(label):
    return pytest.mark.parametrize("episode", load_all(label), ids=lambda episode: episode.id)


def example(rule, kind):
    replay, code = re.search(rf"```python {kind}( replay)?\n(.*?)```", ENTRIES[rule], re.DOTALL).groups()
    return audit_episode(parse(code, QUESTION), replay=bool(replay))


@cases("clean")
def test_code_that_manages_context_is_eligible(episode):
    audit = audit_episode(episode)
    assert audit.verdict == "eligible", audit.explanation


@cases("offloaded")
def test_code_that_does_a_step_is_ineligible(episode):
    audit = audit_episode(episode)
    assert audit.verdict == "ineligible", audit.explanation


@cases("review")
def test_real_doubt_goes_to_review(episode):
    audit = audit_episode(episode)
    assert audit.verdict == "review", audit.explanation
    assert "auditor failed" not in audit.explanation


def test_the_page_has_an_entry_for_each_rule_with_its_effect():
    assert {rule: text.partition(".")[0].lower() for rule, text in ENTRIES.items()} == {
        rule.id: rule.effect for rule in RULES.values()
    }


@pytest.mark.parametrize("rule", RULES)
def test_the_flagged_example_brings_its_rule(rule):
    audit = example(rule, "flagged")
    assert rule in {finding.rule for finding in audit.findings}
    assert audit.verdict == RULES[rule].effect.replace("note", "eligible")


@pytest.mark.parametrize("rule", RULES)
def test_the_allowed_example_is_eligible(rule):
    audit = example(rule, "allowed")
    assert rule not in {finding.rule for finding in audit.findings}
    assert audit.verdict == "eligible"


def test_the_page_states_the_real_limits():
    assert f"{parsing.MOST_CHARACTERS:,} characters" in PAGE
    assert f"{parsing.MOST_EPISODE_CHARACTERS:,} characters" in PAGE
    assert f"{parsing.DEEPEST_NESTING} levels" in PAGE
