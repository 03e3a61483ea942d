"""Smooth random curves, and a response drawn from each learner's own model."""

import numpy as np

GRID = np.linspace(0, 1, 48)
SHAPES = np.cos(np.pi * np.arange(12)[:, None] * GRID)
SMOOTH = np.sin(2 * np.pi * GRID)
TENT = np.maximum(0.25 - np.abs(GRID - 0.5), 0)
SPIKES = 1.0 * np.isin(np.arange(48), [10, 33])
STEP = 1.0 * ((GRID > 0.3) & (GRID < 0.45))


def curves(n, seed=0, roughness=0.05):
    generator = np.random.default_rng(seed)
    scores = generator.standard_normal((n, 12)) / np.arange(1, 13)
    return scores @ SHAPES + roughness * generator.standard_normal((n, 48))


def score(X, component):
    """The curves' standardised coordinate along one of the shapes."""
    return X @ SHAPES[component] / (SHAPES[component] @ SHAPES[component]) * (component + 1)


def noisy(signal, share=0.05, seed=1):
    return signal + share * signal.std() * np.random.default_rng(seed).standard_normal(len(signal))


def relative_error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()
