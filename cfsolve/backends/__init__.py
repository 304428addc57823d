"""The solvers. They share `problem`, `judge` and `answers`, and never import each other."""
