"""The second prover, which writes one row's problem for the CP-SAT solver of OR-Tools."""
