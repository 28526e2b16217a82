import contextlib
import os

import pytest

from tests.support.models import Caller, in_turn
from tests.support.server import ScriptedServer


@pytest.fixture(autouse=True)
def no_ambient_keys(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Start a server with a script, or with answers to give in turn. Returns it and a `Caller` that talks to it."""
    with contextlib.ExitStack() as stack:

        def start(*answers, **settings):
            server = stack.enter_context(ScriptedServer(answers[0] if callable(answers[0]) else in_turn(*answers)))
            caller = Caller(server.url, **settings)
            stack.callback(caller.gateway.close)
            return server, caller

        yield start
