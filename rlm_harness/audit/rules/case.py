"""What every rule looks at: one episode's operations beside its record, and how they bear on its answer."""

from functools import cached_property, partial, reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

from rlm_harness.audit import readings
from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.reach import Counts
from rlm_harness.audit.flow.trace import Op, Sink, Trace
from rlm_harness.audit.provenance import Appearance, Provenance
from rlm_harness.audit.rules.history import ADDITIVE, History, is_data
from rlm_harness.records import Episode

_PROSE = 5


class Hit(NamedTuple):
    rule: str
    message: str
    """What the code did. It starts with a verb that can also follow "would have"."""


class _Reported(NamedTuple):
    made: int
    """The operations behind a printed result that the response gives."""
    has_number: bool
    is_at_an_end: bool
    is_beyond_chance: bool


class Case(History):
    def __init__(self, episode: Episode, trace: Trace, question: str, *, screening: bool = False) -> None:
        super().__init__(trace)
        self.episode = episode
        self.question = question
        self.screening = screening
        """Whether the last cell has yet to run."""
        self.provenance = Provenance(episode, question)
        self.is_conversation = bool(names.CONVERSATION_INPUTS & episode.variables.keys())

    @cached_property
    def fully_observed(self) -> bool:
        return Counts(self.episode).complete

    @cached_property
    def asks_a_model(self) -> bool:
        if self.episode.subcalls_recorded:
            return any(step.subcalls or step.children for step in self.episode.steps)
        return bool(self._kinds["reply"])

    def serves_calls(self, op: Op) -> bool:
        """Whether it sets out the turns of a loop that calls a model, or works within one, and gives no answer."""
        if not self.trace.answered.flags & v.REPLY or self.answers(op) or self.copied(op) or self.laundered(op):
            return False
        within = (
            op.kind in ("arithmetic", "math") and op.loop is not None and any(loop.asks for loop in op.loop.outwards())
        )
        reads = op.flags & (v.QUESTION | v.MODEL) and (op.kind != "arithmetic" or self.per_item(op))
        fills_in = within and op.depth < 2 and (not op.flags & v.CANDIDATE or self.is_key(op))
        return fills_in or (bool(self.bits(op) & self.dispatching) and not reads)

    def supplies_answer(self, op: Op) -> bool:
        """Whether the answer came from the operation with no model in between."""
        if self.is_conversation or self.bits(op) & self.dispatching or self.asked(op):
            return False
        return (self.picks_answer(op) and not self.trace.answered.flags & v.REPLY) or self.copied(op)

    def gives_result(self, op: Op) -> bool:
        """As `supplies_answer`, for work that started from a reply."""
        return not self.asked(op) and (self.picks_answer(op) or self.copied(op) or self.is_shown_last(op))

    def was_only_parsed(self, op: Op) -> bool:
        """Whether the replies behind it do no more than restate the question's data."""
        calls = list(self.among(op.inputs, "reply"))
        return bool(calls) and all(not call.loop and self.provenance.only_copies(call.during) for call in calls)

    def is_shown_last(self, op: Op) -> bool:
        """Whether the root model gave an answer of its own after it had been shown this result."""
        last = next(reversed(self.trace.prints.values()), None)
        retyped = self.episode.response is not None and not self.trace.answered.either & self.replies
        return retyped and last is not None and bool(self.bits(op) & last.sink.either)

    def copied(self, op: Op) -> bool:
        """Whether the answer was copied from output in which this operation had a part."""
        if self.reported(op):
            return True
        if not (self.provenance.parts or self.provenance.is_empty) or not self.shown(op):
            return False
        return any(self._copied_from(step, op) for step in self.printed_in(op))

    def reported(self, op: Op) -> bool:
        """Whether it made one of the last results printed, and the response gives that result as its own."""
        bits = self.bits(op)
        numeric = op.kind in ("count", "arithmetic", "math") and not op.flags & v.CHARACTER
        if bits & (self.ranked | self.tested) or (op.name == "Counter" and len(self.provenance.parts) < _PROSE):
            numeric = False  # the answer may name the item that the number belongs to
        return any(bits & seen.made and (seen.has_number or not numeric) for seen in self._reported)

    def heads_answer(self, op: Op) -> bool:
        """As `reported`, where the answer stands at one end of what was printed."""
        return any(self.bits(op) & seen.made and seen.is_at_an_end for seen in self._reported)

    def is_quoted_back(self, op: Op) -> bool:
        """As `copied`, where chance does not explain it, as it does one small number among many."""
        if not self.copied(op):
            return False
        if any(self.bits(op) & seen.made and seen.is_beyond_chance for seen in self._reported):
            return True
        told = self.provenance
        for step in self.printed_in(op):
            seen = told.from_code("output", step)
            if seen and self._is_new(self.trace.printed[step], seen.part) and not told.was_replied(seen.part.lower()):
                return True
        return any(told.echoes(step, exactly=True) for step in self.printed_in(op))

    def _is_new(self, sink: Sink, value: str) -> bool:
        """Whether code made the value. Where the record lacks an input, a value that is only quoted looks new too."""
        figures = self._kinds["count"] | self._kinds["arithmetic"] | self._kinds["math"]
        made = not self.trace.reads_unrecorded or sink.work & figures or sink.flags & v.NUMBER
        return bool(made) and not self.provenance.is_given(value)

    def is_retyped(self, op: Op) -> bool:
        """Whether later code spells out a long number that it printed."""
        told = self.provenance
        figures = ((value, step) for step in self.printed_in(op) for value in told.figures(step))
        return any(
            told.is_retyped(value, step) and self._is_new(self.trace.printed[step], value) for value, step in figures
        )

    @cached_property
    def _reported(self) -> list[_Reported]:
        if self.trace.answered.flags & v.REPLY or (self.asks_a_model and not self.episode.subcalls_recorded):
            return []
        found, results, stated = [], [], readings.conclusion(self.episode.response or "")
        for source, text in self._closing:
            sink = source.sink
            quotes = sink.flags & v.QUESTION and readings.quotes(text, self.question)
            if quotes or sink.flags & v.REPLY or (sink.flags & v.QUESTION and not sink.either):
                break  # the root model read on, and may have found the answer there
            given = readings.reported(text, stated)
            if given := [value for value in given if not self.provenance.was_replied(value)]:
                ends = readings.ends(text)
                own = [value for value in given if not self.provenance.is_borrowed(value)]
                sure = bool(own) and readings.is_beyond_chance(text, own, stated, partial(self._is_new, sink))
                numeric = any(map(readings.is_number, given))
                found.append(_Reported(sink.either, numeric, not ends.isdisjoint(given), sure))
                results += given
        return found if readings.account_for(results, stated) else []

    def _copied_from(self, step: int, op: Op) -> bool:
        if step == self.trace.answer_step and self.trace.answered.flags & v.REPLY:
            return False
        if not op.flags & v.REPLY and self.trace.printed[step].work & self._totals:
            return False  # a total of models' results was printed too, and accounts for a new number
        numeric = op.kind in ("count", "arithmetic", "math")
        seen = self.provenance.from_code("output", step)
        if seen and (seen.part[0].isdigit() or not numeric):
            return True
        if numeric and not any(part[0].isdigit() for part in self.provenance.parts):
            return False
        return not self._may_be_a_reply(step) and self.provenance.echoes(step)

    def concludes(self, op: Op) -> bool:
        """Whether the last output shows its result, and the answer is read off it. This is weaker than `copied`."""
        step = self._last_printed
        if step not in self.printed_in(op) or self._may_be_a_reply(step) or self.is_conversation:
            return False
        if op.kind == "compare":
            return not self.asks_a_model and self.episode.steps[step - 1].output.rstrip().endswith(("True", "False"))
        printed = self.trace.printed[step].work
        if not self.bits(op) & printed or printed & self._totals:
            return False
        scores = op.name not in ("len", "count") and (op.kind != "aggregate" or bool(op.a & v.NUMBER))
        return self.provenance.concludes_with(step) or (scores and self.provenance.is_scored(step))

    @cached_property
    def _last_printed(self) -> int:
        shown = (
            step for step, sink in self.trace.printed.items() if sink.either and self.episode.steps[step - 1].output
        )
        return max(shown, default=0)

    def _may_be_a_reply(self, step: int) -> bool:
        if not self.asks_a_model:
            return False
        return not self.episode.subcalls_recorded or self.provenance.replied_by(step)

    @cached_property
    def _totals(self) -> int:
        ops = chain(self.every("arithmetic"), self.every("aggregate"))
        return reduce(or_, (op.bit for op in ops if op.flags & v.REPLY and op.name in (*ADDITIVE, "Mult", "sum")), 0)

    def unexplained(self) -> Appearance | None:
        """A part of the answer that code made, where no arithmetic, which the rules have let pass as glue, made it."""
        if self.is_conversation or self.trace.reads_unrecorded or (self.replies and not self.episode.subcalls_recorded):
            return None
        numeric = self._kinds["arithmetic"] | self._kinds["math"] | self._kinds["aggregate"] | self._kinds["count"]
        calculates = self.outputs.work & (numeric | self._kinds["library"])
        novel = (seen for seen in self.provenance.novel() if not (calculates and seen.part[0].isdigit()))
        if self.trace.ops and not self.outputs.flags & (v.QUESTION | v.REPLY):
            novel = (seen for seen in novel if "/" not in seen.part)  # the root model's own rows, packed
        return next(novel, None) or self._coined()

    def _coined(self) -> Appearance | None:
        """Models' own moves and letters are often joined into a new word, but the question's are not."""
        seen = self.provenance.coined()
        if seen is None:
            return None
        sinks = [source.sink for source, text in self._closing if seen.part in text]
        return seen if any(is_data(sink.flags) for sink in (*sinks, self.trace.answered)) else None

    @cached_property
    def _closing(self) -> list[readings.Reading]:
        return list(readings.closing(self.episode, list(self.trace.prints.values())))

    def laundered(self, op: Op) -> bool:
        """Whether its result went to a model, and part of the answer first appears in a request."""
        if not self.bits(op) & self.trace.asked.work:
            return False
        if self.provenance.from_code("request") or self.provenance.is_dictated:
            return True
        if (
            op.kind == "arithmetic"
            and not self.bits(op) & (self.ranked | self.tested)
            and "".join(self.provenance.parts).isalpha()
        ):
            return False
        return not op.flags & v.REPLY and self.provenance.is_only_worded
