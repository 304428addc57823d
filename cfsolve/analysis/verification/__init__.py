"""Rechecks a record against a model."""
