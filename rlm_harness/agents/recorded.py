"""Reads a root model's recorded reply as the loop did, so that a replay can hold a step to it."""

import dspy
from dspy.utils.exceptions import AdapterParseError

from rlm_harness.agents.adapter import QuickAdapter
from rlm_harness.agents.fences import NoCodeError, code_in_field, code_in_reply

_ADAPTER = QuickAdapter()
_ACTION = dspy.Signature("question -> plan, code")
_EXTRACTION = dspy.Signature("question -> response")


def code_of(reply: str) -> str:
    """Empty if the reply held none."""
    try:
        try:
            return code_in_field(_ADAPTER.parse(_ACTION, reply)["code"])
        except AdapterParseError:
            return code_in_reply(reply)
    except NoCodeError:
        return ""


def extracted_from(reply: str) -> str | None:
    """The answer in the reply to the call that follows the last step."""
    try:
        return str(_ADAPTER.parse(_EXTRACTION, reply)["response"])
    except AdapterParseError:
        return None
