"""What an episode and its children share, and their one way to call a model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from rlm_harness.agents.journal import Journal
from rlm_harness.models import Budget, Gateway, Message
from rlm_harness.records import Call, Role
from rlm_harness.records.events import Called
from rlm_policies import Policy
from rlm_sandbox import Cell


class Sandbox(Protocol):
    """`rlm_sandbox.Repl`, or a stand-in for one on another machine."""

    def start(self) -> None: ...

    def run(
        self,
        code: str,
        *,
        step: int,
        variables: Mapping[str, Any],
        tools: Mapping[str, Callable[..., Any]],
        submit_fields: Sequence[str],
    ) -> Cell: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Agent:
    policy: Policy
    model: str
    sub_model: str
    gateway: Gateway
    journal: Journal
    open_sandbox: Callable[[], Sandbox]
    budget: Budget | None = None

    def catching_up(self) -> AbstractContextManager[object]:
        """Stops the episode's clock while a finished cell runs again, since its time was counted the first time."""
        return self.budget.calling() if self.budget else nullcontext()

    def ask(
        self,
        model: str,
        messages: list[Message],
        *,
        role: Role,
        at: str,
        step: int,
        slot: str,
        prompt: str | None = None,
    ) -> Call:
        """The reply that the log holds for this slot, or else a new one."""

        def record(call: Call) -> None:
            self.journal.add(Called(at=at, step=step, slot=slot, call=call))

        return self.journal.reply(at, step, slot) or self.gateway.call(
            model, messages, role=role, record=record, budget=self.budget, prompt=prompt
        )
