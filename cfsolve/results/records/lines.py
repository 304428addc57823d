"""Reads and writes JSON Lines in which each line ends with a checksum of itself and of the checksum before it.

The chain shows damage, edits, and lines that were dropped or moved. It is no signature: anyone can recompute it.
"""

import codecs
import json
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple

_KEY = b',"check":"'
_DIGITS = 32
_SUFFIX = len(_KEY) + _DIGITS + len(b'"}')
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def _checksum(previous: bytes, body: bytes) -> bytes:
    return sha256(previous + body).hexdigest()[:_DIGITS].encode()


class ChecksumChain:
    """Turns objects into lines, after the line whose checksum is `last`."""

    def __init__(self, last: bytes = b"") -> None:
        self.last = last

    def lines(self, contents: Iterable[dict[str, Any]]) -> Iterator[bytes]:
        for content in contents:
            body = _encode(content).encode()[:-1]
            self.last = _checksum(self.last, body)
            yield body + _KEY + self.last + b'"}\n'


class FileLine(NamedTuple):
    """One line of a file, as it was read."""

    number: int
    content: Any  # It is None if the line is no JSON.
    intact: bool
    check: bytes
    stop: int  # This is the offset just after the line.
    torn: bool  # The file ends in the middle of the line.


def read_lines(file: BinaryIO) -> Iterator[FileLine]:
    previous, stop = b"", 0
    for number, raw in enumerate(file, 1):
        stop += len(raw)
        text = raw.removeprefix(codecs.BOM_UTF8).rstrip()
        if not text:
            continue
        try:
            content = json.loads(text.decode())  # From bytes, it would take the first line of UTF-16 and no other.
        except (ValueError, RecursionError):
            content = None
        check = text[-_DIGITS - 2 : -2]
        intact = check == _checksum(previous, text[:-_SUFFIX])
        yield FileLine(number, content, intact, check, stop, torn=content is None and not raw.endswith(b"\n"))
        previous = check
