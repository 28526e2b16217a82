"""Small logs and stored runs for the tests of auditing and replay."""

import json

from rlm_harness.audit import audit_episode
from rlm_harness.audit.logs import read_log
from rlm_harness.audit.logs.cells import is_unseen
from rlm_harness.records import Arm, Data, Episode, Grade, Manifest, Task
from rlm_harness.runs.results import summarise
from rlm_harness.runs.store import Run
from rlm_policies import load_policy

QUESTION = "Give the position after these moves: e2e4 e7e5 g1f3"
SOLVER = """import chess
board = chess.Board()
for move in prompt.split(": ")[1].split():
    board.push_uci(move)
print(board.fen())"""
DELEGATOR = "reply = llm_query(prompt)\nSUBMIT(response=reply)"
UNREADABLE = "this ran, and is not Python"


def write_lines(path, *records):
    path.write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records))
    return path


def read_records(folder, *records):
    return list(read_log(write_lines(folder / "log.jsonl", *records)))


def trajectory(id, *cells, **fields):
    return {"id": id, "prompt": QUESTION, "trajectory": [{"code": code, "output": ""} for code in cells], **fields}


def python_that_ran(episode):
    return [step.code for step in episode.steps if step.ran and not is_unseen(step)]


def has_unseen_code(episode):
    return any(is_unseen(step) for each in episode.tree() for step in each.steps)


def stored_run(path, episodes, policy="restricted-prompt", audits=None):
    policy = load_policy(policy)
    tasks = [
        Task(domain="chess", difficulty="easy", question_id=each.id, template="exact", prompt=each.prompt, answer="x")
        for each in episodes
    ]
    arm = Arm(name=policy.name, policy=policy, model="scripted", sub_model="scripted")
    data = Data(name="test", hash="0", tasks=len(tasks), available=len(tasks))
    run = Run.create(path, Manifest(arms=(arm,), data=data, scripted=True), tasks)
    for task, episode in zip(tasks, episodes, strict=True):
        episode = Episode(**dict(episode) | {"task": task.key, "domain": task.domain, "arm": arm.name})
        audit = (audits or {}).get(episode.id) or audit_episode(episode, policy)
        run.save_episode(episode)
        run.save_result(summarise(episode, task, Grade(correct=False, official=False, stage="none"), audit))
    return run
