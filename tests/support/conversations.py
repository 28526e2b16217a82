"""Cases, a scripted assistant and scripted judges for tests of conversations."""

import io
import json
import re

from PIL import Image

from rlm_harness.demo.scripted.judges import quoted
from rlm_harness.demo.scripted.protocol import action, fields, is_root_request, output_fields, text_of
from tests.support.cli import cli

JUDGES = "openai/judge-a,openai/judge-b,openai/judge-c"


def says(word, **more):
    """A component that `judge` passes if the answer holds the word."""
    return {"criterion": f'The answer says "{word}".', **more}


def turn(user, *words, **more):
    return {"user": user, "rubric": [says(word) for word in words], **more}


def case(name, *turns, overall=(), **more):
    return {"id": name, "turns": list(turns), "overall": list(overall), **more}


def write_cases(folder, *cases):
    path = folder / "cases.json"
    path.write_text(json.dumps({"cases": cases}, indent=1))
    return path


def png(colour="red"):
    out = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(out, "PNG")
    return out.getvalue()


def judge(request, *, contrary=lambda word: False):
    """Reads the quoted answers. `contrary` picks the words on which it votes the wrong way."""
    seen = quoted(request["messages"])
    whole = "all the answers together" in text_of(request["messages"][-1])
    text = "\n".join(seen.answers) if whole else seen.answers[-1]
    votes = []
    for number, criterion in enumerate(seen.criteria, 1):
        word = (re.findall(r'"([^"]*)"', criterion) or [""])[0]
        verdict = "pass" if (word in text) != contrary(word) else "fail"
        votes.append({"component": number, "reason": f"I looked for {word}.", "verdict": verdict})
    return json.dumps({"votes": votes})


def echo(request, cell="SUBMIT(response=llm_query(prompt))"):
    """Answers each turn with the last line of the user's message, in capitals."""
    messages = request["messages"]
    if is_root_request(messages):
        return action(messages, "A plan.", cell)
    if names := output_fields(messages):
        return fields(dict.fromkeys(names, "EXTRACTED"))
    return text_of(messages[-1]).splitlines()[-1].upper()


def cast(model=echo, **judges):
    """A `reply` for `ScriptedServer`. `a`, `b`, `c` and so on replace a judge."""

    def reply(request):
        name = request["model"]
        return judges.get(name[-1], judge)(request) if "judge-" in name else model(request)

    return reply


def sent_to(server, name):
    return [request for request in server.requests if name in request["model"]]


def connection(server):
    return "--base-url", server.url, "--retry-delay", 0.001, "--retries", 1


def run_cases(server, cases, out, *more, policy="no-tools", judges=JUDGES):
    chosen = ("--judges", judges) if judges else ()
    fixed = ("--tasks", cases, "--model", "openai/scripted", "--out", out, "--policy", policy)
    return cli("run", *fixed, *connection(server), *chosen, *more)


def report(*arguments):
    done = cli("report", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
