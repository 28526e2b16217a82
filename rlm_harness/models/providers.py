"""Models that are named `provider/model` and reached through DSPy."""

import contextlib
import importlib.util
from collections.abc import Iterator
from typing import Any

import dspy
from dspy import lm15
from dspy.clients.engines import LM15Engine

from rlm_harness.errors import InputError
from rlm_harness.models.attempt import Attempt
from rlm_harness.models.connection import Connection
from rlm_harness.models.dspy_lm import DspyBackend, key_variable_of, route_of
from rlm_harness.models.endpoint import read_key


def provider_backend(model: str, connection: Connection) -> DspyBackend:
    lm = dspy.LM(model, timeout=connection.call_timeout + 1)
    route = route_of(lm)
    if route is None and importlib.util.find_spec("litellm") is None:
        raise InputError(
            f"DSPy knows no provider for {model}; write provider/model, such as anthropic/claude-sonnet-4-5, "
            "or give --base-url for a server of your own"
        )
    if connection.api_key_env:
        lm.kwargs["api_key"] = read_key(connection.api_key_env, required=True)
    elif route and route.env_key and route.credential_policy == "key" and not route.placeholder_key:
        read_key(key_variable_of(route), required=True)
    if route is None:
        return DspyBackend(lm, key_variable=connection.api_key_env)
    config = lm15.RouterConfig(
        api_keys={route.provider: lm.kwargs["api_key"]} if connection.api_key_env else None,
        providers=tuple(registered.definition for registered in lm15.registered_providers()),
        timeouts=lm15.Timeouts(read=min(connection.stall_timeout, connection.call_timeout) + 1),
        max_connections=connection.max_in_flight,
    )
    return _StreamingBackend(lm, LM15Engine(config, model_type="auto"), connection.api_key_env)


class _StreamingBackend(DspyBackend):
    """`dspy.LM` waits for a whole reply, which shows no progress and which providers cut off after some minutes."""

    def __init__(self, lm: Any, engine: Any, key_variable: str | None) -> None:
        super().__init__(lm, key_variable=key_variable)
        self._engine = engine

    def _streams(self, request: Any) -> bool:
        return self._is_native(request)

    def _send(self, request: Any, attempt: Attempt) -> Any:
        if not self._streams(request):
            return super()._send(request, attempt)
        with dspy.context(disable_history=True):
            return self._lm.copy(engine=_Watched(self._engine, attempt), api_key=None, timeout=None)(request)


class _Watched:
    def __init__(self, engine: Any, attempt: Attempt) -> None:
        self._engine, self._attempt = engine, attempt

    def complete(self, request: Any) -> Any:
        return lm15.materialize_response(self._events(request), request)

    def _events(self, request: Any) -> Iterator[Any]:
        with contextlib.closing(self._engine.stream(request)) as events:
            for event in events:
                if self._attempt.abandoned or (event.type == "end" and event.finish_reason is None):
                    # DSPy would take an end without a reason for a finished reply.
                    return
                if event.type == "delta":
                    self._attempt.progress()
                yield event
