"""What is said about an episode afterwards: its grade and its audit."""

from typing import Literal

from rlm_harness.records.base import Record, Text

Stage = Literal["exact", "flexible", "llm", "override", "none", "rubric", "unscored"]
Verdict = Literal["eligible", "ineligible", "review"]
Effect = Literal["ineligible", "review", "note"]


class Grade(Record):
    correct: bool
    """Our best judgement, which formatting does not decide."""
    official: bool
    """What upstream's rules say, with their LLM fallback off."""
    stage: Stage
    """The stage that decided `correct`; `none` when no answer was found."""
    extracted: Text | None = None
    note: Text | None = None

    @property
    def decided(self) -> bool:
        """False for a case that awaits its judges. It is then neither right nor wrong, whatever `correct` holds."""
        return self.stage != "unscored"


class Finding(Record):
    rule: str
    step: int | None
    line: int | None
    message: Text
    effect: Effect = "note"
    """What this finding leads to. `ineligible` makes it a hard finding."""
    end_line: int | None = None
    child: Text | None = None
    """The id of the child episode that `step` belongs to, if it is not the root's."""


class Ruling(Record):
    """A judge model's or a person's verdict."""

    verdict: Verdict
    reason: Text
    by: Text = ""
    """The judge model, or the name that the person gave."""


class Audit(Record):
    verdict: Verdict
    """The automatic verdict. Rulings are kept beside it, never over it."""
    findings: tuple[Finding, ...] = ()
    explanation: Text = ""
    auditor_version: str = ""
    replayed: bool = False
    judge: Ruling | None = None
    person: Ruling | None = None

    @property
    def settled(self) -> Verdict:
        """The verdict that reports count: a person's, else a judge's on a `review`, else the automatic one."""
        if self.person:
            return self.person.verdict
        if self.judge and self.verdict == "review":
            return self.judge.verdict
        return self.verdict
