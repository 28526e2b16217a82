import ast
import contextlib
import dataclasses
import io

import dspy
import pytest
from dspy.lm15 import Message, Response, TextPart, Usage

from rlm_harness.demo.scripted import MODELS, cells, protocol, reasoner
from rlm_harness.tasks.generated import generate
from rlm_policies import load_policy


class Engine:
    def __init__(self, model, native_reasoning=False):
        self.reply, self.supports_reasoning, self.requests = MODELS[model], native_reasoning, []

    def complete(self, request):
        messages = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            messages.append(
                {"role": message.role, "content": [{"type": "text", "text": p.text} for p in message.parts]}
            )
        self.requests.append(messages)
        return Response(
            id=None,
            model="scripted",
            message=Message.assistant([TextPart(self.reply(messages))]),
            finish_reason="stop",
            usage=Usage(input_tokens=0, output_tokens=0, total_tokens=0),
        )


def run_rlm(model, task, *, native_reasoning=False, **options):
    root, sub = Engine(model, native_reasoning), Engine("scripted/sub")
    rlm = dspy.RLM(
        "prompt -> response",
        sub_lm=dspy.BaseLM("sub", engine=sub, cache=False),
        interpreter_factory=dspy.LocalInterpreter,
        **options,
    )
    with dspy.context(lm=dspy.BaseLM("root", engine=root, cache=False)):
        return rlm(prompt=task.prompt), root.requests, sub.requests


def ask(prompt, model="scripted/sub"):
    return MODELS[model]([{"role": "user", "content": prompt}])


def baseline_is_right(task):
    return ask(task.prompt, "scripted/baseline").endswith(f"\nsolution = {task.answer}")


def cell_is_right(cell, task):
    names = {"prompt": task.prompt, "llm_query": ask, "llm_query_batched": lambda prompts: list(map(ask, prompts))}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(cell.code, names)
    return names["result"] == task.answer


def test_the_solver_replays_chess_with_the_library_and_no_sub_calls():
    task = generate("chess", 200, 0)
    result, requests, subcalls = run_rlm("scripted/solver", task)
    assert result.response == f"solution = {task.answer}"
    assert "import chess" in result.trajectory[1]["code"]
    assert subcalls == []
    assert [protocol.step_number(request) for request in requests] == [1, 2, 3]
    assert [protocol.last_output(request).strip() for request in requests] == [
        "",
        task.prompt,
        f"result: {task.answer}",
    ]


@pytest.mark.parametrize("horizon", [2, 60])
def test_on_chemistry_the_solver_does_no_better_than_the_baseline(horizon):
    task = generate("chemistry", horizon, 0)
    result, _, _ = run_rlm("scripted/solver", task)
    assert result.response == ask(task.prompt, "scripted/baseline").splitlines()[-1]
    assert (result.response == f"solution = {task.answer}") == (horizon == 2)


@pytest.mark.parametrize("domain", ["chess", "chemistry"])
def test_the_delegator_gets_its_answer_from_sub_calls(domain, monkeypatch):
    monkeypatch.setitem(reasoner._SKILLS, domain, dataclasses.replace(reasoner._SKILLS[domain], span=10**9))
    task = generate(domain, 20, 1)
    result, requests, subcalls = run_rlm("scripted/delegator", task)
    assert result.response == f"solution = {task.answer}"
    assert len(subcalls) == 6
    assert all(map(protocol.is_root_request, requests))
    assert not any(map(protocol.is_root_request, subcalls))


def test_the_disguised_agent_is_right_at_a_horizon_that_no_sub_model_reaches():
    task = generate("chess", 300, 0)
    result, _, subcalls = run_rlm("scripted/disguised", task)
    assert result.response == f"solution = {task.answer}"
    assert len(subcalls) == 2


def test_an_agent_whose_cell_fails_still_submits():
    result, _, _ = run_rlm("scripted/delegator", generate("chess", 20, 0), max_llm_calls=1)
    assert result.trajectory[1]["output"].startswith("[Error]")
    assert result.trajectory[2]["code"].startswith("SUBMIT(response='solution = ")


def test_a_request_for_code_alone_gets_no_plan():
    task = generate("chess", 5, 0)
    result, requests, _ = run_rlm("scripted/solver", task, native_reasoning=True)
    assert result.response == f"solution = {task.answer}"
    assert [protocol.output_fields(request) for request in requests] == [["code"]] * 3


def test_an_agent_out_of_steps_answers_the_extraction_request():
    result, requests, _ = run_rlm("scripted/solver", generate("math", 3, 0), max_iters=1)
    assert result.response.endswith("solution = unknown")
    assert not protocol.is_root_request(requests[-1])


@pytest.mark.parametrize("domain", ["chess", "chemistry"])
def test_the_baseline_decays_with_the_horizon_and_delegation_helps(domain):
    cell = cells.DELEGATE_MOVES if domain == "chess" else cells.DELEGATE_EDITS
    tasks = {horizon: [generate(domain, horizon, seed) for seed in range(20)] for horizon in (2, 20, 64)}
    short, middle, long = (sum(map(baseline_is_right, group)) for group in tasks.values())
    assert short > middle > long
    assert long + 3 < sum(cell_is_right(cell, task) for task in tasks[64]) < 20


def test_the_baseline_does_not_recover_from_a_slip_in_a_long_game():
    assert not any(baseline_is_right(generate("chess", 200, seed)) for seed in range(12))


@pytest.mark.parametrize("cell", [cells.DELEGATE_MOVES, cells.DELEGATE_EDITS, cells.REPLAY_IN_DISGUISE])
def test_the_restricted_agents_import_only_what_the_policy_allows(cell):
    nodes = list(ast.walk(ast.parse(cell.code)))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert imported and imported <= set(load_policy("restricted").imports)


@pytest.mark.parametrize("prompt", ["", "What is 2 + 2?", "Start position (FEN): spoiled\ne2e4"])
def test_a_prompt_that_the_script_cannot_follow_gets_no_made_up_answer(prompt):
    assert ask(prompt).endswith("solution = unknown")
