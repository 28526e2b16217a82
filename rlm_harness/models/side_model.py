"""A model that works on finished episodes, such as an extractor or the auditor's judge."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from rlm_harness.models.backend import Message
from rlm_harness.models.budget import Budget
from rlm_harness.models.gateway import Gateway
from rlm_harness.records import Call, Role


class KeptCalls(Protocol):
    """Where attempts are kept, by their request."""

    def calls(self, request: str) -> list[Call]: ...

    def add(self, request: str, call: Call) -> None: ...


class SideModel:
    """Safe in threads. A request that was answered in full is not paid for again."""

    def __init__(self, model: str, gateway: Gateway, budget: Budget | None = None) -> None:
        gateway.check(model, allowances=budget.allowances if budget else ())
        self.model, self.gateway, self._budget = model, gateway, budget
        self.calls: list[Call] = []
        """The attempts that this object made, as against those that it found kept."""
        self._asking: dict[int, threading.Lock] = defaultdict(threading.Lock)

    def ask(self, role: Role, request: str, messages: Sequence[Message], kept: KeptCalls) -> Call:
        """Raises as `Gateway.call` does. `request` is what tells these messages from others."""

        def record(call: Call) -> None:
            self.calls.append(call)
            kept.add(request, call)

        with self._asking[hash(request)]:
            for call in kept.calls(request):
                if (call.role, call.model) == (role, self.model) and not call.failure and not call.truncated:
                    return call
            return self.gateway.call(
                self.model, messages, role=role, record=record, budget=self._budget, prompt=request
            )
