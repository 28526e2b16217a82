"""Prime Intellect verifiers' `results.jsonl`: a rollout a line, as chat messages."""

from typing import Any

from rlm_harness.audit.logs.chat import Message, chat_episode
from rlm_harness.audit.logs.entries import Shape, as_text, first_of, one_per_record, plain
from rlm_harness.records import Episode


class _Rollout(Shape):
    prompt: list[Message]
    completion: list[Message]
    info: Any = None


def recognises(value: Any) -> bool:
    if not isinstance(value, dict) or not {"prompt", "completion"} <= value.keys():
        return False
    return isinstance(value["completion"], list) or "reward" in value


def _episode(value: Any) -> Episode:
    roles = {"prompt": "user", "completion": "assistant"} if isinstance(value, dict) else {}
    # An environment for base models logs plain text.
    texts = {
        key: [{"role": role, "content": value[key]}] for key, role in roles.items() if isinstance(value.get(key), str)
    }
    rollout = _Rollout.model_validate(value | texts if texts else value)
    info = rollout.info if isinstance(rollout.info, dict) else {}
    task = value["task"] if isinstance(value.get("task"), str) and value["task"] != "default" else None
    episode = chat_episode(
        [*rollout.prompt, *rollout.completion],
        id=as_text(first_of(value, "id", "example_id")),
        domain=as_text(info.get("domain", task)),
        variables={"extra_data": plain(info["context"])} if "context" in info else {},
        source="verifiers",
    )
    # `answer` is the gold. An RLM environment keeps the model's own under `final_answer`.
    if value.get("final_answer"):
        return Episode(**dict(episode) | {"response": as_text(value["final_answer"])})
    return episode


read = one_per_record(_episode)
