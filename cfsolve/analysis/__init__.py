"""Questions built from many explanations. This code poses problems and imports no backend."""
