"""Spells a record's names, labels and cells in strict JSON. Files in use depend on all of it."""

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError

# NaN is `null`. An encoder can tell the other missing values from it, so they keep their names.
_MISSING = {"None": None, "NA": pd.NA, "NaT": pd.NaT}
_AS_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "uuid": (UUID, UUID),
}
_DECODERS: dict[str, Callable[[Any], Any]] = {tag: parse for tag, (_, parse) in _AS_TEXT.items()} | {
    "missing": _MISSING.__getitem__,
    "bytes": bytes.fromhex,
    "timedelta": pd.Timedelta,
    "timestamp": lambda parts: pd.Timestamp(parts[0]).tz_convert(parts[1]) if parts[1] else pd.Timestamp(parts[0]),
    "period": lambda parts: pd.Period(*parts),
    "interval": lambda parts: pd.Interval(*decode(parts)),
}


def encode(value: Any) -> Any:
    kind = type(value)
    if kind is str or kind is int or kind is bool or (kind is float and math.isfinite(value)):
        return value
    if isinstance(value, tuple | list):
        return [encode(part) for part in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    for name, missing in _MISSING.items():
        if value is missing:
            return {"missing": name}
    return _encode_rare(value)


def _encode_rare(value: Any) -> Any:
    if isinstance(value, datetime.datetime | np.datetime64):
        moment = pd.Timestamp(value)
        zone = getattr(moment.tz, "key", None) or getattr(moment.tz, "zone", None)  # pandas 2 takes zones from pytz.
        return {"timestamp": [moment.isoformat(), zone]}
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return {"timedelta": pd.Timedelta(value).isoformat()}
    if isinstance(value, np.generic):
        return encode(value.item())
    if isinstance(value, str | int):  # It is a member of an enumeration.
        return value
    if isinstance(value, pd.Interval):
        return {"interval": encode((value.left, value.right, value.closed))}
    if isinstance(value, pd.Period):
        return {"period": [str(value), value.freqstr]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    raise CfsolveError(
        f"A record cannot hold {value!r:.80}, a {type(value).__name__}. "
        "Use text, numbers or dates in the rows, their index and their groups."
    )


def decode(value: Any) -> Any:
    if value is None:
        return np.nan
    if type(value) is list:
        return tuple(map(decode, value))
    if type(value) is dict:
        ((tag, content),) = value.items()
        return _DECODERS[tag](content)
    return value
