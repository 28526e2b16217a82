"""Packs episodes into compressed chunks, which the page opens one at a time, within a limit on their total size."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from rlm_harness.analysis.study import StudyArm
from rlm_harness.records import Result
from rlm_harness.report.html.details import Describer, Detail, Loaded, load

Members = Sequence[tuple[StudyArm, Result]]

_LADDER = (
    Detail(),
    Detail(200_000, 50_000, 20_000, 2000),
    Detail(60_000, 10_000, 4000, 300),
    Detail(40_000, 4000, 1500, 60),
    Detail(30_000, 2000, 600, 20),
    Detail(24_000, 1200, 300, 8),
    Detail(12_000, 600, 210, 4),
    Detail(4000, 300, 150, 2),
    Detail(1200, 150, 90, 1),
)


class Chunk(NamedTuple):
    data: str
    cut: bool


def encode(value: object) -> str:
    """Base64 has no character that means anything in HTML."""
    return base64.b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 4)).decode()


def pack(groups: Sequence[Members], room: float) -> list[Chunk]:
    """A chunk for each group. Nothing is cut if all fits; otherwise each episode gets a like share of `room` bytes."""
    whole: list[Chunk] = []
    used = 0
    for members in groups:
        whole.append(_chunk(_load(members), _LADDER[0]))
        used += len(whole[-1].data)
        if used > room:
            return _pack_in_shares(groups, whole, room)
    return whole


def _pack_in_shares(groups: Sequence[Members], whole: Sequence[Chunk], room: float) -> list[Chunk]:
    chunks = []
    waiting = sum(map(len, groups))
    rung = 0
    for number, members in enumerate(groups):
        share = room * len(members) / waiting
        if number < len(whole) and len(whole[number].data) <= share:
            chunk = whole[number]
        else:
            chunk, rung = _fit(_load(members), share, rung)
        chunks.append(chunk)
        room -= len(chunk.data)
        waiting -= len(members)
    return chunks


def _fit(loaded: Sequence[Loaded], share: float, rung: int) -> tuple[Chunk, int]:
    """The fullest form that fits, or else the barest. Neighbours are alike, so it starts at the last one's rung."""
    chunk = _chunk(loaded, _LADDER[rung])
    if len(chunk.data) > share:
        while len(chunk.data) > share and rung + 1 < len(_LADDER):
            rung += 1
            chunk = _chunk(loaded, _LADDER[rung])
        return chunk, rung
    while chunk.cut and len((fuller := _chunk(loaded, _LADDER[rung - 1])).data) <= share:
        chunk, rung = fuller, rung - 1
    return chunk, rung


def _load(members: Members) -> list[Loaded]:
    return [load(arm, result) for arm, result in members]


def _chunk(loaded: Sequence[Loaded], detail: Detail) -> Chunk:
    describer = Describer(detail)
    episodes = [describer.describe(each) for each in loaded]
    return Chunk(encode({"episodes": episodes, "texts": describer.texts.table}), describer.texts.cut)
