"""Turns chat messages with tool calls into steps. Inspect AI and verifiers both log them."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from rlm_harness.audit.logs.cells import python_step, unseen_step
from rlm_harness.audit.logs.entries import Shape, as_text, first_of
from rlm_harness.audit.logs.shell import shell_steps
from rlm_harness.records import Call, Episode, Step

_Role = Literal["system", "developer", "user", "assistant", "tool", "function"]

_PYTHON_TOOL = re.compile(r"python|jupyter|^(?:repl|code_interpreter|code_execution)$", re.IGNORECASE)
_SHELL_TOOL = re.compile(r"bash|shell|terminal", re.IGNORECASE)
_ANSWER_TOOLS = {"submit", "submit_answer", "final_answer"}
_MODEL_TOOLS = {"llm_query", "llm_query_batched", "llm_batch"}
_INERT_TOOLS = {"think", "text_editor", "update_plan", "memory", "web_search", "read_file", "list_files"}
_REPL_BLOCK = re.compile(r"```repl\s*\n(.*?)\n```", re.DOTALL)
_CODE_IN_TEXT = re.compile(r"```(?:python|py|bash|sh)\b|<(?:code|python|tool|tool_call|execute)>")


class Message(Shape):
    role: Annotated[_Role, BeforeValidator(lambda role: as_text(role).strip().lower())]
    """Checked, because a reply under an unknown role would take its code out of the audit."""
    content: Any = ""
    reasoning_content: Any = ""
    tool_calls: list[dict[str, Any] | str] | None = None
    tool_call_id: Any = None
    error: Any = None

    @property
    def parts(self) -> list[dict[str, Any]]:
        items = self.content if isinstance(self.content, list) else [self.content]
        return [item if isinstance(item, dict) else {"text": item} for item in items]

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (as_text(part.get("text")) for part in self.parts)))

    @property
    def words(self) -> str:
        thoughts = [self.reasoning_content, *(first_of(part, "reasoning", "thinking") for part in self.parts)]
        return "\n".join(filter(None, [*map(as_text, thoughts), self.text]))


def chat_episode(messages: Sequence[Message], *, unseen: Sequence[str] = (), **fields: Any) -> Episode:
    starts = [index for index, message in enumerate(messages) if message.role == "assistant"]
    opening = messages[: starts[0]] if starts else messages
    conversation = _Conversation()
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        conversation.add_turn(messages[start], messages[start + 1 : end])
    return Episode(
        prompt="\n\n".join(message.text for message in opening if message.role == "user"),
        steps=(*conversation.steps, *map(unseen_step, unseen)),
        response=conversation.response,
        submitted=False,
        subcalls_recorded=False,
        **fields,
    )


class _Conversation:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.response: str | None = None
        self._files: dict[str, str] = {}

    def add_turn(self, reply: Message, following: Sequence[Message]) -> None:
        results = [message for message in following if message.role in ("tool", "function")]
        steps: list[Step] = []
        for part in reply.parts:
            if part.get("type") in ("tool_use", "server_tool_use"):  # a tool that the provider ran
                name, arguments = first_of(part, "tool_type", "name"), first_of(part, "arguments", "input")
                steps += self._call(as_text(name), arguments, Message(role="tool", content=part.get("result")))
        for logged in reply.tool_calls or ():
            id, name, arguments = tool_call(logged)
            result = next((found for found in results if found.tool_call_id in (id, None)), None)
            results = [other for other in results if other is not result]
            steps += self._call(name, arguments, result or Message(role="tool"))
        if not reply.tool_calls:
            self.response = reply.text or self.response
            steps += _steps_in_text(reply.text, following)
        steps += [unseen_step("a tool ran, and its call is not in the log", output=left.text) for left in results]
        first, *rest = steps or [Step(status="no_code")]
        self.steps += [Step(**dict(first) | {"reasoning": reply.words}), *rest]

    def _call(self, name: str, arguments: Any, result: Message) -> list[Step]:
        fields = _decoded(arguments)
        error = result.error if isinstance(result.error, dict) else {}
        output = "\n".join(filter(None, [result.text, f"[Error] {as_text(error.get('message'))}" if error else ""]))
        code = first_of(fields, "code", "cmd", "command", "script", "input")
        if error.get("type") in ("parsing", "approval"):
            return [Step(code=as_text(code), output=output, status="refused")]
        if _SHELL_TOOL.search(name) and isinstance(code, str):
            return shell_steps(code, output, self._files)
        if _PYTHON_TOOL.search(name) and isinstance(code, str) and fields.get("language", "python") == "python":
            return [python_step(code, output)]
        if name in _MODEL_TOOLS:
            asked = Call(role="sub", prompt=as_text(first_of(fields, "prompt", "prompts")), response=output)
            return [Step(status="no_code", subcalls=(asked,))]
        if name in _ANSWER_TOOLS:
            self.response = as_text(next(iter(fields.values())) if len(fields) == 1 else fields)
            return [Step(status="no_code")]
        if name not in _INERT_TOOLS:
            return [unseen_step(f"the tool {name} ran", as_text(arguments), output=output)]
        if isinstance(fields.get("file_text"), str):
            self._files[PurePosixPath(as_text(fields.get("path"))).name] = fields["file_text"]
        return [Step(output=output, status="no_code")]


def tool_call(logged: dict[str, Any] | str) -> tuple[Any, str, Any]:
    """A call's id, tool and arguments, from OpenAI's shape or a flat one, as an object or a JSON string."""
    call = _decoded(logged)
    if not call:
        return None, "call that cannot be read", logged
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    return call.get("id"), as_text(first_of(inner, "name", "function")), inner.get("arguments")


def _decoded(value: Any) -> dict[str, Any]:
    try:
        value = json.loads(value, strict=False) if isinstance(value, str) else value
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _steps_in_text(text: str, following: Sequence[Message]) -> list[Step]:
    """Some environments run the code in a reply, and answer as the user."""
    output = "\n".join(message.text for message in following if message.role == "user")
    if blocks := _REPL_BLOCK.findall(text):
        return [python_step(code, output if n == len(blocks) else "", error="") for n, code in enumerate(blocks, 1)]
    if output and _CODE_IN_TEXT.search(text):
        return [unseen_step("the environment may have run the code in this reply", text, output=output)]
    return []
