"""Branch and bound for linear models."""
