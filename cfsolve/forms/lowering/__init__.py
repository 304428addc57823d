"""Lowering rewrites an estimator and its steps over raw features, and checks the result against the real model."""
