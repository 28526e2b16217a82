"""Helpers for the sandbox's tests."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from rlm_policies import load_policy
from rlm_sandbox import Config, Repl

RESTRICTED = load_policy("restricted").imports


class Console:
    """A REPL that numbers its steps, and has `prompt` and a scripted `llm_query` that shouts its prompt back."""

    def __init__(self, **settings):
        self.repl = Repl(Config(**settings))
        self.step = 0
        self.asked = []

    def llm_query(self, prompt):
        self.asked.append(prompt)
        return prompt.upper()

    def __call__(self, code, *, fields=("response",), tools=None, **variables):
        self.step += 1
        return self.repl.run(
            textwrap.dedent(code).strip("\n"),
            step=self.step,
            variables={"prompt": "the question"} | variables,
            tools={"llm_query": self.llm_query} | (tools or {}),
            submit_fields=fields,
        )

    def printed(self, code, **options):
        cell = self(code, **options)
        assert cell.status == "ok", cell.error
        assert not cell.evidence["tampering"]
        return cell.output.rstrip("\n")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def living(session):
    """The pids in a session that a test's own sandbox started, zombies aside."""
    pids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, found, *_ = path.read_text().rpartition(") ")[2].split()
            if int(found) == session and state not in "ZX":
                pids.append(int(path.parent.name))
    return pids


def host(code, *, python=sys.executable, env=None, **options):
    """Start a host program of its own."""
    source = "from rlm_sandbox import *\n" + textwrap.dedent(code)
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    return subprocess.Popen([python, "-c", source], env=environment, stdout=subprocess.PIPE, text=True, **options)


def host_output(code, **options):
    with host(code, **options) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    return output.rstrip("\n")
