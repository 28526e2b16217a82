"""Separates reasoning in `<think>` tags from the reply."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
# Code is matched only so that it is skipped: a tag inside it is a mention.
_CODE_OR_TAG = re.compile(
    r"""
      (?P<fence>`{3,}|~{3,}|"{3}|'{3}) .*? (?:(?P=fence)|\Z)
    | ^<code> .*? (?:</code>|\Z)
    | `[^`\n]+`
    | (?P<block>^<think>)
    | (?P<mention><think>)
    | (?P<end>^</think>|(?<=[.!?])</think>(?!["'`]))
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


def split_thinking(text: str, *, may_start_inside: bool = True) -> tuple[str, str]:
    """Return the reply and the reasoning.

    Some chat templates put the opening tag in the prompt, so a reply `may_start_inside` its reasoning.
    """
    if "think>" not in text:
        return text, ""
    thoughts, position = [], 0
    while text.lstrip().startswith(_OPEN):
        thought, _, text = text.lstrip().removeprefix(_OPEN).partition(_CLOSE)
        thoughts.append(thought)
        text, may_start_inside = text.lstrip(), False
    while found := _CODE_OR_TAG.search(text, position):
        position = found.end()
        if found["end"] and may_start_inside:
            thoughts.append(text[: found.start()])
            text, position = text[position:].lstrip(), 0
        elif found["block"] and (end := text.find(_CLOSE, position)) >= 0:
            thoughts.append(text[position:end])
            text, position = text[: found.start()] + text[end + len(_CLOSE) :].lstrip(), found.start()
        if found["end"] or found["block"] or found["mention"]:
            may_start_inside = False
    return text, "\n\n".join(filter(None, map(str.strip, thoughts)))
