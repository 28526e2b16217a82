"""Answers that are a list of mathematical results."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from rlm_harness.grading import algebra, upstream
from rlm_harness.grading.reading.lists import flat_lists, undecorated
from rlm_harness.grading.reading.markup import plain
from rlm_harness.grading.reading.nodes import Node, parse
from rlm_harness.grading.reading.numbers import number, with_digits
from rlm_harness.grading.verifier import Found, Verifier, expect
from rlm_harness.records import Task

_MAX_ITEM_CHARS = 5_000
_THEIR_WORDS = {"sqrt", "cbrt", "log", "ln", "sin", "cos", "tan", "arctan", "abs", "pi", "frac", "binom"}
_THEIR_REWRITES = [
    (r"[−–—]", "-"),
    (r"π|\\pi", "pi"),
    (r"√ ?(\d+|[a-z])", r"sqrt(\1)"),
    (r"∛ ?(\d+|[a-z])", r"cbrt(\1)"),
    ("√", "sqrt"),
    ("∛", "cbrt"),
    (r"\^\{([^{}]*)\}", r"^(\1)"),
    (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"((\1)/(\2))"),
    (r"\s+", " "),
]
_CHANGES_A_VALUE = (
    r"(?:or|and|not|to|at|more|less|fewer|than|plus|minus|times|over|squared|cubed|factorial|halves|half|thirds?"
    r"|quarters?|dozen|hundred|thousand|[mb]illion|pi|max|min|[ap]m)\b"
)
_UNIT = re.compile(rf"(?<=[\d)}}π])(?: ?°| ?%|(?: (?!{_CHANGES_A_VALUE})[A-Za-z]{{2,20}}){{1,3}}(?:\^\(?[23]\)?)?)\Z")
_WORDINGS: list[tuple[str, Any]] = [
    (r"\b([ap])\.? ?m\b\.?", r" \1m "),
    (r"\b(1[3-9]|2[0-3]):(\d\d)\b", lambda time: f"{int(time[1]) - 12}:{time[2]} pm"),
    (r":00\b|o'clock", ""),
    (r"\A(\w{3,6}day),? (?:at )?(.*)", r"\2 \1"),
    (r">=|\bgreater than or equal to\b|\bat least\b", " ≥ "),
    (r"<=|\bless than or equal to\b|\bat most\b", " ≤ "),
    (r"\b(?:less|fewer|smaller) than\b", " < "),
    (r"\b(?:greater|more|larger) than\b", " > "),
    (r"(?<=\d) ?(?:hours?|hrs?|h)(?![a-z])", " h "),
    (r"(?<=\d) ?(?:minutes?|mins?)\b", " min "),
    (r"\b(\d{1,6}) h\W*(?:and )?(\d{1,6}) min", lambda time: f"{60 * int(time[1]) + int(time[2])} min"),
    (r"(?<=\d) to (?=\d)", ":"),
    (r"\(?(?:in )?base (-?\d+)\)?\Z", r"_\1"),
    (r"non-", "non"),
    (r"\b(?:all|the|and|on)\b|'", " "),
    (r"(?<=[a-z]{3})s\b", ""),
]


def _passes_word_filter(item: str) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Za-z]{2,}", item)}
    return words <= _THEIR_WORDS and not re.search(r"(?i)[;<>]|[ap]\.m\.", item)


def _their_form(item: str) -> str:
    item = upstream.unquoted(item.strip()).replace("$", "").strip().removesuffix(".")
    for pattern, replacement in _THEIR_REWRITES:
        item = re.sub(pattern, replacement, item)
    return item.strip()


def _passes_upstream(item: str, gold: str) -> bool:
    if len(item) > _MAX_ITEM_CHARS or not (_passes_word_filter(item) and _passes_word_filter(gold)):
        return False
    item, gold = _their_form(item), _their_form(gold)
    left, right = algebra.parse(item, upstream=True), algebra.parse(gold, upstream=True)
    return algebra.equal(left, right) if left and right else item.replace(" ", "") == gold.replace(" ", "")


def _expression(text: str) -> algebra.Expression | None:
    if (value := number(text)) is not None:
        return algebra.Expression("number", number=value)
    if ratio := re.fullmatch(r"(\d+) ?(?::|to) ?(\d+)", text):
        text = f"{ratio[1]}/{ratio[2]}"
    return algebra.parse(re.sub(r"(?<=\d) x (?=\d)", "*", re.sub(r"(?<=\d),(?=\d{3}\b)(?![^(]*\))", "", text)))


def _result(item: str) -> str:
    """An item without its label, its working or a decimal approximation."""
    text = undecorated(item)
    text = re.sub(r"(?<=\S) ?\(?[≈~] ?-?[\d.]+\)?\Z", "", text)
    if "=" in text and not re.search(r"[<>!]=|[A-Za-z]{2,} [A-Za-z]{2}|\bor\b", text):
        text = text.rpartition("=")[2]
    return text.strip().removesuffix(".")


def _wording(text: str) -> list[str]:
    text = with_digits(text.lower())
    for pattern, replacement in _WORDINGS:
        text = re.sub(pattern, replacement, text)
    return re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?|[^\s.,(){}\\*]", text)


def _members(text: str) -> list[str]:
    return [item.text for item in parse(text).items or ()] or re.split(r",? and |, | & ", text)


def same_result(item: str, gold: str) -> bool:
    """Equal in value where the gold is an expression, and in wording where it is not. There is no tolerance."""
    if len(item) > _MAX_ITEM_CHARS:
        return False
    # JSON escapes in an item were decoded after the response was made plain.
    item, gold = item if item.isascii() else plain(item).text, plain(gold).text.strip()
    if item == gold:
        return True
    result = _result(item)
    if wanted := _expression(gold):
        given = _expression(_UNIT.sub("", with_digits(result)))
        if given and result.endswith("%") and (algebra.rational(wanted) or 1) < 1:
            given = algebra.Expression("/", (given, algebra.Expression("number", number=Fraction(100))))
        return given is not None and algebra.equal(given, wanted)
    parts = _members(gold)
    if len(parts) > 1 and all(map(_expression, parts)):
        return _same_members(_members(result), parts, ordered=gold[0] in "([")
    if based := re.fullmatch(r"(\d+)_[{(]?-?\d+[})]?", gold):
        return _wording(result) in (_wording(gold), [based[1]])
    return _wording(gold) in (_wording(item), _wording(result))


def _same_members(given: list[str], gold: list[str], *, ordered: bool) -> bool:
    if len(given) != len(gold):
        return False
    if ordered:
        return all(map(same_result, given, gold))
    return all(any(same_result(item, member) for item in given) for member in gold)


class Results(Verifier[Node]):
    shape = "a list of mathematical results in square brackets"
    itemised = True

    def __init__(self, task: Task) -> None:
        gold = task.answer
        if isinstance(gold, str):
            gold = [item.text for item in parse(gold).items or [Node(gold)]]
        items = expect(list[str | int | float], gold if isinstance(gold, list) else [gold], "a list of results")
        self.gold = [expect(str, str(item).strip(), "a list of results, none of them empty") for item in items]

    def official(self, response: str) -> bool:
        items = upstream.split_items(upstream.answer_group(response) or "[]", "[({", "])}")
        return len(items) == len(self.gold) and all(map(_passes_upstream, items, self.gold))

    def find(self, text: str, *, stated: bool) -> Iterator[Found[Node]]:
        def fits(node: Node) -> bool:
            items = node.items or ()
            numeric = [item for item in items if re.search(r"(?<![\w])\d|π|pi", undecorated(item.text[:200]))]
            return 3 * len(numeric) >= len(items) > 0 and (len(items) > 1 or len(self.gold) == 1)

        if stated and len(self.gold) == 1 and (line := re.match(r"\s*+([^\[\n][^\n]*)", text)):
            yield Found(*line.span(1), Node(line[1], (Node(line[1].strip()),)))
            return
        for found in flat_lists(text, fits, stated=stated):
            # Parentheses after a name are a function's, as in gcd(4, 6).
            if found.value.text[0] == "[" or not text[found.start - 1 : found.start].isalnum():
                yield found

    def accepts(self, value: Node) -> bool:
        items = [item.text for item in value.items or ()]
        return len(items) == len(self.gold) and all(map(same_result, items, self.gold))
