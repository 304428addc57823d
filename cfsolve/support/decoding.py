"""Turns the bytes of a user's file into text."""

import io
import json
from typing import Any, TextIO


def decoded(file: Any, encoding: str = "utf-8", newline: str | None = None) -> TextIO:
    """Wrap a buffered binary file. `encoding` is for a file that does not itself show which form of Unicode it has."""
    shown = json.detect_encoding(file.peek(4))
    return io.TextIOWrapper(file, encoding if shown == "utf-8" else shown, newline=newline)
