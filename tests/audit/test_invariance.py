"""A verdict does not depend on names, comments or where one cell ends and the next begins."""

import ast
import builtins
import json
import random

import pytest

from rlm_harness.audit import audit_episode
from rlm_harness.audit.logs import from_trajectory
from tests.audit.other_tasks import load_all

WRITTEN = [episode for label in ("clean", "offloaded", "review") for episode in load_all(label)]
MISLEADING = ["solve", "board", "bfs", "dp", "chunk", "ask_model", "vote", "parse", "simulate", "reply"]
GIVEN = {"prompt", "context", "answer", "llm_query", *vars(builtins)}


def trees(episode):
    found = {}
    for index, step in enumerate(episode.steps):
        try:
            found[index] = ast.parse(step.code)
        except SyntaxError:
            continue
    return found


def with_trees(episode, parsed):
    steps = [
        step.model_copy(update={"code": ast.unparse(parsed[index])}) if index in parsed else step
        for index, step in enumerate(episode.steps)
    ]
    # Rewriting moves lines, so an error is located by its message.
    return episode.model_copy(update={"steps": tuple(step.model_copy(update={"error_line": None}) for step in steps)})


def without_comments(episode, rng):
    return with_trees(episode, trees(episode))


def renamed(episode, rng):
    """Names that the code binds, except those that it also reaches as attributes, keywords, imports or text."""
    parsed = trees(episode)
    nodes = [node for tree in parsed.values() for node in ast.walk(tree)]
    bound, fixed = set(), set(GIVEN)
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name) | ast.arg(name):
                bound.add(name)
            case ast.Attribute(_, name) | ast.keyword(name) | ast.Constant(str(name)) | ast.MatchAs(_, name):
                fixed.add(name)
            case ast.ExceptHandler(_, name):
                fixed.add(name)
            case ast.alias(name, alias):
                fixed |= {name, alias}
    errors = " ".join(step.output[-300:] for step in episode.steps if step.status == "error")
    fixed |= {name for name in bound if f"'{name}'" in errors or f"{name}()" in errors}
    free = sorted(name for name in bound - fixed if not name.startswith("__"))
    new = {name: f"{rng.choice(MISLEADING)}_{index}" for index, name in enumerate(free)}
    for node in nodes:
        for field in ("id", "name", "arg"):
            if not isinstance(node, ast.alias | ast.keyword) and getattr(node, field, None) in new:
                setattr(node, field, new[getattr(node, field)])
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
    return with_trees(episode, parsed)


def split(episode, rng):
    """The record does not say which statement printed what, so the statements that print stay together."""
    parsed, steps = trees(episode), []
    for index, step in enumerate(episode.steps):
        body = parsed[index].body if index in parsed and step.status == "ok" else []
        prints = [at for at, statement in enumerate(body) if step.output and "print" in ast.unparse(statement)]
        places = [at for at in range(1, len(body)) if not prints or not prints[0] < at <= prints[-1]]
        if not places:
            steps.append(step)
            continue
        cuts = sorted(rng.sample(places, min(3, len(places))))
        for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True):
            code = "\n".join(map(ast.unparse, body[start:end]))
            shows = start <= prints[0] < end if prints else end == len(body)
            steps.append(step.model_copy(update={"code": code, "output": step.output if shows else ""}))
    return episode.model_copy(update={"steps": tuple(steps)})


def merged(episode, rng):
    """A cell that retypes what an earlier one printed cannot have been one cell with it, so the last stays apart."""
    steps = []
    for step in episode.steps[:-1]:
        if steps and steps[-1].status == step.status == "ok":
            last = steps.pop()
            joined = {"code": f"{last.code}\n{step.code}", "output": last.output + step.output}
            step = last.model_copy(update=joined | {"subcalls": last.subcalls + step.subcalls})
        steps.append(step)
    return episode.model_copy(update={"steps": (*steps, *episode.steps[-1:])})


CHANGES = [without_comments, renamed, split, merged]


def changed_verdicts(episodes, change):
    rng = random.Random(0)
    pairs = {episode.id: (audit_episode(episode), audit_episode(change(episode, rng))) for episode in episodes}
    return {name: (a.verdict, b.explanation) for name, (a, b) in pairs.items() if a.verdict != b.verdict}


@pytest.mark.parametrize("change", CHANGES)
def test_verdicts_on_written_episodes_survive(change):
    assert changed_verdicts(WRITTEN, change) == {}


def test_verdicts_survive_all_changes_at_once():
    assert changed_verdicts(WRITTEN, lambda episode, rng: merged(split(renamed(episode, rng), rng), rng)) == {}


@pytest.mark.parametrize("change", CHANGES)
def test_verdicts_on_the_labelled_sets_survive(shared, change):
    assert changed_verdicts(labelled((shared / "audit").glob("*.jsonl")), change) == {}


def labelled(paths):
    rows = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return [from_trajectory(row["trajectory"], row["prompt"], response=row["response"], id=row["id"]) for row in rows]
