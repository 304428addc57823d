"""Finds from a form the best value of each feature, when it alone moves."""
