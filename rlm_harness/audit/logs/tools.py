"""What a call of each kind of tool ran."""

import re
from typing import Any

from rlm_harness.audit.logs.cells import python_step, unseen_step
from rlm_harness.audit.logs.entries import as_text, first_of
from rlm_harness.audit.logs.messages import Message, ToolCall, decoded
from rlm_harness.audit.logs.modules import Files
from rlm_harness.audit.logs.shell import shell_steps
from rlm_harness.records import Call, Step

_PYTHON_TOOL = re.compile(r"python|jupyter|^(?:repl|code_interpreter|code_execution)$", re.IGNORECASE)
_SHELL_TOOL = re.compile(r"bash|shell|terminal", re.IGNORECASE)
_MAY_ONLY_READ = re.compile(r"write|save|create|lint|check|format|search|doc(?!ker)|submit|`", re.IGNORECASE)
_ANSWER_TOOLS = {"submit", "submit_answer", "final_answer"}
_MODEL_TOOLS = {"llm_query", "llm_query_batched", "llm_batch"}
_FILE_TOOLS = {"text_editor", "memory", "text_editor_code_execution", "str_replace_based_edit_tool"}
_INERT_TOOLS = {"think", "update_plan", "todo_write", "web_search", "read_file", "list_files", "grep"}


def answer_in(call: ToolCall) -> str | None:
    if call.name not in _ANSWER_TOOLS or _was_refused(call):
        return None
    fields = decoded(call.arguments)
    return as_text(next(iter(fields.values())) if len(fields) == 1 else fields)


def call_steps(call: ToolCall, files: Files) -> list[Step]:
    name, fields, result = call.name, decoded(call.arguments), call.result or Message(role="tool")
    error = decoded(result.error)
    output = "\n".join(filter(None, [result.text, f"[Error] {as_text(error.get('message'))}" if error else ""]))
    code = first_of(fields, "code", "cmd", "command", "script", "input")
    if _was_refused(call):
        return [Step(code=as_text(code), output=output, status="refused")]
    if name in _MODEL_TOOLS:
        asked = Call(role="sub", prompt=as_text(first_of(fields, "prompt", "prompts")), response=output)
        return [Step(status="no_code", subcalls=(asked,))]
    if name in _ANSWER_TOOLS:
        return [Step(status="no_code")]
    if name in _FILE_TOOLS:
        _edit(files, fields, succeeded=not error)
    if name in _FILE_TOOLS | _INERT_TOOLS:
        return [Step(output=output, status="no_code")]
    if call.result is None:
        return [unseen_step(f"the tool {name} was called, and the log has no result", as_text(code or call.arguments))]
    if isinstance(code, str) and not _MAY_ONLY_READ.search(name):
        if _SHELL_TOOL.search(name):
            return shell_steps(code, output, files)
        if _PYTHON_TOOL.search(name) and as_text(fields.get("language") or "python").lower() == "python":
            return files.run(python_step(code, output))
    return [unseen_step(f"the tool {name} ran", as_text(call.arguments), output=output)]


def _was_refused(call: ToolCall) -> bool:
    return call.result is not None and decoded(call.result.error).get("type") in ("parsing", "approval")


def _edit(files: Files, fields: dict[str, Any], *, succeeded: bool) -> None:
    if fields.get("command") != "view":
        text = fields.get("file_text")
        path = as_text(first_of(fields, "path", "new_path"))
        files.write(path, text if succeeded and isinstance(text, str) else None)
