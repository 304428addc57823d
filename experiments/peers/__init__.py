"""Other solvers. Each runs in a process of its own, whose Python need not have cfsolve."""
