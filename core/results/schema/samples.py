"""Knowing a mosaic's file by pieces of its pixels, which overviews and statistics leave as they are.

Neither name nor size tells two years apart: stitching programs give every mosaic the same name.
"""

from __future__ import annotations

import hashlib
import html
import os
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

from .records import Provenance

_PIECES, _PIECE_BYTES, _VRT_SOURCES = 32, 4096, 16
# Evenly spaced pieces could all fall in the collar at the start of a row. Steps of the golden ratio do not.
_STEP = 0.6180339887
# A TIFF's tags: those of its size, compression and place, and the offsets and lengths of its strips or its tiles.
_COMPRESSION = 259
_GRID_TAGS = (256, 257, _COMPRESSION, 33550, 33922, 34264)
_BLOCK_TAGS = ((273, 279), (324, 325))
_TIFF_TYPES = {3: "H", 4: "I", 12: "d", 16: "Q"}


def sample_of(path: Path) -> str:
    """Return a short hash of pieces of a mosaic's pixels; empty if it cannot be read."""
    try:
        pieces = _vrt_pieces(path) if path.suffix.lower() == ".vrt" else _file_pieces(path)
        return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]
    except OSError:
        return ""


def is_counted_imagery(record: Provenance, path: Path) -> bool:
    """Say whether a file holds the imagery that was counted. A count by 0.1.0 has only its path to go by."""
    return sample_of(path) == record.input_sample if record.input_sample else path == Path(record.input)


def _vrt_pieces(path: Path) -> Iterator[bytes]:
    """GDAL rewrites a VRT to save its statistics, so it is known by the files that it names."""
    # The scan of QGIS's plugin repository refuses the standard library's XML parsers.
    text = path.read_text(encoding="utf-8", errors="replace")
    yield " ".join(re.findall(r'raster[XY]Size="(\d+)"', text)[:2]).encode()
    names = map(html.unescape, re.findall(r"<Source(?:Filename|Dataset)\b[^>]*>([^<]+)<", text))
    sources = list(dict.fromkeys(path.parent / name for name in names))
    for source in sources[:: len(sources) // _VRT_SOURCES + 1]:
        if source.suffix.lower() != ".vrt":
            # GDAL also reads sources that are not files.
            with suppress(OSError):
                yield from _file_pieces(source)


def _file_pieces(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as stream:
        size, tags = stream.seek(0, os.SEEK_END), {}
        with suppress(struct.error, ValueError):
            tags = _tiff_tags(stream, size)
        blocks = [(tags[at], tags[length]) for at, length in _BLOCK_TAGS if at in tags and length in tags]
        offsets, lengths = next((one for one in blocks if len(one[0]) == len(one[1]) > 0), ((0,), (size,)))
        is_one_run = all(at + length == after for at, length, after in zip(offsets, lengths, offsets[1:]))
        if tags.get(_COMPRESSION) == (1,) and is_one_run:
            # GDAL cuts a long uncompressed strip into short ones when it next writes the tags.
            offsets, lengths = offsets[:1], (sum(lengths),)
        yield repr([lengths, *map(tags.get, _GRID_TAGS)]).encode()
        ends = list(accumulate(lengths))
        for piece in range(_PIECES if ends[-1] else 0):
            position = int(piece * _STEP % 1 * ends[-1])
            block = bisect_right(ends, position)
            left = ends[block] - position
            stream.seek(min(offsets[block] + lengths[block] - left, size))
            yield stream.read(min(left, _PIECE_BYTES))


def _tiff_tags(stream: BinaryIO, size: int) -> dict[int, Sequence[int]]:
    """Return the wanted tags of a TIFF's first image; none for another format. QGIS's Python has no reader for it."""
    stream.seek(0)
    start = stream.read(4)
    if start not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return {}
    order = "<" if start.startswith(b"II") else ">"
    number, word, word_bytes = ("Q", "Q", 8) if b"+" in start else ("H", "I", 4)

    def read(at: int, kind: str, count: int = 1) -> tuple[int, ...]:
        if at + (length := count * struct.calcsize(order + kind)) > size:
            raise ValueError("The file is cut short.")
        stream.seek(at)
        return struct.unpack(f"{order}{count}{kind}", stream.read(length))

    (directory,) = read(word_bytes, word)
    tags: dict[int, Sequence[int]] = {}
    for index in range(read(directory, number)[0]):
        entry = directory + struct.calcsize(order + number) + index * (4 + 2 * word_bytes)
        tag, kind = read(entry, "H", 2)
        if kind in _TIFF_TYPES and any(tag in wanted for wanted in (_GRID_TAGS, *_BLOCK_TAGS)):
            count, elsewhere = read(entry + 4, word, 2)
            is_inline = count * struct.calcsize(order + _TIFF_TYPES[kind]) <= word_bytes
            tags[tag] = read(entry + 4 + word_bytes if is_inline else elsewhere, _TIFF_TYPES[kind], count)
    return tags
