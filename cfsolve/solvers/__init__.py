"""The backends, which answer a batch of problems. They never import each other."""
