"""The published fit of X = r(Y) + noise: equations 3 and 4 of Hernandez et al.

r is the Nadaraya-Watson average, and the likelihood keeps p eigenpairs of the residuals'
covariance. h and p are chosen together, by the cross-validated error of the plug-in estimate.
"""

from dataclasses import dataclass

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.curves import Curve
from bayescal.core.distance import Distance
from bayescal.core.smoother import nadaraya_watson
from bayescal.inputs.folds import splits
from bayescal.inverse.fitted import CrossFit, SpectrumFit, Surface
from bayescal.inverse.projection import Projection, Projections, Pulls
from bayescal.inverse.spectral_model import Eigenpairs
from bayescal.pretreatments.view import View

BANDWIDTHS = (0.025, 0.05, 0.1, 0.2, 0.3, 0.6, 1.2)
N_COMPONENTS = (1, 2, 3, 4, 6, 9, 13, 18, 25, 35, 50, 70)
# The smoother weighs every sample against every other.
MOST_SAMPLES = 10_000


@stored("published_model")
@dataclass
class PublishedModel:
    view: View
    y: Array
    bandwidth: float
    mean: Array
    centred: Array
    eigenpairs: Eigenpairs

    @classmethod
    def of(cls, view: View, spectra: Array, y: Array, bandwidth: float) -> "PublishedModel":
        """`view` is already fitted."""
        treated = view(spectra)
        centred = treated - treated.mean(axis=0)
        residuals = centred - nadaraya_watson(y, y, bandwidth) @ centred
        _, singular, vectors = np.linalg.svd(residuals, full_matrices=False)
        # Smaller ones are rounding error.
        kept = singular > 1e-12 * np.linalg.norm(centred)
        noise = Eigenpairs(singular[kept] ** 2 / len(y), vectors[kept].T)
        return cls(view, y, bandwidth, treated.mean(axis=0), centred, noise)

    def r(self, y: Array) -> Array:
        return self.mean + nadaraya_watson(self.y, y, self.bandwidth) @ self.centred

    def noise(self) -> Eigenpairs:
        return self.eigenpairs

    def main_axes(self, count: int) -> Array:
        return self.eigenpairs.axes[:, :count]

    def whitener(self, p: int) -> Array:
        return self.eigenpairs.axes[:, :p] / np.sqrt(self.eigenpairs.variances[:p])

    def whitened_r(self, at: Array, p: int) -> Array:
        return nadaraya_watson(self.y, at, self.bandwidth) @ (self.centred @ self.whitener(p))

    def plugin(self, spectra: Array, n_components: Array) -> Array:
        """The plug-in estimates for each p, shape (len(n_components), rows)."""
        most = n_components.max()
        x, r = (self.view(spectra) - self.mean) @ self.whitener(most), self.whitened_r(self.y, most)
        estimates = []
        for p in n_components:
            log_f = x[:, :p] @ r[:, :p].T - 0.5 * np.vecdot(r[:, :p], r[:, :p])
            weights = np.exp(log_f - log_f.max(axis=1, keepdims=True))
            estimates.append(weights @ self.y / weights.sum(axis=1))
        return np.array(estimates)

    def projection(self, p: int) -> Projection:
        """The directions past p play no part in the likelihood, but they count as misfit."""
        variances, axes = self.eigenpairs.variances, self.eigenpairs.axes[:, :p]
        floor_weight = 1 / variances[: p + 1][-1] if len(variances) else 0.0
        weights = 1 / variances[:p] - floor_weight
        return Projection(self.view, self.mean, self.whitener(p), axes, weights, floor_weight)


def fit_published(
    spectra: Array, y: Array, folds: Array, view: View, bandwidths: Array, n_components: Array
) -> SpectrumFit:
    if len(n_components) > 1:
        most = min(int(0.8 * len(y)), spectra.shape[1])
        n_components = np.unique(np.minimum(n_components, most))
    parts = [(view.fitted(spectra[kept], y[kept]), kept, held) for kept, held in splits(folds)]
    squared_error = np.zeros((len(bandwidths), len(n_components)))
    for fitted, kept, held in parts:
        for errors, bandwidth in zip(squared_error, bandwidths, strict=True):
            fit = PublishedModel.of(fitted, spectra[kept], y[kept], bandwidth)
            errors += ((fit.plugin(spectra[held], n_components) - y[held]) ** 2).sum(axis=1)
    best = np.unravel_index(squared_error.argmin(), squared_error.shape)
    bandwidth, p = bandwidths[best[0]], n_components[best[1]]

    # The folds' curves share one even spline basis, which is close enough for diagnostics.
    reach = min(3 * bandwidth, 0.25 * np.ptp(y))
    even = np.linspace(y.min() - reach, y.max() + reach, 65)
    grams, statistics = [], []
    for fitted, kept, held in parts:
        fit = PublishedModel.of(fitted, spectra[kept], y[kept], bandwidth)
        r, own = fit.whitened_r(even, p), Projections([fit.projection(p)])(spectra[held])
        grams.append(r @ r.T)
        statistics.append(Pulls.of(own.pull @ r.T, own.constant))
    rows = np.concatenate([held for *_, held in parts])
    cross_distance = Distance(Curve.through(even, np.eye(len(even))), np.array(grams))

    # With a knot at every calibration value, the plug-in uses the smoother's exact values.
    knots = np.union1d(y, np.linspace(even[0], even[-1], 129))
    knots = knots[np.append(True, np.diff(knots) > 1e-9)]
    fit = PublishedModel.of(view.fitted(spectra, y), spectra, y, bandwidth)
    if len(fit.eigenpairs.variances) == 0:
        raise ValueError(
            "The spectra have no scatter about r(y), so the published likelihood is undefined. "
            "Use a wider bandwidth, or the default InverseCalibration()."
        )
    r = fit.whitened_r(knots, p)
    chosen = np.zeros_like(squared_error)
    chosen[best] = 1
    return SpectrumFit(
        Projections([fit.projection(p)]),
        Distance(Curve.through(knots, r), np.eye(r.shape[1])[None]),
        CrossFit(cross_distance, rows, folds[rows], Pulls.joined(statistics)),
        Surface(
            [view.name],
            bandwidths,
            n_components,
            np.sqrt(squared_error / len(y))[None],
            chosen[None],
            is_error=True,
        ),
        [fit],
        doubt=None,
    )
