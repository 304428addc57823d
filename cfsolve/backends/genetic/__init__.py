"""Searches any model that can be called, and proves what it can by enumeration."""

from cfsolve.backends.genetic.backend import GeneticBackend

__all__ = ["GeneticBackend"]
