"""Synthetic spectra with known truth, shared by the tests."""

import numpy as np

BAND = np.exp(-0.5 * ((np.arange(20) - 9.5) / 3) ** 2)
STANDARDS = np.repeat([0.0, 5, 10, 15, 20], 3)


def band(signal, noise=0.01, seed=0):
    """One band of 20 channels, whose height is `signal`."""
    signal = np.atleast_1d(np.asarray(signal, dtype=float))
    return signal[:, None] * BAND + np.random.default_rng(seed).normal(0, noise, (len(signal), 20))


def uniform(n, seed=0):
    return np.random.default_rng(seed + 1000).uniform(0, 10, n)


def folded(y):
    return (np.asarray(y, dtype=float) - 5) ** 2


def saturating(y):
    return 20 * (1 - np.exp(-np.asarray(y, dtype=float) / 15))


def covered(interval, y):
    return np.mean((interval[..., 0] <= y) & (y <= interval[..., 1]))
