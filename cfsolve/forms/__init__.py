"""This package reads a model into a *form*, the one representation that the exact solvers take."""
