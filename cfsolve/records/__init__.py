"""Results and audits as versioned JSON Lines, with the hashes and checks that let someone else confirm them."""

from cfsolve.records.results import save_results

__all__ = ["save_results"]
