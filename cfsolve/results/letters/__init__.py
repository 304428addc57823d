"""Words a result for the person whose row it is."""
