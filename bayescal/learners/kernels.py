"""Gaussian process regression with an unknown constant mean, on features that carry the scale.

    y ~ Normal(mean, amplitude * C),    C = kernel(features) + noise

Integrating out the mean leaves the precision P = C^-1 - C^-1 11' C^-1 / (1' C^-1 1). The dual
coefficients are P y, and the errors of a block b that is left out are P[b, b]^-1 (P y)[b]
(Rasmussen and Williams 2006, section 5.4.2).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotri, dtrtri, dtrtrs

from bayescal._util.arrays import Array
from bayescal._util.chunks import row_slices
from bayescal._util.stored import stored
from bayescal.inputs.folds import blocks_by_size

KERNELS = ("linear", "matern")
_JITTER = 1e-10


def squared_distances(rows: Array, others: Array) -> Array:
    """The squared Euclidean distance of each of `rows` from each of `others`."""
    squares = (-2 * rows) @ others.T
    squares += np.vecdot(rows, rows)[:, None]
    squares += np.vecdot(others, others)
    return np.maximum(squares, 0, out=squares)


def matern(rows: Array, others: Array) -> tuple[Array, Array]:
    """The Matern 5/2 kernel (1 + r + r^2/3) exp(-r), and -6 times its slope in r^2."""
    squares = squared_distances(rows, others)
    r = np.sqrt(squares)
    decay = np.negative(r)
    np.exp(decay, out=decay)
    r += 1
    r *= decay
    squares *= decay
    squares *= 1 / 3
    squares += r
    return squares, r


def covariance(kernel: str, rows: Array, others: Array) -> Array:
    return rows @ others.T if kernel == "linear" else matern(rows, others)[0]


def least_noise(signal: Array) -> float:
    """The noise that keeps this kernel matrix positive definite in floating point."""
    return _JITTER * (float(signal.diagonal().mean()) or 1.0)


@stored("block_noise")
@dataclass
class BlockNoise:
    """Each row's own variance, and a variance that the rows of one block share."""

    own: Array
    shared: float
    blocks: Array

    def of(self, rows: Array) -> "BlockNoise":
        return BlockNoise(self.own[rows], self.shared, self.blocks[rows])

    def factor(self, signal: Array) -> Array:
        """The lower Cholesky factor of C."""
        total = signal + self.shared * (self.blocks[:, None] == self.blocks)
        total.flat[:: len(total) + 1] += self.own + least_noise(signal)
        return cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)


def precision(factor: Array) -> Array:
    """P, from the Cholesky factor of C."""
    lower = dpotri(factor, lower=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    totals = inverse.sum(axis=0)
    inverse -= np.outer(totals, totals / totals.sum())
    return inverse


def amplitude_of(dual: Array, y: Array) -> float:
    """The most likely amplitude, kept positive for a constant y."""
    return max(float(dual @ y) / max(len(y) - 1, 1), 1e-30)


def solve(factor: Array, y: Array) -> tuple[Array, float]:
    """The dual coefficients and the mean."""
    ones, values = cho_solve((factor, True), np.column_stack([np.ones(len(y)), y])).T
    mean = values.sum() / ones.sum()
    return values - mean * ones, float(mean)


def log_evidence(factor: Array, y: Array) -> float:
    """The log marginal likelihood at the best amplitude, up to a constant."""
    ones, values = dtrtrs(factor, np.column_stack([np.ones(len(y)), y]), lower=True)[0].T
    residuals = values - ones * (ones @ values) / (ones @ ones)
    misfit = (len(y) - 1) * np.log(amplitude_of(residuals, residuals))
    return float(-(misfit + np.log(ones @ ones)) / 2 - np.log(factor.diagonal()).sum())


def leave_blocks_out(factor: Array, y: Array, blocks: Array) -> tuple[Array, Array]:
    """Each row's mean, and its variance over the amplitude, given the other blocks."""
    weights = precision(factor)
    dual = weights @ y
    means, variances = np.empty((2, len(y)))
    for rows in blocks_by_size(blocks):
        spread = np.linalg.inv(weights[rows[:, :, None], rows[:, None, :]])
        means[rows] = y[rows] - np.matvec(spread, dual[rows])
        variances[rows] = np.diagonal(spread, axis1=1, axis2=2)
    return means, variances


def inverse_factor(factor: Array) -> Array:
    """The inverse of the Cholesky factor. Multiplying by it is quicker than solving."""
    return np.asfortranarray(dtrtri(factor, lower=True)[0])


def latent_variance(kernel: str, inverse: Array, cross: Array, rows: Array) -> Array:
    """The variance of the function at new `rows`, over the amplitude.

    `cross` is their covariance with the training rows, and is overwritten.
    """
    ones = inverse.sum(axis=1)
    explained = dtrmm(1.0, inverse, cross.T, lower=True, overwrite_b=True).T
    prior = np.vecdot(rows, rows) if kernel == "linear" else 1.0
    of_mean = (1 - explained @ ones) ** 2 / (ones @ ones)
    return np.maximum(prior - np.vecdot(explained, explained), 0) + of_mean


def solve_low_rank(
    kernel: str, features: Array, y: Array, landmarks: Array, noise: float
) -> tuple[Array, float]:
    """Dual coefficients on `landmarks` alone that fit every row, and the mean (Nystrom)."""
    signal = covariance(kernel, landmarks, landmarks)
    size = len(landmarks)
    factor = BlockNoise(np.zeros(size), 0.0, np.arange(size)).factor(signal)
    moments = np.zeros((size + 2, size + 2))
    for rows in row_slices(len(y), size):
        cross = covariance(kernel, features[rows], landmarks)
        whitened = solve_triangular(factor, cross.T, lower=True, check_finite=False).T
        design = np.column_stack([whitened, np.ones(len(whitened)), y[rows]])
        moments += design.T @ design
    moments[np.diag_indices(size)] += noise + least_noise(signal)
    solution = np.linalg.solve(moments[:-1, :-1], moments[:-1, -1])
    return solve_triangular(factor, solution[:-1], lower=True, trans="T"), float(solution[-1])
