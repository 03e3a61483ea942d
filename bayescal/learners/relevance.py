"""Learn how much each feature, and each row, should count in a Gaussian process.

Every variance component t of C takes a few of MacKay's fixed-point steps on the evidence,

    t <- t * (a' C_t a / amplitude) / trace(P C_t),    a = P y,  C_t = dC / dt.

For spectra both sides of the ratio are first summed over neighbouring channels, so that regions
are weighted and not single channels. Stopping early keeps the weights from overfitting.
"""

from dataclasses import dataclass

import numpy as np

from bayescal._util.arrays import Array, pooled
from bayescal.learners import kernels as gp

# Steps a little longer than MacKay's go as far with fewer factorisations.
_STRIDE = 1.3
_NOISE_SHARES = np.logspace(-7, 1, 5)
_HEAD_START = 0.1
_OUTLIER_SDS = 3.0
_MEDIAN_CHI_SQUARE = 0.455
# Copies of one row would otherwise drive their own noise to zero.
_LEAST_OWN_SHARE = 0.05


@dataclass
class Relevance:
    weights: Array
    """A factor for each feature."""
    own: float
    shared: float
    excess: Array
    """For each row, the further variance of an outlier, as a multiple of own + shared."""

    def noise(self, blocks: Array) -> gp.BlockNoise:
        return gp.BlockNoise(self.own + (self.own + self.shared) * self.excess, self.shared, blocks)


def first_scans(features: Array, y: Array, blocks: Array) -> Array:
    """For each row, the first row that it merely repeats, which is usually itself.

    Repeats share a block and a y, and are nearer to each other than to any other row. Left in,
    they would look like proof that y has no noise.
    """
    alike = (blocks[:, None] == blocks) & (y[:, None] == y)
    if alike.sum() == len(y):
        return np.arange(len(y))
    distances = gp.squared_distances(features, features)
    nearest_other = distances.min(axis=1, where=~alike, initial=np.inf, keepdims=True)
    first = np.argmax(alike & (distances <= nearest_other) | np.eye(len(y), dtype=bool), axis=1)
    while (first != first[first]).any():
        first = first[first]
    return first


def starting_point(kernel: str, features: Array, y: Array, blocks: Array) -> Relevance:
    """Equal weights, and a little less noise than the evidence then asks for.

    The evidence can have two peaks, so the whole range is scanned. Weighting will explain some
    of what is noise at first, and from too much noise it never finds a faint, precise signal.
    """
    signal = gp.covariance(kernel, features, features)
    spread = max(signal.diagonal().mean() - signal.mean(), gp.least_noise(signal))

    def at(noise: float) -> Relevance:
        return Relevance(np.ones(features.shape[1]), 0.2 * noise, 0.8 * noise, np.zeros(len(y)))

    def evidence(noise: float) -> float:
        return gp.log_evidence(at(noise).noise(blocks).factor(signal), y)

    return at(_HEAD_START * max(spread * _NOISE_SHARES, key=evidence))


def refine(
    kernel: str, features: Array, y: Array, blocks: Array, state: Relevance, reach: int
) -> Relevance:
    """One step. Each feature pools its evidence with those up to 2 * `reach` channels away."""
    weighted = features * state.weights
    signal, slope = (
        (weighted @ weighted.T, None) if kernel == "linear" else gp.matern(weighted, weighted)
    )
    noise = state.noise(blocks)
    precision = gp.precision(noise.factor(signal))
    dual = precision @ y
    dual /= np.sqrt(gp.amplitude_of(dual, y))

    if slope is None:
        found, expected = (dual @ weighted) ** 2, np.vecdot(weighted.T, (precision @ weighted).T)
    else:
        found = _pair_sums(slope * np.outer(dual, dual), weighted)
        expected = _pair_sums(slope * precision, weighted)
    change = _ratio(pooled(found, reach), pooled(expected, reach), least=0.01)

    diagonal = np.maximum(precision.diagonal(), 1e-300)
    own = state.own * _ratio(dual**2 @ noise.own, diagonal @ noise.own)
    within_blocks = precision.sum(where=blocks[:, None] == blocks)
    shared = state.shared * _ratio(np.sum(np.bincount(blocks, dual) ** 2), within_blocks)
    own = max(own, _LEAST_OWN_SHARE * shared)

    usual = np.maximum(1 / diagonal - (noise.own - state.own), state.own)
    excess = _outlying_variance(dual / diagonal, usual) / (own + shared)
    return Relevance(state.weights * change ** (_STRIDE / 2), float(own), float(shared), excess)


def learn(
    kernel: str, features: Array, y: Array, blocks: Array, start: Relevance, reach: int, steps: int
) -> Relevance:
    """Take `steps` steps from `start`, which may have been found on other rows."""
    state = Relevance(start.weights, start.own, start.shared, np.zeros(len(y)))
    if len(y) > 3:
        for _ in range(steps):
            state = refine(kernel, features, y, blocks, state, reach)
    return state


def geometric_mean(states: list[Relevance]) -> Relevance:
    """Average the weights and the noise of states that mark the same outliers."""
    weights = np.exp(np.log([state.weights for state in states]).mean(axis=0))
    own, shared = np.exp(np.log([(state.own, state.shared) for state in states]).mean(axis=0))
    return Relevance(weights, float(own), float(shared), states[0].excess)


def _ratio(found: Array, expected: Array, least: float = 0.1) -> Array:
    """Bounded, and 1 where the data say nothing either way."""
    informative = expected > 1e-12
    return np.where(informative, np.clip(found / np.maximum(expected, 1e-12), least, 10), 1.0)


def _pair_sums(pairs: Array, features: Array) -> Array:
    """For each feature x, -1/2 sum_ij pairs[i, j] (x_i - x_j)^2. Overwrites `pairs`."""
    pairs.flat[:: len(pairs) + 1] -= pairs.sum(axis=1)
    return np.einsum("ij,ij->j", features, pairs @ features)


def _outlying_variance(errors: Array, variances: Array) -> Array:
    """What must be added to each variance to bring its error within the robust limit."""
    squares = errors**2 / variances
    limit = _OUTLIER_SDS**2 * np.median(squares) / _MEDIAN_CHI_SQUARE
    return variances * np.maximum(squares / limit - 1, 0) if limit > 0 else np.zeros(len(errors))
