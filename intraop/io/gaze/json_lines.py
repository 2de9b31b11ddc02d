"""Tobii's files of one JSON object a line, decoded in blocks so that memory stays bounded."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from isal import isal_zlib

from intraop.datamodel.errors import InputError
from intraop.io.gaze.samples import check_count
from intraop.io.limits import MAX_LINE_BYTES, MAX_UNPACKED_BYTES, check_size, unpacked_limit

T = TypeVar("T")
_BLOCK_BYTES = 1 << 18
_GZIP = b"\x1f\x8b"
_BAD_LINES_ALLOWED = 1000
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def decoded_blocks(
    path: Path, line_type: type[T], what: str, notes: list[str]
) -> Iterator[list[T]]:
    """Every whole line, a block at a time. Broken lines are left out, and counted in `notes`."""
    decoder = msgspec.json.Decoder(line_type)
    good = bad = 0
    for text in _whole_lines(path, what, notes):
        try:
            lines = decoder.decode_lines(text)
        except _UNREADABLE:
            lines, pieces = [], [piece for piece in text.splitlines() if piece.strip()]
            for piece in pieces:
                with suppress(*_UNREADABLE):
                    lines.append(
                        msgspec.convert(
                            _without_nulls(msgspec.json.decode(piece.strip(b"\0\xef\xbb\xbf"))),
                            line_type,
                        )
                    )
            bad += len(pieces) - len(lines)
        good += len(lines)
        if bad > max(good, _BAD_LINES_ALLOWED):
            raise InputError(f"most lines of the {what} file are not Tobii's. Copy it again.", path)
        if lines:
            yield lines
    if bad:
        notes.append(f"{bad} broken line{'s' * (bad > 1)} of the {what} file could not be read.")


def number_blocks(
    path: Path, blank: msgspec.Struct, what: str, notes: list[str]
) -> Iterator[np.ndarray]:
    """Lines like `blank`, whose fields are all floats and NaN: a row per float, a column per line.

    In MessagePack such lines all have one layout, so NumPy can lift the numbers out of them.
    That is several times faster than visiting each line in Python.
    """
    layout = msgspec.msgpack.encode(blank)
    ends = [
        match.end() for match in re.finditer(re.escape(msgspec.msgpack.encode(math.nan)), layout)
    ]
    count = 0
    for lines in decoded_blocks(path, type(blank), what, notes):
        packed = msgspec.msgpack.encode(lines)
        first = len(packed) - len(lines) * len(layout)
        columns = (
            np.ndarray(len(lines), ">f8", packed, first + end - 8, len(layout)) for end in ends
        )
        count += len(lines)
        check_count(count)
        yield np.array(list(columns), dtype=float)


def _without_nulls(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}


def _whole_lines(path: Path, what: str, notes: list[str]) -> Iterator[bytes]:
    rest = b""
    for block in unpacked_blocks(path, what, notes):
        end = block.rfind(b"\n") + 1
        if end:
            yield b"".join([rest, memoryview(block)[:end]])
        rest = block[end:] if end else rest + block
        if len(rest) > MAX_LINE_BYTES:
            if rest.strip(b"\0")[MAX_LINE_BYTES:]:
                raise InputError(f"the {what} file has a line over the limit of 1 MB.", path)
            rest = rest.rstrip(b"\0")  # a card that lost power pads with zeros
    yield rest


def unpacked_blocks(path: Path, what: str, notes: list[str]) -> Iterator[bytes]:
    """A file's content, gzipped or not. Unlike `gzip.open`, this keeps all of a cut-off file."""
    check_size(path, MAX_UNPACKED_BYTES)
    total_bytes = 0
    with path.open("rb") as file:
        packed = file.peek(2).startswith(_GZIP)
        blocks = iter(lambda: file.read(_BLOCK_BYTES // (8 if packed else 1)), b"")
        try:
            for block in _inflated(blocks, what, notes) if packed else blocks:
                total_bytes += len(block)
                if total_bytes > (limit_bytes := unpacked_limit(file.tell())):
                    raise InputError(
                        f"the {what} file unpacks to over the limit of {limit_bytes // 10**6} MB "
                        "for its size. Check that it is the right file.",
                        path,
                    )
                yield block
        except isal_zlib.error:  # type: ignore[misc]
            raise InputError(f"the {what} file is damaged inside. Copy it again.", path) from None


def _inflated(blocks: Iterator[bytes], what: str, notes: list[str]) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(31)
    for packed in blocks:
        while True:
            if inflater.eof:
                if not (packed := packed.lstrip(b"\0")):
                    break
                inflater = isal_zlib.decompressobj(31)
            block = inflater.decompress(packed, _BLOCK_BYTES)
            yield block
            packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if not packed and len(block) < _BLOCK_BYTES:
                break
    if not inflater.eof:
        notes.append(f"The {what} file is cut off. All that it holds was read.")
