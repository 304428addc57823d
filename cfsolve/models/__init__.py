"""Calling the user's model, and reading it into the one form that the exact solvers take."""
