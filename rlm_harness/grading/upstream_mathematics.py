"""LongCoT's comparison of two mathematical results, without SymPy's parser, which runs its input as code."""

import re
from decimal import Decimal
from fractions import Fraction

from rlm_harness.grading import algebra

_MAX_CHARS = 5_000
_WORDS = {"sqrt", "cbrt", "log", "ln", "sin", "cos", "tan", "arctan", "abs", "pi", "frac", "binom"}
_CHARACTERS = str.maketrans({"$": "", "−": "-", "–": "-", "—": "-", "π": "pi"})
_FRACTION = re.compile(r"\\frac ?\{([^{}]+)\} ?\{([^{}]+)\}")
_ROOT = re.compile(r"(?:(?P<factor>[\dA-Za-z)]) ?)?(?P<sign>[√∛]) ?(?P<operand>\([^()]+\)|[A-Za-z0-9_.]+)")
_DECIMAL = re.compile(r"[-+]?(?=\d*[.eE])(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:[eE][-+]?\d{1,3})?")
_DECIMAL_POWER = re.compile(r"\d\)? ?(?:\^|\*\*) ?\(?-?\d*\.\d*[1-9]")


def passes(item: str, gold: str) -> bool:
    if len(item) > _MAX_CHARS or _has_words(item) or _has_words(gold):
        return False
    item, gold = _respelt(item), _respelt(gold)
    # Each side is respelt once more before it is parsed, which takes off a second stop or pair of quotes.
    texts = _respelt(item), _respelt(gold)
    left, right = (algebra.parse(text, upstream=True) for text in texts)
    if left is None or right is None:
        return item.replace(" ", "") == gold.replace(" ", "")
    values = algebra.rational(left), algebra.rational(right)
    decimals = [text for text in texts if _DECIMAL.fullmatch(text)]
    if decimals and values[0] is not None and values[1] is not None:
        return _as_float(values[0], like=decimals[0]) == _as_float(values[1], like=decimals[-1])
    # 2^0.5 becomes a float at once, and no float equals an irrational number.
    if values[1] is None and _DECIMAL_POWER.search(item) and not _DECIMAL_POWER.search(gold):
        return False
    return algebra.equal(left, right)


def _has_words(item: str) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Za-z]{2,}", item)}
    return bool(words - _WORDS or re.search(r"(?i)[;<>]|[ap]\.m\.", item))


def _respelt(item: str) -> str:
    item = " ".join(item.strip().strip("'").strip('"').replace("\\pi", "pi").translate(_CHARACTERS).split())
    while _FRACTION.search(item):
        item = _FRACTION.sub(r"(\1)/(\2)", item)
    item = re.sub(r"\^ ?\{([^{}]+)\}", r"^(\1)", _ROOT.sub(_as_call, item))
    return item.removesuffix(".").strip()


def _as_call(root: re.Match[str]) -> str:
    factor = f"{root['factor']}*" if root["factor"] else ""
    return f"{factor}{'sqrt' if root['sign'] == '√' else 'cbrt'}({root['operand']})"


def _as_float(value: Fraction, *, like: str) -> object:
    """SymPy gives a decimal as many digits as it has, at least 15, and rounds what it meets to the same."""
    from mpmath import libmp

    bits = libmp.dps_to_prec(max(15, len(Decimal(like).as_tuple().digits)))
    return libmp.from_rational(value.numerator, value.denominator, bits, libmp.round_nearest)
