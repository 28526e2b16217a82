"""Prime Intellect verifiers' `results.jsonl`: a rollout a line, as chat messages."""

from typing import Any

from rlm_harness.audit.logs.chat import Message, chat_episode
from rlm_harness.audit.logs.entries import Shape, as_text, first_of, one_per_record, plain
from rlm_harness.records import Episode


class _Rollout(Shape):
    prompt: list[Message] | str
    completion: list[Message] | str
    info: Any = None


def recognises(value: Any) -> bool:
    if not isinstance(value, dict) or not {"prompt", "completion"} <= value.keys():
        return False
    return isinstance(value["completion"], list) or "reward" in value


def _episode(value: Any) -> Episode:
    rollout = _Rollout.model_validate(value)
    info = rollout.info if isinstance(rollout.info, dict) else {}
    task = value["task"] if isinstance(value.get("task"), str) and value["task"] != "default" else None
    episode = chat_episode(
        [*_messages(rollout.prompt, "user"), *_messages(rollout.completion, "assistant")],
        id=as_text(first_of(value, "id", "example_id")),
        domain=as_text(info.get("domain", task)),
        variables={"extra_data": plain(info["context"])} if "context" in info else {},
        source="verifiers",
    )
    # `answer` is the gold. An RLM environment keeps the model's own under `final_answer`.
    if value.get("final_answer"):
        return Episode(**dict(episode) | {"response": as_text(value["final_answer"])})
    return episode


def _messages(logged: list[Message] | str, role: str) -> list[Message]:
    return [Message(role=role, content=logged)] if isinstance(logged, str) else logged


read = one_per_record(_episode)
