"""What the user gets back, and the ways to show it, save it and load it."""
