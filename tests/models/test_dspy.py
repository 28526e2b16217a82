import socket

import dspy
import pytest
from dspy import lm15
from dspy.utils import DummyLM

from rlm_harness.errors import InputError
from rlm_harness.models import CallFailed, RunStopped, dspy_backend
from rlm_harness.models.lm15 import messages_of, prompt_of, response_of
from rlm_harness.records import Call
from tests.support.models import Caller
from tests.support.server import TEMPORARY_FAULTS, Fault, chunk

KEY = "lab-0123456789abcdef"


@pytest.fixture
def provider(monkeypatch):
    """Declare the provider `lab` to DSPy, at a loopback address."""
    monkeypatch.setenv("LAB_API_KEY", KEY)

    def declare(url, dialect="chat", model="m", **settings):
        supports = lm15.EndpointSupport(complete=True, stream=True)
        access = lm15.AccessPolicy(provider="lab", supports=supports, env_keys=("LAB_API_KEY",), base_url=url)
        compat = lm15.OpenAIChatCompat() if dialect == "chat" else lm15.AnthropicCompat()
        lm15.register_provider(getattr(lm15.ProviderDefinition, dialect)(access, compat=compat))
        return Caller(model=f"lab/{model}", **settings)

    yield declare
    lm15.unregister_provider("lab")


def own(url, **settings):
    lm = dspy.LM("openai/gpt-4o", model_type="chat", api_base=url, api_key=KEY, temperature=0.3, max_tokens=50)
    return lm, Caller(backends={"local": dspy_backend(lm)}, **settings)


@pytest.mark.parametrize(
    "fault",
    [
        *TEMPORARY_FAULTS,
        Fault.stream([chunk("The"), b"data: [DONE]\n\n"]),
        Fault.stream([chunk("The", finish="error")]),
    ],
)
def test_another_provider_s_temporary_faults_are_retried_once_each(serve, provider, fault):
    server, _ = serve(fault, "42")
    caller = provider(server.url)
    call = caller.ask()
    assert (call.response, call.completion_tokens, call.provider) == ("42", 1, "lab")
    assert server.received == len(caller.calls) == 2
    assert (server.requests[0]["stream"], server.headers[0]["authorization"]) == (True, f"Bearer {KEY}")


@pytest.mark.parametrize(
    ("fault", "failure", "error", "words"),
    [
        (Fault.error(401, f"Bad key {KEY}"), "auth", RunStopped, "LAB_API_KEY"),
        (Fault.no_credit(), "credit", RunStopped, "credit"),
        (Fault.error(404, "No such model"), "rejected", RunStopped, "No such model"),
        (Fault.context_length(), "context_length", CallFailed, "8192"),
    ],
)
def test_another_provider_s_failures_mean_the_same(serve, provider, fault, failure, error, words):
    caller = provider(serve(fault)[0].url)
    with pytest.raises(error, match=words) as raised:
        caller.ask()
    assert (caller.failures, caller.calls[0].cost) == ([failure], 0)
    assert KEY not in f"{raised.value} {caller.calls}"


def test_another_provider_takes_a_named_key_and_can_stall(serve, provider, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "other")
    server, _ = serve("ok", Fault.heartbeats())
    assert provider(server.url, api_key_env="OTHER_KEY").ask().response == "ok"
    assert server.headers[0]["authorization"] == "Bearer other"
    with pytest.raises(CallFailed, match="--stall-timeout"):
        provider(server.url, stall_timeout=0.2, retries=0).ask()


def test_another_provider_s_closed_port_stops_the_run(provider):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(RunStopped, match="cannot reach lab"):
            provider(f"http://127.0.0.1:{unused.getsockname()[1]}/v1").ask()


def test_the_bound_covers_the_thinking_budget_that_dspy_adds(serve, provider):
    server, _ = serve(Fault.error(504))
    sampling = {"max_tokens": 100, "reasoning_effort": "high"}
    caller = provider(server.url, "anthropic", "claude-sonnet-4-5", sampling=sampling, retries=0)
    with pytest.raises(CallFailed):
        caller.ask()
    assert caller.calls[0].bound.tokens > server.requests[0]["max_tokens"] > 2000


def test_a_user_s_lm_keeps_its_settings_but_not_its_cache_or_retries(serve):
    server, _ = serve(Fault.error(500, KEY), "ok")
    lm, caller = own(server.url)
    assert [caller.ask().response, caller.ask().response] == ["ok", "ok"]
    assert server.received == len(caller.calls) == 3
    assert server.requests[0]["temperature"] == 0.3
    assert (lm.cache, lm.num_retries, len(lm.history)) == (True, 3, 2)
    assert caller.calls[-1].cost == pytest.approx((2 * 2.5 + 10) / 1e6)
    assert KEY not in repr(caller.calls)


def test_a_truncated_reply_from_a_user_s_lm_is_marked(serve):
    assert own(serve("x" * 1000)[0].url)[1].ask().truncated


def test_dummy_lm_answers_in_the_caller_s_adapter():
    caller = Caller(backends={"local": dspy_backend(DummyLM([{"answer": "red"}], reasoning=True))})
    with dspy.context(adapter=dspy.JSONAdapter()):
        call = caller.ask()
    assert ('"answer": "red"' in call.response, call.reasoning) == (True, "Some reasoning")


def test_messages_survive_the_round_trip_with_their_images():
    inline = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
    linked = {"type": "image_url", "image_url": {"url": "https://pictures.invalid/a.png"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Which?"}, inline, linked]},
        {"role": "assistant", "content": ""},
    ]
    system, others = prompt_of(messages)
    assert messages_of(lm15.Request(model="m", system=system, messages=others)) == messages


def test_input_that_cannot_be_sent_is_refused_not_dropped():
    sound = lm15.Message.user([lm15.AudioPart(media_type="audio/wav", data="AAAA")])
    with pytest.raises(InputError, match="audio"):
        messages_of(lm15.Request(model="m", messages=(sound,)))


def test_a_call_becomes_a_response_with_its_reasoning_apart():
    call = Call(role="root", reasoning="Hm", finish_reason="length", completion_tokens=5, reasoning_tokens=9)
    response = response_of(call)
    assert [(part.type, part.text) for part in response.message.parts] == [("thinking", "Hm"), ("text", "")]
    assert (response.finish_reason, response.usage.input_tokens, response.usage.output_tokens) == ("length", None, 5)


def test_anthropic_s_stream_is_read_with_thinking_and_cached_input(serve, provider):
    def block(index, kind, text):
        return [
            {"type": "content_block_start", "index": index, "content_block": {"type": kind, kind: ""}},
            {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", kind: text}},
            {"type": "content_block_stop", "index": index},
        ]

    usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 0, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "1", "model": "claude-served", "usage": usage}},
        *block(0, "thinking", "Hm"),
        *block(1, "text", "8"),
        {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": usage | {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    server, _ = serve(Fault.stream(events[:-2]), Fault.stream(events))
    caller = provider(server.url, "anthropic", "claude-sonnet-4-5")
    call = caller.ask()
    assert caller.failures == ["temporary", None]
    assert (call.response, call.reasoning, call.truncated, call.served_model) == ("8", "Hm", True, "claude-served")
    assert (call.prompt_tokens, call.cached_tokens, call.completion_tokens) == (25, 20, 9)
