"""How figures are written for a lay reader."""

import math
from decimal import Decimal
from typing import Any, NamedTuple

from cfsolve.problem.costs import tolerance

NOTHING = "n/a"


class Format(NamedTuple):
    """How to write one kind of figure."""

    scale: float = 1
    spec: str = ".3g"
    unit: str = ""

    def one(self, value: float) -> str:
        if math.isnan(value):
            return NOTHING
        if math.isinf(value):
            return "no limit"
        if "+" in self.spec and self.scale == 1 and abs(value) < tolerance(0) / 2:
            return "0"  # The proof bounds of equal costs differ by this much.
        text = format(value * self.scale + 0.0, self.spec)
        if "e" in text:  # A lay reader may not know 5e-05.
            text = format(Decimal(text), "+f" if "+" in self.spec else "f")
        # A share of one in ten thousand must not read as nobody, nor its complement as everybody.
        if self.scale == 100 and abs(float(text)) in (0, 100) and abs(value) not in (0, 1):
            text = format(value * 100, self.spec.replace(".1f", ".4f")).rstrip("0").rstrip(".")
        return (text.lstrip("+") if value == 0 else text) + self.unit

    def span(self, low: float, high: float) -> str:
        """Write a range, or one figure if its ends agree to within what `optimal` means."""
        if math.isnan(low) or math.isnan(high):
            return NOTHING
        if math.isinf(low) and math.isinf(high):
            return "unbounded"
        if math.isinf(high):
            return f"at least {self.one(low)}"
        if math.isinf(low):
            return f"at most {self.one(high)}"
        slack = 4 * tolerance(abs(high)) if self.scale == 1 else 0.0
        if high - low <= slack or self.one(low) == self.one(high):
            return self.one(high)
        return f"{self.one(low)} to {self.one(high)}"

    def bounds(self, line: Any, measure: str = "") -> str:
        """Write the range between a table line's columns `low` and `high`, or those of this measure."""
        prefix = f"{measure}_" if measure else ""
        return self.span(line[f"{prefix}low"], line[f"{prefix}high"])

    def interval(self, line: Any, measure: str = "") -> str:
        """Write the sampling interval, or nothing if there is none."""
        text = self.bounds(line, f"{measure}_ci" if measure else "ci")
        return "" if text == NOTHING else text


SHARE = Format(100, ".1f", "%")
POINTS = Format(100, "+.1f")
NUMBER = Format()
CHANGE = Format(spec="+.3g")
RATIO = Format(spec=".2f")
COUNT = Format(spec=",.0f")


def complement(line: Any, whole: float, measure: str = "") -> dict[str, float]:
    """Return the bounds and the interval of `whole` less the measure."""
    prefix = f"{measure}_" if measure else ""
    ends = {"low": "high", "high": "low", "ci_low": "ci_high", "ci_high": "ci_low"}
    return {end: whole - line[prefix + other] for end, other in ends.items()}
