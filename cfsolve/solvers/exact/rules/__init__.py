"""Rules between features, for searches that know only boxes."""
