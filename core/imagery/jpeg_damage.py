"""Noticing damage inside a TIFF's JPEG blocks. Decoders make up the rest of such a block, and its animals are lost."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

START, END, _SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
_BLANK_SECTOR = bytes(512)
# In a scan, 0xFF is followed only by zero or by a restart marker.
_STRAY_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
# Some encoders pad a sound block with a few bytes.
_COMPLAINT = re.compile(r"Corrupt JPEG data: (?!\d\d? extraneous).*|Premature end of JPEG file")
_this_thread = threading.local()


def looks_whole(block: bytes) -> bool:
    """Say whether a stored block shows no sign of having been cut or overwritten. Blank ground may fail too."""
    return (
        block.startswith(START)
        and block.endswith(END)
        and _BLANK_SECTOR not in block
        and not _STRAY_MARKER.search(block, block.find(_SCAN) + len(_SCAN), len(block) - len(END))
    )


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if complaint := _COMPLAINT.search(record.getMessage()):
            _this_thread.complaint = complaint[0]


logging.getLogger("rasterio").addHandler(_Listener(logging.WARNING))


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Raise OSError if GDAL met a corrupt block on this thread. In a TIFF, GDAL only logs a warning."""
    _this_thread.complaint = None
    yield
    if _this_thread.complaint:
        raise OSError(_this_thread.complaint)
