"""Recognises literals that copy the question's data or a model's reply."""

import json
import re
from functools import cached_property
from itertools import pairwise

from rlm_harness.audit.flow import values as v
from rlm_harness.records import Episode

_NUMBER = re.compile(r"\d{1,40}(?:\.\d{1,20})?")
_ROUND = re.compile(r"[125]0+")
_WORDS = re.compile(r"[A-Za-z][a-z]{2,}|[A-Z]{3,}")
_ESCAPE = re.compile(r"\\[sbAZnt]|\(\?[:=!P<]+|\{\d*,?\d*\}")
_CLASS = re.compile(r"\[[^\]]*\]")
_LETTERS = re.compile(r"(?:[A-Za-z]|\[[^\]^]*[A-Za-z][^\]]*\]|\[\^[A-Za-z]+\])(?:[A-Za-z]\??|\[a-z\][?*])?")
_MARKS = re.compile(r"%?\\d(?:\\d)?|\[[^\]A-Za-z]+\]|[^A-Za-z_: ]{1,12}")
_FRAGMENT = re.compile(r"(?:^|[|(])(?:Cl|Br)(?:$|[|)])|[CNOSc][\\d?()]{0,8}[=#][CNOS]|\[nH\\?\]")
_LONGEST_SOUGHT = 200
ONE_PROBLEM = 1000
"""The length of a question too short to have subproblems with glue between them."""


class Known:
    """The texts that the root model could have copied from."""

    def __init__(self, episode: Episode, inherited: str = "") -> None:
        extra = [
            json.dumps(value, ensure_ascii=False) for value in episode.variables.values() if value != episode.prompt
        ]
        self.question = "\n".join([episode.prompt, inherited, *extra])
        self.forget_replies()

    def forget_replies(self) -> None:
        self._replies: list[str] = []
        self._read = 0
        self._reply_numbers: set[str] = set()
        self._texts: dict[str, int] = {}

    def add_replies(self, replies: list[str]) -> None:
        if replies:
            self._replies.append("\n".join(replies))

    @cached_property
    def _numbers(self) -> list[str]:
        return _NUMBER.findall(self.question)

    @cached_property
    def _number_set(self) -> set[str]:
        return set(self._numbers)

    @cached_property
    def _number_run(self) -> str:
        return f" {' '.join(self._numbers)} "

    def _replied(self, digits: str) -> bool:
        for text in self._replies[self._read :]:
            self._reply_numbers.update(_NUMBER.findall(text))
        self._read = len(self._replies)
        return digits in self._reply_numbers

    def number(self, number: float) -> int:
        if abs(number) > 1e40:
            return v.OWN
        digits = str(abs(number))
        if digits in ("0", "1"):
            return 0
        if digits not in self._number_set:
            return v.REPLY if len(digits) > 2 and not _ROUND.fullmatch(digits) and self._replied(digits) else v.OWN
        telling = len(digits) > 2 and not _ROUND.fullmatch(digits)
        return v.RETYPED if telling else v.COMMON

    def numbers(self, numbers: list[float]) -> int:
        """The source of a literal collection of numbers, or 0 if it looks like settings or indices."""
        digits = [str(abs(number)) for number in numbers if abs(number) < 1e40]
        if len(digits) < 3:
            return 0
        telling = sum(self.number(number) == v.RETYPED and abs(number) > 99 for number in numbers)
        ordered = all(b - a == 1 for a, b in pairwise(numbers))
        if not ordered and f" {' '.join(digits[:12])} " in self._number_run and (len(digits) > 3 or telling):
            return v.QUESTION
        if telling >= 3 and sum(text in self._number_set for text in digits) >= 0.6 * len(digits):
            return v.QUESTION
        if ordered and len(digits) > 4:
            return v.CANDIDATE
        return v.WRITTEN if len(digits) >= 8 and not ordered else 0

    def text(self, text: str) -> int:
        if (flags := self._texts.get(text)) is None:
            flags = self._texts[text] = _shape(text) | self._source(text.strip()[:_LONGEST_SOUGHT])
        return flags

    def _source(self, text: str) -> int:
        if copied := self._copy(text):
            return copied
        # In a long question most words occur somewhere, so only a short one tells that a word was retyped.
        worded = len(self.question) < ONE_PROBLEM and len(text) > 1 and text[0].isalnum() and text[-1].isalnum()
        return v.RETYPED if worded and re.search(rf"(?:\b|0x){re.escape(text)}\b", self.question) else 0

    def _copy(self, text: str) -> int:
        if len(text) < 4:
            return 0
        letters = sum(map(len, _WORDS.findall(text.replace("CC", " "))))
        if letters > 0.6 * len(text) and not (len(text) > 11 and " " not in text):
            return 0
        if text in self.question or (len(text) > 30 and all(part in self.question for part in text.split()[:20])):
            return v.QUESTION
        return v.REPLY if len(text) > 7 and any(text in reply for reply in self._replies[-20:]) else 0


def _shape(text: str) -> int:
    """Whether the literal, as text or as a pattern, picks out letters, other single characters, or words."""
    if len(text) > 80:
        return v.WORD
    bare = _ESCAPE.sub("", text)
    if not bare.strip():
        return 0
    if text.isalpha() and len(text) > 2:
        alphabet = len(set(text)) == len(text) and len(text) > 3 and not (text.islower() or text.istitle())
        return v.SYMBOL if alphabet or not re.search("[aeiuyAEIUY]", text) else v.WORD
    if " " not in text and _FRAGMENT.search(text) and not re.search("[a-z]{3}", text):
        return v.SYMBOL | v.FRAGMENT
    options = [option.strip("()") or option for option in bare.split("|")]
    if any(_LETTERS.fullmatch(option) for option in options) and not _WORDS.search(_CLASS.sub("", bare)):
        return v.SYMBOL
    return v.MARK if all(_MARKS.fullmatch(option) for option in options) else v.WORD
