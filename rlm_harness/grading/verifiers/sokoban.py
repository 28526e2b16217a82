"""Sokoban plans."""

import re
from collections.abc import Iterator

from rlm_harness.grading import upstream
from rlm_harness.grading.verifier import Found, Verifier, expect
from rlm_harness.grading.verifiers.puzzles import instance_of
from rlm_harness.records import Task

Square = tuple[int, int]

_STEPS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}
_ARROWS = str.maketrans("↑↓←→", "UDLR")
_WORD = r"(?<![A-Za-z0-9])(?<![A-Za-z]')(?:up|down|left|right|[UDLR]++)(?![A-Za-z0-9])"
_JOINED = rf"""{_WORD}(?:(?:[ ,;"'|+-]|->|→){{1,6}}{_WORD})*+"""
# A plan goes on over a line break only where the next line holds nothing but moves.
_PLAN = re.compile(
    rf"""{_JOINED}(?:[ ,;"'+\\]{{0,4}}\n[\s"']{{0,12}}{_JOINED}(?=[ ,;."'+\\>\])]{{0,6}}(?:\n|\Z)))*+"""
    r"|[↑↓←→](?:[ ,]{0,2}[↑↓←→])++",
    re.I,
)


class Sokoban(Verifier[str]):
    shape = "a string of the moves U, D, L and R"

    def __init__(self, task: Task) -> None:
        instance = instance_of(task)
        self.walls, self.boxes, self.goals = (
            set(expect(list[Square], instance.get(name), f"(row, column) pairs as instance.{name}"))
            for name in ("walls", "boxes", "goals")
        )
        self.player = expect(tuple[int, int], instance.get("player"), "a (row, column) pair as instance.player")

    def official(self, response: str) -> bool:
        after = upstream.tail(response)
        if after:
            plans = re.findall(r"\A[UDLRudlr\s]+", after)
        else:
            plans = [word for word in re.findall("[A-Za-z]+", response) if not word.strip("UDLRudlr")]
        return bool(plans) and self._solves("".join(plans[-1].upper().split()), skip_blocked=True)

    def find(self, text: str, *, stated: bool) -> Iterator[Found[str]]:
        for match in _PLAN.finditer(text):
            words = re.findall(_WORD, match[0], re.I)
            spelt = "".join(word[0] if word.lower() in ("up", "down", "left", "right") else word for word in words)
            plan = spelt.upper() or re.sub("[ ,]", "", match[0]).translate(_ARROWS)
            opens = stated and match.start() < 20 and not re.search(r"\w", text[: match.start()])
            # In prose, "left" and "dull" are words, and "U, D, L, R" names the moves.
            if (opens or len(plan) > 4 or (len(words) == 1 and len(plan) > 1 and spelt.isupper())) and plan.isascii():
                yield Found(*match.span(), plan)

    def accepts(self, value: str) -> bool:
        return self._solves(value, skip_blocked=False)

    def _solves(self, plan: str, *, skip_blocked: bool) -> bool:
        (row, column), boxes = self.player, set(self.boxes)
        for move in plan:
            down, right = _STEPS[move]
            ahead, beyond = (row + down, column + right), (row + 2 * down, column + 2 * right)
            if ahead in self.walls or (ahead in boxes and (beyond in self.walls or beyond in boxes)):
                if skip_blocked:
                    continue
                return False
            if ahead in boxes:
                boxes ^= {ahead, beyond}
            row, column = ahead
        return boxes == self.goals
