"""These modules describe every row that a schema allows, and search pairs of such rows without proof."""
