"""The long texts of one chunk, each stored once. `page/data.js` reads them back."""

from pydantic import JsonValue

_SHORT = 48
_WORTH_SHARING = 256


class Texts:
    """A text is stored as itself if short, else as its place in `table`, or if cut as `[head, count, tail]`.

    An entry of the table is a string, or `[base, prefix, middle, suffix]`: it starts and ends as entry `base` does.
    Deflate looks back only 32 kB, which misses a longer question that every sub-call repeats.
    """

    def __init__(self) -> None:
        self.table: list[JsonValue] = []
        self.cut = False
        self._places: dict[str, int] = {}
        self._latest: dict[str, str] = {}

    def add(self, text: str, most: int | None = None, *, like: str = "") -> JsonValue:
        """Keep about `most` characters. `like` names a series whose texts tend to differ only in the middle."""
        if most is None or len(text) <= most + _SHORT:
            return self._whole(text, like)
        self.cut = True
        head, tail = text[: most - most // 3], text[len(text) - most // 3 :]
        return [self._whole(head, like), len(text) - most, self._whole(tail, "")]

    def _whole(self, text: str, like: str) -> JsonValue:
        if len(text) < _SHORT:
            return text
        if text not in self._places:
            self._places[text] = len(self.table)
            self.table.append(self._entry(text, self._latest.get(like, "")))
        if like:
            self._latest[like] = text
        return self._places[text]

    def _entry(self, text: str, base: str) -> JsonValue:
        if min(len(text), len(base)) < _WORTH_SHARING:
            return text
        start = _shared_start(text, base)
        end = len(text) - _shared_start(text[start:][::-1], base[start:][::-1])
        if start + len(text) - end < _WORTH_SHARING:
            return text
        return [self._places[base], _utf16_length(text[:start]), text[start:end], _utf16_length(text[end:])]


def _shared_start(one: str, other: str) -> int:
    """By halving, which compares in C and not a character at a time."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def _utf16_length(text: str) -> int:
    """As JavaScript counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
