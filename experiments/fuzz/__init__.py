"""A seeded fuzz of cfsolve against the brute-force oracle, over models, dtypes, targets and kinds of input."""
