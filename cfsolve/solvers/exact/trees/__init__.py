"""Branch and bound over boxes of cells, for tree ensembles."""
