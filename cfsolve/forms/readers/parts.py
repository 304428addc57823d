"""A model comes apart into steps, estimators and wrappers. A blend has several such parts under one head."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from cfsolve.forms.ir.heads import Head, Layered
from cfsolve.forms.readers.parsed import ParsedEstimator


class ParsedBlend(NamedTuple):
    """A blend gives its input to every part. Its scores are those of the parts, one after another."""

    parts: Sequence["ParsedModel"]
    combine: Callable[[Sequence[Head]], Head]  # This makes the blend's head from those of the parts.


class ParsedModel(NamedTuple):
    """These are the steps in front of an estimator or a blend, that itself, and the wrappers around it."""

    steps: list[Any]
    parsed: ParsedEstimator | ParsedBlend
    wrappers: tuple[Callable[[Head], Head], ...] = ()  # These rewrite the head, innermost first.

    def members(self) -> list[tuple[list[Any], ParsedEstimator]]:
        """List every estimator in the model, each with all the steps on the way to it."""
        if isinstance(self.parsed, ParsedEstimator):
            return [(self.steps, self.parsed)]
        return [(self.steps + steps, parsed) for part in self.parsed.parts for steps, parsed in part.members()]

    @property
    def score_count(self) -> int:
        return sum(len(parsed.base) for _, parsed in self.members())

    def with_error(self, share: float) -> "ParsedModel":
        """Allow every member more rounding, of this share of its scores."""
        if isinstance(self.parsed, ParsedEstimator):
            return self._replace(parsed=self.parsed.with_error(share))
        return self._replace(parsed=self.parsed._replace(parts=[part.with_error(share) for part in self.parsed.parts]))

    def head(self, member_heads: Iterator[Head]) -> Head:
        """Make the whole model's head, taking one of the given heads for each member in turn."""
        if isinstance(self.parsed, ParsedEstimator):
            head = next(member_heads)
        else:
            head = self.parsed.combine([part.head(member_heads) for part in self.parsed.parts])
        for wrap in self.wrappers:
            # A wrapper acts on the last head, where the parity check sees the rounding of the layers before it.
            head = Layered(head.expression, wrap(head.last), head.spare) if isinstance(head, Layered) else wrap(head)
        return head
