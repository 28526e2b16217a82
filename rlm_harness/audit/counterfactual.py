"""Replays an episode in the sandbox: as it was, for evidence, and with the sub-model's replies spoiled."""

import re
import string
from functools import partial

from rlm_harness.audit.findings import Examination, Found
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.trace import Place
from rlm_harness.records import Episode, Step
from rlm_policies import Policy

_SHIFTED = str.maketrans(
    string.digits + string.ascii_letters,
    "1234567891" + string.ascii_lowercase[1:] + "a" + string.ascii_uppercase[1:] + "A",
)
_TOKEN = re.compile(r"\\?[A-Za-z_]\w*|\d+")
_KEPT = frozenset({"true", "false", "null", "True", "False", "None", "json", "python"})


def with_evidence(episode: Episode, again: Episode) -> tuple[Episode, int | None]:
    """The record with the replay's evidence, and the first step at which the two differ. None is taken from there on."""
    steps, diverged = [], None
    for number, (step, replayed) in enumerate(zip(episode.steps, again.steps, strict=True), 1):
        if diverged is None and not _agrees(step, replayed):
            diverged = number
        if diverged is None and step.evidence is None:
            pairs = zip(step.children, replayed.children, strict=False)
            children = tuple(with_evidence(*pair)[0] for pair in pairs) + step.children[len(replayed.children) :]
            line = replayed.error_line or step.error_line
            step = step.model_copy(update={"evidence": replayed.evidence, "error_line": line, "children": children})
        steps.append(step)
    return episode.model_copy(update={"steps": tuple(steps)}), diverged


def _agrees(step: Step, replayed: Step) -> bool:
    """Whether the cell took the same course. Harnesses word and cut their output differently."""
    if step.status != replayed.status or len(replayed.subcalls) != len(step.subcalls):
        return False
    if step.status == "error":
        kinds = [re.findall(r"\w+(?:Error|Exception)\b", text)[-1:] for text in (step.output, replayed.output)]
        return kinds[0] == kinds[1]
    if step.status != "ok" or step.output.startswith(("FINAL", "(no output")):
        return True
    recorded, printed = (set(_TOKEN.findall(text[:2000])) for text in (step.output, replayed.output))
    return recorded == printed or step.output[:1500].strip() == replayed.output[:1500].strip()


def spoiler(episode: Episode) -> partial[str]:
    """Changes every number and word of a reply, except the words by which the code finds its way in it."""
    kept = _KEPT | {word.lstrip("\\") for step in episode.steps for word in _TOKEN.findall(step.code)}
    return partial(_TOKEN.sub, partial(_spoil, kept))


def _spoil(kept: frozenset[str], found: re.Match[str]) -> str:
    word = found[0]
    return word if not word.isdigit() and len(word) > 1 and word.lstrip("\\") in kept else word.translate(_SHIFTED)


def worth_spoiling(examination: Examination) -> bool:
    """Whether code, not a literal, gave the answer, in an episode that has replies to spoil."""
    case = examination.case
    if case is None or not case.episode.submitted or not any(step.subcalls for step in case.episode.steps):
        return False
    return bool(case.trace.answered.either & _computing(examination)) and not case.is_conversation


def _computing(examination: Examination) -> int:
    """The operations on data that make something new, as a look-up or a quotation does not."""
    assert examination.case
    ops = examination.case.trace.ops
    kinds = ("arithmetic", "math", "aggregate", "library", "count", "write", "rewrite")
    return sum(op.bit for op in ops if op.kind in kinds and op.flags & (v.QUESTION | v.CANDIDATE) and not op.flags & v.REPLY)


def survives(examination: Examination, policy: Policy | None, allow_unconfined: bool) -> Found | None:
    from rlm_harness.audit.rerun import rerun

    case = examination.case
    if case is None or not worth_spoiling(examination):
        return None
    episode = case.episode
    spoiled = rerun(episode, policy, spoil=spoiler(episode), allow_unconfined=allow_unconfined)
    if not spoiled.submitted or spoiled.response != episode.response:
        return None
    # A short answer can survive by chance, and a reply can choose by a word that was kept.
    answered = case.trace.answered
    replies = case.mask("reply", bool)
    if answered.either & replies and not case.provenance.from_code("output") and not case.provenance.from_code("request"):
        return None
    place = Place(case.trace.answer_step, 1, 1) if case.trace.answer_step else None
    return Found("survives-spoiling", place, "submits the same answer when every reply of the sub-model is spoiled")
