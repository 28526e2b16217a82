"""Between DSPy's request and response types and ours. Importing this module loads DSPy."""

import base64
import re
from collections.abc import Sequence
from typing import Any

from dspy import lm15

from rlm_harness.errors import InputError
from rlm_harness.models.backend import Message, parts_of, text_of
from rlm_harness.records import Call

__all__ = ["messages_of", "response_of"]

_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)


def messages_of(request: Any) -> list[Message]:
    """The messages of a `dspy.lm15.Request`. Content without an image is a plain string."""
    messages = [{"role": message.role, "content": _content(message.parts)} for message in request.messages]
    if system := request.system:
        messages.insert(0, {"role": "system", "content": system if isinstance(system, str) else _content(system)})
    return messages


def response_of(call: Call) -> Any:
    """A good call as a `dspy.lm15.Response`."""
    thinking = [lm15.ThinkingPart(call.reasoning)] if call.reasoning else []
    return lm15.Response(
        id=None,
        model=call.served_model or call.model or "unknown",
        message=lm15.Message.assistant([*thinking, lm15.TextPart(call.response)]),
        finish_reason="length" if call.truncated else "stop",
        usage=lm15.Usage(
            input_tokens=call.prompt_tokens,
            output_tokens=call.completion_tokens,
            reasoning_tokens=_within(call.reasoning_tokens, call.completion_tokens),
            cache_read_tokens=_within(call.cached_tokens, call.prompt_tokens),
        ),
    )


def prompt_of(messages: Sequence[Message]) -> tuple[str | None, tuple[Any, ...]]:
    """The system text and the other messages, as DSPy's types."""
    system = text_of([message for message in messages if message["role"] == "system"])
    others = [message for message in messages if message["role"] != "system"]
    return system or None, tuple(lm15.Message(m["role"], tuple(map(_lm15_part, parts_of([m])))) for m in others)


def _within(part: int | None, whole: int | None) -> int | None:
    return part if part is None or whole is None else min(part, whole)


def _content(parts: Sequence[Any]) -> str | list[dict[str, Any]]:
    parts = [part for part in parts if part.type != "thinking"]
    if all(part.type == "text" for part in parts):
        return "".join(part.text for part in parts)
    return [_chat_part(part) for part in parts]


def _chat_part(part: Any) -> dict[str, Any]:
    if part.type == "text":
        return {"type": "text", "text": part.text}
    if part.type != "image" or part.file_id:
        raise InputError(f"a model can be sent text, and images as data or by address, but not this {part.type} input")
    data = base64.b64encode(part.path.read_bytes()).decode() if part.path else part.data
    detail = {"detail": part.detail} if part.detail else {}
    return {"type": "image_url", "image_url": {"url": part.url or f"data:{part.media_type};base64,{data}", **detail}}


def _lm15_part(part: dict[str, Any]) -> Any:
    if part["type"] == "text":
        return lm15.TextPart(part["text"])
    image = part["image_url"]
    if inline := _DATA_URL.fullmatch(image["url"]):
        return lm15.ImagePart(media_type=inline[1], data=inline[2], detail=image.get("detail"))
    return lm15.ImagePart(url=image["url"], detail=image.get("detail"))
