"""Safe ranges say how much leeway a plan has."""
