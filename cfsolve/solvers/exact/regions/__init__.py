"""Proofs about every point of a box."""
