"""A question in the solvers' terms: rows as points, targets, costs and the moves that a row may make."""
