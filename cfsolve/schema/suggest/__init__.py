"""Chooses restrictions from the data, each with its evidence."""
