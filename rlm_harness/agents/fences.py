"""Finds the code, or the last answer, in a reply. All the code runs, or the model is told why none did."""

import re
import textwrap
import warnings

_PYTHON = {"", "python", "python3", "py", "py3", "repl"}
_OPENING = re.compile(r"^(?:[^`\n]*[^`\s])??[ \t]*(?P<fence>```+)[ \t]*(?P<language>[\w+#-]*)[^`\n]*\n", re.M)
_ONE_LINE = re.compile(r"```+(?:(?:python3?|py3?)\s)?\s*(.*?)\s*```+")
_WRAPPED = re.compile(r"```+[ \t]*\n(```.*\n```+)[ \t]*\n```+\s*", re.S)
_CODE_FIELD = re.compile(r"<code>(.*)</code>|<code>(.*)", re.S)
_STATEMENT = re.compile(r"[(=]|^\s*(?:import|from)\s", re.M)
_FILENAME = "<reply>"
_MOST_CLOSINGS_TRIED = 50

# A model's `"\d"` is the sandbox's to warn about, not the host's.
warnings.filterwarnings("ignore", module=_FILENAME)


class NoCodeError(ValueError):
    """The message is for the model."""


def code_in_field(text: str) -> str:
    """The code in a reply's `code` field, which may be bare or in any number of fences."""
    text = text.replace("\r\n", "\n").strip("\n")
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    if "```" not in text or _compiles(text):
        code = _dedent(text)
    elif one_line := _ONE_LINE.fullmatch(text.strip()):
        code = one_line[1]
    else:
        code = "\n".join(_pieces(text + "\n"))
    if not code.strip():
        raise NoCodeError("Your reply held no code.")
    return code.strip("\n").rstrip()


def code_in_reply(text: str) -> str:
    """The code in a reply that lacks the fields that were asked for."""
    if field := _CODE_FIELD.search(text):
        return code_in_field(field[1] or field[2] or "")
    if re.search(r"```+[ \t]*(?:python|py|repl)", text, re.I):
        return code_in_field(text)
    raise NoCodeError("Your reply held no code in the format that was asked for.")


def _pieces(text: str) -> list[str]:
    pieces = []
    while opening := _OPENING.search(text):
        if opening["language"].lower() not in _PYTHON:
            raise NoCodeError(f"Your reply held a {opening['language']} block, and only Python can run.")
        pieces.append(_loose_code(text[: opening.start("fence")]))
        block, text = _block(text[opening.end() :], opening["fence"])
        pieces.append(block)
    return [piece for piece in (*pieces, _loose_code(text) if pieces else text) if piece.strip()]


def _block(text: str, fence: str) -> tuple[str, str]:
    """A block and the text after it. A fence inside a string does not close it: the code would not compile."""
    closings = list(re.finditer(rf"(?<!`){fence}`*[ \t]*$", text, re.M))[:_MOST_CLOSINGS_TRIED]
    for closing in closings:
        if _compiles(block := text[: closing.start()]):
            return _dedent(block), text[closing.end() :]
    if not closings or _compiles(text):
        return _dedent(text), ""
    return _dedent(text[: closings[0].start()]), text[closings[0].end() :]


def _loose_code(text: str) -> str:
    """Text beside a fence is prose, unless it is code too."""
    return _dedent(text) if _STATEMENT.search(text) and _compiles(text) else ""


def _dedent(code: str) -> str:
    # `textwrap.dedent` also empties blank lines inside strings, so it is used only where it is needed.
    code = code.strip("\n").rstrip()
    if not code[:1].isspace():
        return code
    return textwrap.dedent(code).lstrip(" \t")


def _compiles(code: str) -> bool:
    try:
        compile(_dedent(code), _FILENAME, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        return False
    return True


def answer_in_reply(text: str, field: str) -> str | None:
    """The answer in a reply that lacks the one field that was asked for. A reply that goes on coding has none."""
    name = re.escape(field)
    if tagged := re.search(rf"<{name}>(.*)</{name}>|<{name}>(.*)", text, re.S):
        return (tagged[1] or tagged[2] or "").strip()
    return None if re.search(r"<code>|<plan>|```+[ \t]*(?:python|py|repl)", text, re.I) else text.strip()
