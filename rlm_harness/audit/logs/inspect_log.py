"""Inspect AI logs. Each sample and epoch is an episode."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import Field

from rlm_harness.audit.logs.chat import Message, chat_episode, tool_call
from rlm_harness.audit.logs.entries import Damaged, Entry, Raw, Shape, as_text, entry
from rlm_harness.records import Episode

_ATTACHMENT = "attachment://"
_ACCOUNTED_FOR = {"tool", "init", "scorer", "scorers"}


class _Choice(Shape):
    message: Message


class _Output(Shape):
    choices: list[_Choice] = Field(default_factory=list)


class _Sample(Shape):
    id: str | int
    epoch: int = 1
    messages: list[Message]
    events: list[dict[str, Any]] = Field(default_factory=list)
    metadata: dict[str, Any] | None = None


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and (_is_log(value) or {"id", "epoch", "messages"} <= value.keys())


def read(records: Iterable[Raw | Damaged]) -> Iterator[Entry | Damaged]:
    for raw in records:
        if isinstance(raw, Damaged):
            yield raw
        elif not _is_log(raw.value):
            yield entry(raw, _episode)
        elif isinstance(samples := raw.value.get("samples"), list):
            for number, sample in enumerate(samples, 1):
                found = entry(Raw(raw.file, None, sample), _episode)
                yield raw.damaged(f"sample {number}: {found.reason}") if isinstance(found, Damaged) else found
        else:
            yield raw.damaged("the log holds no samples; write it with `log_samples` on")


def _is_log(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("eval"), dict) and "version" in value


def _episode(value: Any) -> Episode:
    attachments = value.get("attachments") if isinstance(value, dict) else None
    sample = _Sample.model_validate(_resolved(value, attachments) if isinstance(attachments, dict) else value)
    events = list(_flattened(sample.events))
    return chat_episode(
        _with_calls_from_events(sample.messages, events),
        unseen=list(_commands_outside_tools(events)),
        id=f"{sample.id}" if sample.epoch == 1 else f"{sample.id}#{sample.epoch}",
        repeat=sample.epoch,
        domain=as_text((sample.metadata or {}).get("domain")),
        source="inspect",
    )


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def _flattened(events: Any) -> Iterator[dict[str, Any]]:
    for event in events if isinstance(events, list) else ():
        if isinstance(event, dict):
            yield event
            yield from _flattened(event.get("events"))


def _with_calls_from_events(messages: list[Message], events: list[dict[str, Any]]) -> list[Message]:
    """Add the calls that `messages` lacks, as after a sub-agent or a trimmed history, each where it happened."""
    places = {as_text(tool_call(call)[0]): n for n, message in enumerate(messages) for call in message.tool_calls or ()}
    place = next((n for n, message in enumerate(messages) if message.role == "assistant"), len(messages))
    added: dict[int, list[Message]] = {}
    for id, (call, result) in _calls(events).items():
        if id not in places:
            added.setdefault(place, []).extend([Message(role="assistant", tool_calls=[call]), result])
            continue
        place = places[id] + 1
        while place < len(messages) and messages[place].role == "tool":
            place += 1
    return [message for n in range(len(messages) + 1) for message in (*added.get(n, ()), *messages[n : n + 1])]


def _calls(events: list[dict[str, Any]]) -> dict[str, tuple[dict[str, Any] | str, Message]]:
    calls: dict[str, tuple[dict[str, Any] | str, Message]] = {}
    for event in events:
        if event.get("event") == "tool":
            result = Message(role="tool", content=event.get("result"), error=event.get("error"))
            calls[as_text(event.get("id"))] = event, result
        elif event.get("event") == "model":  # a bridged agent runs its tools itself, with no tool event
            for choice in _Output.model_validate(event.get("output") or {}).choices:
                for call in choice.message.tool_calls or ():
                    calls.setdefault(as_text(tool_call(call)[0]), (call, Message(role="tool")))
    return calls


def _commands_outside_tools(events: list[dict[str, Any]]) -> Iterator[str]:
    """A solver can run a model's code in the sandbox with no tool call."""
    accounted = {""}
    for event in events:
        if event.get("event") == "span_begin":
            parent = as_text(event.get("parent_id"))
            if as_text(event.get("type")) in _ACCOUNTED_FOR or (parent and parent in accounted):
                accounted.add(as_text(event.get("id")))
        elif event.get("action") == "exec" and as_text(event.get("span_id")) not in accounted:
            yield f"the solver ran a command in the sandbox: {as_text(event.get('cmd'))[:200]}"
