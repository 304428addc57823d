"""A diagnosis says why a row has no plan."""
