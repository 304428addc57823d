"""Searches and proofs for models that can only be called."""
