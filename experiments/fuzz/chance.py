"""The fuzz's source of random choices."""

import numpy as np


class Chance:
    def __init__(self, seed):
        self.numpy = np.random.default_rng(seed)

    def pick(self, *options):
        """One of the options as it is; NumPy's own `choice` would turn them into an array."""
        return options[self.numpy.integers(len(options))]

    def happens(self, probability):
        return self.numpy.random() < probability

    def whole(self, low, high):
        return int(self.numpy.integers(low, high + 1))
