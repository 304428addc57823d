"""These modules hash a model. Records hold the hashes, so any change in what they give needs a new version."""
