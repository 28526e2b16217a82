"""What the gateway asks of a way to reach a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from rlm_harness.records import Sampling

if TYPE_CHECKING:
    from rlm_harness.models.attempt import Attempt
    from rlm_harness.models.prices import Tariff

Message = dict[str, Any]
"""In OpenAI's chat shape: `content` is a string, or a list of `text` and `image_url` parts."""


@dataclass(frozen=True)
class Usage:
    """What a server says that a call used. `None` is unknown."""

    prompt: int | None = None
    completion: int | None = None
    reasoning: int | None = None
    cached: int | None = None
    cache_written: int | None = None
    cost: float | None = None
    service_tier: str | None = None


FREE = Usage(prompt=0, completion=0, reasoning=0, cached=0, cost=0.0)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    finish_reason: str | None = None
    usage: Usage = Usage()
    served_model: str | None = None
    provider: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Profile:
    """What is known of a model before it is called."""

    tariff: "Tariff | None" = None
    output_limit: int | None = None
    thinking_room: int = 0
    """Tokens of reasoning that the model may use on top of the token limit."""
    streams: bool = False
    place: str = "the provider"
    key_advice: str = "check the API key"
    secrets: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    price_warning: str | None = None
    """Why `tariff` may be wrong."""


class Backend(Protocol):
    def profile(self, sampling: Sampling) -> Profile:
        """Uses no network. Raises `InputError` if the model cannot be called."""

    def complete(self, messages: Sequence[Message], sampling: Sampling, attempt: "Attempt") -> Reply:
        """Sends one request, with no cache and no retry. Raises `AttemptFailed` if it fails."""


def parts_of(messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
    for message in messages:
        content = message.get("content") or ""
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(messages: Sequence[Message]) -> str:
    return "\n\n".join(part["text"] if part["type"] == "text" else "[image]" for part in parts_of(messages))
