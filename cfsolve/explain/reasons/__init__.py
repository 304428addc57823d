"""Reasons say which features count most against a row."""
