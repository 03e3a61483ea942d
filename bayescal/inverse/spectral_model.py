"""The fitted model of one pretreatment's spectra, and the fast projection that follows from it.

    x = mean + C b(y) + noise,    C = (B'B + penalty)^-1 B'X

The noise's scatter is X'X - C'(B'B + penalty)C, with a floor added to every eigenvalue. One
eigendecomposition of X'X therefore holds the model for every bandwidth and every floor.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.curves import Curve
from bayescal.core.decomposition import Decomposition, inverse_root
from bayescal.inverse.projection import Projection
from bayescal.pretreatments.view import View

# For the misfit alone, eigenvalues below this share of the floor count as zero.
_NEGLIGIBLE_EIGENVALUE = 0.1


@stored("eigenpairs")
@dataclass
class Eigenpairs:
    """Of the residuals' covariance, with divisor n."""

    variances: Array
    axes: Array


class Described(Protocol):
    """A model of the spectra as `view` gives them, at its heaviest candidate."""

    view: View

    def r(self, y: Array) -> Array: ...

    def noise(self) -> Eigenpairs: ...

    def main_axes(self, count: int) -> Array:
        """The directions in which the spectra vary most, as columns."""


@stored("candidate")
@dataclass
class Candidate:
    penalty: Array
    """On each of the leading basis functions; the rest are left out."""
    floor: float
    share: float
    """What its distance Q is multiplied by in the average."""


@stored("spectral_model")
@dataclass
class SpectralModel:
    view: View
    mean: Array
    axes: Array
    """(d, m): the eigenvectors V of X'X."""
    eigenvalues: Array
    basis: Curve
    loadings: Array
    """(m, k): V'X'B."""
    basis_scatter: Array
    n: float
    candidates: list[Candidate]
    """The heaviest comes first."""

    @classmethod
    def of(
        cls, view: View, fitted: Decomposition, basis: Curve, candidates: list[Candidate]
    ) -> "SpectralModel":
        axes = fitted.leading(len(fitted.eigenvalues))
        return cls(
            view,
            fitted.mean,
            axes,
            fitted.eigenvalues,
            basis,
            fitted.loadings,
            fitted.basis_scatter,
            fitted.n,
            candidates,
        )

    def _slopes(self) -> Array:
        """C V, shape (k, m)."""
        penalty = self.candidates[0].penalty
        k = len(penalty)
        return np.linalg.solve(self.basis_scatter[:k, :k] + np.diag(penalty), self.loadings.T[:k])

    def r(self, y: Array) -> Array:
        slopes = self._slopes()
        return self.mean + self.basis(y)[:, : len(slopes)] @ slopes @ self.axes.T

    def noise(self) -> Eigenpairs:
        slopes = self._slopes()
        k = len(slopes)
        cross = self.loadings[:, :k] @ slopes
        explained = cross + cross.T - slopes.T @ self.basis_scatter[:k, :k] @ slopes
        variances, rotation = np.linalg.eigh(np.diag(self.eigenvalues) - explained)
        kept = np.flatnonzero(variances > 1e-14 * self.eigenvalues.max(initial=0))[::-1]
        return Eigenpairs(variances[kept] / self.n, self.axes @ rotation[:, kept])

    def main_axes(self, count: int) -> Array:
        return self.axes[:, :count]

    def projection(self, k: int) -> tuple[Projection, Array]:
        """The map from spectra to this model's share of g, and its share of G, (k, k)."""
        gram, pull = np.zeros((k, k)), np.zeros((len(self.eigenvalues), k))
        for candidate in self.candidates:
            penalty, used = np.diag(candidate.penalty), len(candidate.penalty)
            loadings, total = self.loadings[:, :used], self.basis_scatter[:used, :used] + penalty
            coefficients = loadings / (self.eigenvalues + candidate.floor)[:, None]
            precision = candidate.share * np.linalg.inv(total - loadings.T @ coefficients)
            gram[:used, :used] += precision - candidate.share * np.linalg.inv(total)
            pull[:, :used] += coefficients @ precision
        return Projection(self.view, self.mean, self.axes @ pull), gram

    def with_misfit(
        self, projection: Projection, share: float, floor: float, confined: bool
    ) -> Projection:
        """`projection`, with c the squared distance from the directions in which r moves.

        For the heaviest candidate, that is leverage - f' E^+ f, where f is the regression of b(y)
        on the spectrum and E the scatter of b(y) that it explains. A model that is `confined` to
        its axes takes no notice of the rest of a spectrum.
        """
        loadings = self.loadings[:, : len(self.candidates[0].penalty)]
        coefficients = loadings / (self.eigenvalues + floor)[:, None]
        signal = coefficients @ inverse_root(loadings.T @ coefficients)
        leading = self.eigenvalues[confined | (self.eigenvalues > _NEGLIGIBLE_EIGENVALUE * floor)]
        rest = 0 if confined else 1 / floor
        return replace(
            projection,
            axes=np.column_stack([self.axes @ signal, self.axes[:, : len(leading)]]),
            weights=share * np.append(-np.ones(signal.shape[1]), 1 / (leading + floor) - rest),
            floor_weight=share * rest,
        )
