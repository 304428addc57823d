"""Proofs from the form of a model: a compiled search, then CP-SAT."""
