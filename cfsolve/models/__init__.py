"""Calls the user's models. Their word on a row is final."""
