"""The most that one feature alone can change a model's score, over every possible row."""

from cfsolve.analysis.effect.result import Effect
from cfsolve.analysis.effect.run import effect

__all__ = ["Effect", "effect"]
