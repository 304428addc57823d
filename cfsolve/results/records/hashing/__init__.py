"""The parts of the hash of a model. Records hold these hashes, so any change in what they give needs a new version."""
