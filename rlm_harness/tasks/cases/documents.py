"""The material of generated cases: a long log with facts planted in it, and a chart."""

import struct
import zlib
from collections.abc import Mapping, Sequence

from rlm_harness.tasks.generated.draw import Draw

COLOURS = {"red": (214, 39, 40), "blue": (31, 90, 200), "green": (44, 160, 44), "yellow": (240, 210, 20)}
SITES = tuple(
    f"{side} {building}"
    for side in ("north", "south", "east", "west", "upper", "lower")
    for building in ("boathouse", "archive", "greenhouse", "foundry", "granary", "workshop", "stable", "laundry")
)

_PEOPLE = ("the day warden", "the night warden", "a contractor", "the surveyor", "an apprentice", "the caretaker")
_PARTS = ("gutter", "boiler", "skylight", "loading door", "fuse box", "handrail", "water tank", "keypad", "roof vent")
_STATES = ("sound", "worn but usable", "loose", "damp", "newly painted", "overdue for a service", "noisy", "rusty")
_SENTENCES = (
    "At the {site}, {person} found the {part} {state}.",
    "A delivery of {number} crates reached the {site} and was signed for by {person}.",
    "The {part} of the {site} was reported {state}, and ticket {number} was opened.",
    "After {number} minutes at the {site}, {person} judged the {part} to be {state}.",
    "The meter at the {site} read {number}, which {person} copied into the ledger.",
    "Nobody at the {site} could say when the {part} was last checked, so {person} will ask.",
    "A visitor asked about the access code for the {site} and was sent to {person}.",
)
_BAR, _GAP, _HEIGHT = 40, 16, 168


def log(draw: Draw, words: int, planted: Mapping[float, str]) -> str:
    """Exactly `words` words. Each planted sentence lies at its depth, from 0 to 1, inside an ordinary entry."""
    pending = sorted(planted.items())
    entries: list[str] = []
    left = words - sum(len(sentence.split()) for sentence in planted.values())
    total = left
    while left > 0:
        filler = f"Entry {len(entries) + 1}. {' '.join(_sentence(draw) for _ in range(3))}".split()[:left]
        left -= len(filler)
        while pending and pending[0][0] <= 1 - left / total:
            filler.insert(2, pending.pop(0)[1])
        entries.append(" ".join(filler))
    return "\n\n".join(entries) + "\n"


def _sentence(draw: Draw) -> str:
    return draw.choice(_SENTENCES).format(
        site=draw.choice(SITES),
        person=draw.choice(_PEOPLE),
        part=draw.choice(_PARTS),
        state=draw.choice(_STATES),
        number=draw.between(12, 980),
    )


def bar_chart(bars: Sequence[tuple[str, int]]) -> bytes:
    """A PNG of coloured bars, each with its height in pixels.

    It is written here, uncompressed, because a library's bytes change with its version, and with them a task's hash.
    """
    width = _GAP + len(bars) * (_BAR + _GAP)
    rows = bytearray()
    for level in range(_HEIGHT, 0, -1):
        rows += bytes(1 + _GAP)
        for index, (_, height) in enumerate(bars, 1):
            rows += bytes([index if level <= height else 0]) * _BAR + bytes(_GAP)
    stored = b"\x78\x01\x01" + struct.pack("<HH", len(rows), len(rows) ^ 0xFFFF) + rows
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, _HEIGHT, 8, 3, 0, 0, 0),
        b"PLTE": b"\xff\xff\xff" + b"".join(bytes(COLOURS[colour]) for colour, _ in bars),
        b"IDAT": stored + struct.pack(">I", zlib.adler32(rows)),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
