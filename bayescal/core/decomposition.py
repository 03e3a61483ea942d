"""One eigendecomposition of the spectra, from which every floor and every fold follows.

With centred spectra X (n, d), basis functions B (n, k) of y, and a floor f, the model needs
only three things (see docs/model.md):

    predicted = B'X (X'X + f)^-1 x       leverage = x' (X'X + f)^-1 x
    scatter   = B'B - B'X (X'X + f)^-1 X'B

Rows with unequal noise enter X and B times the roots of their weights, whose mean is one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayescal._util.arrays import Array

# Eigenvalues below this share of the largest are rounding error.
_RANK_TOLERANCE = 1e-14


@dataclass
class HeldOut:
    """What a fit without some rows says about them, for each of c candidate floors."""

    predicted: Array
    """(c, rows, k)"""
    leverage: Callable[[int], Array]
    """Of the rows at one of the floors, counting the 1 / n that the mean contributes."""
    scatter: Array
    """(c, k, k), of the remaining rows."""

    def off_r(self, floor: int, moments: Array, k: int) -> Array:
        """Each row's squared distance from the directions in which r's first k functions move.

        `moments` is [B, 1]'[B, 1] over the remaining rows.
        """
        n, mean = moments[-1, -1], moments[-1, :k] / moments[-1, -1]
        explained = moments[:k, :k] - n * np.outer(mean, mean) - self.scatter[floor, :k, :k]
        along = (self.predicted[floor, :, :k] - mean) @ inverse_root(explained)
        return self.leverage(floor) - 1 / n - np.vecdot(along, along)


@dataclass
class Decomposition:
    """The eigenpairs of X'X, and B in their coordinates."""

    n: float
    """The sum of the weights."""
    mean: Array
    eigenvalues: Array
    """(r,), falling and positive."""
    loadings: Array
    """(r, k): V'X'B."""
    basis_mean: Array
    basis_scatter: Array
    vectors: Array | None = None
    """V (d, r), for tall data."""
    centred: Array | None = None
    """X, where the rows are at hand."""
    left: Array | None = None
    """U (n, r), where the rows are at hand."""
    roots: Array | None = None
    """The roots of the rows' weights, where the rows are at hand."""

    @classmethod
    def of_rows(cls, spectra: Array, basis: Array, weights: Array | None = None) -> "Decomposition":
        """Decompose X'X or XX', whichever is smaller."""
        n, d = spectra.shape
        weights = np.ones(n) if weights is None else weights
        total, roots = weights.sum(), np.sqrt(weights)
        mean, basis_mean = weights @ spectra / total, weights @ basis / total
        centred, basis = spectra - mean, (basis - basis_mean) * roots[:, None]
        if weights.min() < weights.max():
            centred *= roots[:, None]
        vectors = None
        if n > d:
            eigenvalues, vectors = eigenpairs(centred.T @ centred)
            left = centred @ (vectors / np.sqrt(eigenvalues))
        else:
            gram = centred @ centred.T
            # Lifting the constant vector to the top keeps it out of the small eigenvectors.
            gram += np.outer(roots, roots * (2 * np.trace(gram) / total))
            eigenvalues, left = eigenpairs(gram)
            eigenvalues, left = eigenvalues[1:], left[:, 1:]
        loadings = np.sqrt(eigenvalues)[:, None] * (left.T @ basis)
        return cls(
            total,
            mean,
            eigenvalues,
            loadings,
            basis_mean,
            basis.T @ basis,
            vectors,
            centred,
            left,
            roots,
        )

    @classmethod
    def of_moments(cls, moments: Array, origin: Array) -> "Decomposition":
        """From M'M, where M has the columns [spectra - origin, basis, 1]."""
        d, n = len(origin), moments[-1, -1]
        means = moments[-1, :-1] / n
        scatter = moments[:-1, :-1] - n * np.outer(means, means)
        eigenvalues, vectors = eigenpairs(scatter[:d, :d])
        loadings = vectors.T @ scatter[:d, d:]
        return cls(
            n, origin + means[:d], eigenvalues, loadings, means[d:], scatter[d:, d:], vectors
        )

    def leading(self, count: int) -> Array:
        """The first `count` columns of V."""
        if self.vectors is not None:
            return self.vectors[:, :count]
        assert self.centred is not None and self.left is not None
        return self.centred.T @ (self.left[:, :count] / np.sqrt(self.eigenvalues[:count]))

    def directions(self, mix: Array) -> Array:
        """V @ mix, without forming V for wide data."""
        if self.vectors is not None:
            return self.vectors @ mix
        assert self.centred is not None and self.left is not None
        return self.centred.T @ (self.left @ (mix / np.sqrt(self.eigenvalues)[:, None]))

    def floors(self, n_components: Array) -> Array:
        """The first eigenvalue past p directions of noise and one of signal, for each p."""
        if len(self.eigenvalues) == 0:
            return np.ones(len(n_components))
        # With rows to spare the covariance is well determined, and needs next to no floor.
        last = self.eigenvalues[-1] * (1e-6 if len(self.eigenvalues) < 0.5 * self.n else 1e-2)
        ladder = np.maximum(np.append(self.eigenvalues, last), 1e-12 * self.eigenvalues[0])
        return ladder[np.minimum(n_components + 1, len(ladder) - 1)]

    def regression(self, floors: Array) -> tuple[Array, Array]:
        """For each floor, the coefficients of B on the eigenvectors, and the scatter left."""
        coefficients = self.loadings / (self.eigenvalues + floors[:, None])[:, :, None]
        return coefficients, self.basis_scatter - self.loadings.T @ coefficients

    def on_new_rows(self, spectra: Array, floors: Array) -> HeldOut:
        """For spectra that this decomposition has not seen."""
        centred = spectra - self.mean
        scores = centred @ self.leading(len(self.eigenvalues))
        coefficients, scatter = self.regression(floors)
        beyond = np.maximum(np.vecdot(centred, centred) - np.vecdot(scores, scores), 0)
        within = (1 / (self.eigenvalues + floors[:, None])) @ (scores**2).T
        leverage = 1 / self.n + within + beyond / floors[:, None]
        return HeldOut(self.basis_mean + scores @ coefficients, leverage.__getitem__, scatter)

    def without_each_row(self, basis: Array, floors: Array) -> Array:
        """The leave-one-out errors of unweighted rows, shape (floors, rows, k)."""
        assert self.left is not None
        shrinkage = self.eigenvalues / (self.eigenvalues + floors[:, None])
        fitted = (self.left * np.sqrt(self.eigenvalues)) @ self.regression(floors)[0]
        leverage = 1 / self.n + shrinkage @ (self.left**2).T
        return (basis - self.basis_mean - fitted) / (1 - leverage)[..., None]

    def without_rows(self, basis: Array, folds: list[Array], floors: Array) -> list[HeldOut]:
        """What refitting without each fold would give, exactly, by the Woodbury identity."""
        assert self.left is not None and self.roots is not None
        coefficients, scatter = self.regression(floors)
        centred = (basis - self.basis_mean) * self.roots[:, None]
        shrinkage = self.eigenvalues / (self.eigenvalues + floors[:, None])
        residuals = centred - self.left @ (np.sqrt(self.eigenvalues)[:, None] * coefficients)

        def leverage(rows: Array, floor: int) -> Array:
            assert self.roots is not None
            inverse = np.linalg.inv(self._unexplained(rows, shrinkage[floor, None])[0])
            return (inverse.diagonal() - 1) / self.roots[rows] ** 2

        results = []
        for rows in folds:
            inside = residuals[:, rows]
            errors = np.linalg.solve(self._unexplained(rows, shrinkage), inside)
            predicted = basis[rows] - errors / self.roots[rows, None]
            results.append(
                HeldOut(predicted, partial(leverage, rows), scatter - inside.mT @ errors)
            )
        return results

    def _unexplained(self, rows: Array, shrinkage: Array) -> Array:
        """I - the hat matrix among these rows, for each row of `shrinkage`."""
        assert self.left is not None and self.roots is not None
        left, roots, m = self.left[rows], self.roots[rows], len(rows)
        shrunk = (left * shrinkage[:, None]).reshape(len(shrinkage) * m, -1)
        return np.eye(m) - roots[:, None] * (roots / self.n) - (shrunk @ left.T).reshape(-1, m, m)

    def lifted(self, columns: Array) -> "Decomposition":
        """Of spectra that were given by their coordinates along these orthonormal columns."""
        vectors = columns @ self.leading(len(self.eigenvalues))
        return replace(self, mean=columns @ self.mean, vectors=vectors, centred=None)


def eigenpairs(scatter: Array) -> tuple[Array, Array]:
    """The largest first, and none that is rounding error."""
    eigenvalues, vectors = np.linalg.eigh(scatter)
    rank = np.count_nonzero(eigenvalues > _RANK_TOLERANCE * abs(eigenvalues[-1]))
    return eigenvalues[::-1][:rank].copy(), vectors[:, ::-1][:, :rank].copy()


def inverse_root(scatters: Array) -> Array:
    """R such that R R' is the pseudo-inverse of each small matrix."""
    sizes, axes = np.linalg.eigh(scatters)
    real = sizes > 1e-9 * np.abs(sizes[..., -1:])
    return axes / np.sqrt(np.where(real, sizes, np.inf))[..., None, :]
