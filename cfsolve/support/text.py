"""Users' names and values as display text."""

import numpy as np
import pandas as pd


def printable(text: object) -> str:
    """The text with control characters spelt out, so that a terminal cannot act on them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def show(value: object) -> str:
    """A feature's value in full precision, without the noise of its type."""
    if isinstance(value, tuple):
        return "(" + ", ".join(map(show, value)) + ")"
    if pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    return printable(value)
