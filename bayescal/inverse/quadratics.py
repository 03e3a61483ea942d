"""Q(y) of the held-out rows, for many candidates and every fold at once.

    Q = leverage + (b - f)' R^-1 (b - f) - (b - mean)' A^-1 (b - mean) = b'Gb - 2 g'b + c

f is the basis as predicted from the spectrum, R its scatter and A the basis's own scatter. Both
have the bandwidth's penalty added, and come from the rows outside the fold.
"""

from dataclasses import dataclass

import numpy as np

from bayescal._util.arrays import Array
from bayescal.core.decomposition import HeldOut


@dataclass
class Quadratics:
    """G and g of c candidates."""

    grams: Array
    """(folds, c, k, k)"""
    pulls: list[Array]
    """For each fold, (c, rows, k)."""

    def projected(self, projectors: Array) -> "Quadratics":
        """One candidate, cut down to the directions of each of `projectors`, (folds, c, k, k)."""
        pulls = [pull @ each for pull, each in zip(self.pulls, projectors, strict=True)]
        return Quadratics(projectors @ self.grams @ projectors, pulls)

    def beside(self, other: "Quadratics") -> "Quadratics":
        pulls = [np.concatenate(pair) for pair in zip(self.pulls, other.pulls, strict=True)]
        return Quadratics(np.concatenate([self.grams, other.grams], axis=1), pulls)


@dataclass
class Grid:
    """The candidates of each bandwidth h and each view's floor c. Unused functions have zeros."""

    predicted: list[Array]
    """f: for each fold, (c, rows, k)."""
    precisions: Array
    """R^-1: (folds, h, c, k, k)"""
    totals: Array
    """A^-1: (folds, h, k, k)"""
    offsets: Array
    """A^-1 mean: (folds, h, k)"""

    @classmethod
    def of(cls, views: list[list[HeldOut]], moments: Array, penalties: list[Array]) -> "Grid":
        """`views[view][fold]` is held out, and `moments[fold]` is [B, 1]'[B, 1] without it."""
        folds, k = list(zip(*views, strict=True)), max(map(len, penalties))
        scatters = np.array([np.concatenate([view.scatter for view in fold]) for fold in folds])
        sums, n = moments[:, -1, :k], moments[:, -1, -1:]
        own = moments[:, :k, :k] - sums[:, :, None] * (sums / n)[:, None]
        both = np.concatenate([own[:, None], scatters[..., :k, :k]], axis=1)
        inverses = np.zeros((len(folds), len(penalties), *both.shape[1:]))
        for index, penalty in enumerate(penalties):
            used = (..., slice(len(penalty)), slice(len(penalty)))
            inverses[:, index][used] = np.linalg.inv(both[used] + np.diag(penalty))
        totals = inverses[:, :, 0]
        return cls(
            [np.concatenate([view.predicted[..., :k] for view in fold]) for fold in folds],
            inverses[:, :, 1:],
            totals,
            np.matvec(totals, (sums / n)[:, None]),
        )

    def each(self, counts: Array) -> Quadratics:
        """All h x c candidates, for the first `counts` rows of the folds."""
        k = self.totals.shape[-1]
        pulls = [
            (predicted[:, :count] @ precisions - offsets[:, None, None]).reshape(-1, count, k)
            for predicted, precisions, offsets, count in zip(
                self.predicted, self.precisions, self.offsets, counts, strict=True
            )
        ]
        grams = self.precisions - self.totals[:, :, None]
        return Quadratics(grams.reshape(len(pulls), -1, k, k), pulls)

    def summed(self, shares: Array, k: int) -> Quadratics:
        """One candidate on k functions: the sum of all, times their shares (folds, h, c)."""
        used = np.flatnonzero(shares.any(axis=(0, 1)))
        precisions = np.einsum(
            "fhc,fhcij->fcij", shares[..., used], self.precisions[:, :, used, :k, :k]
        )
        by_bandwidth = shares.sum(axis=2)
        totals = np.einsum("fh,fhij->fij", by_bandwidth, self.totals[..., :k, :k])
        offsets = np.vecmat(by_bandwidth, self.offsets[..., :k])
        pulls = [
            (predicted[used, :, :k] @ precision).sum(axis=0, keepdims=True) - offset
            for predicted, precision, offset in zip(
                self.predicted, precisions, offsets, strict=True
            )
        ]
        return Quadratics((precisions.sum(axis=1) - totals)[:, None], pulls)
