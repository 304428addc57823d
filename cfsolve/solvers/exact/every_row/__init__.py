"""These proofs are about every row that the schema can describe, and not about one given row."""
