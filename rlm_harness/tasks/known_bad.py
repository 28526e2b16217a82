"""Recognises LongCoT questions with a faulty gold by their content, whatever their id or file."""

import functools
import hashlib
import json
import tomllib
from importlib import resources

from pydantic import JsonValue


def fingerprint(prompt: str, answer: JsonValue) -> str:
    """Changes when upstream mends the question or its gold, so the mark lapses with the fault."""
    return hashlib.sha256(json.dumps([prompt, answer], sort_keys=True).encode()).hexdigest()[:16]


def reason(prompt: str, answer: JsonValue) -> str | None:
    return _reasons().get(fingerprint(prompt, answer))


@functools.cache
def _reasons() -> dict[str, str]:
    groups = tomllib.loads(resources.files(__package__).joinpath("known_bad.toml").read_text("utf-8"))
    return {mark: group["reason"] for group in groups.values() for mark in group["fingerprints"]}
