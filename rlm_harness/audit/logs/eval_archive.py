"""Opens Inspect AI's `.eval`: a ZIP whose members are JSON, compressed with zstd or deflate."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import zstandard

from rlm_harness.audit.logs.entries import Damaged, Raw

_ZSTD = 93
_LARGEST_MEMBER = 2**30
_FAILURES = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, struct.error, ValueError, RuntimeError, EOFError)


def archive_records(path: Path) -> Iterator[Raw | Damaged]:
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except _FAILURES:
            yield Damaged(str(path), None, "the ZIP archive is damaged or incomplete")
            return
        # A sample that was retried is written again under the same name, and the last one stands.
        for name, member in {member.filename: member for member in archive.infolist()}.items():
            if name.startswith("samples/") and not member.is_dir():
                try:
                    yield Raw(f"{path}/{name}", None, json.loads(_content(archive, file, member)))
                except (*_FAILURES, OSError) as error:
                    yield Damaged(f"{path}/{name}", None, f"cannot be read ({error})")


def _content(archive: zipfile.ZipFile, file: BinaryIO, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_MEMBER:
        raise ValueError("it unpacks to more than 1 GiB")
    if member.compress_type != _ZSTD:
        return archive.read(member)
    # `zipfile` reads zstd only from Python 3.14, so step over the member's local header to its bytes.
    file.seek(member.header_offset + 26)
    file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)
    packed = io.BytesIO(file.read(member.compress_size))
    content = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise ValueError("its checksum is wrong")
    return content
