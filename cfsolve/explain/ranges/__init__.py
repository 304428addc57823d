"""Safe ranges: the leeway around a plan's new values."""
