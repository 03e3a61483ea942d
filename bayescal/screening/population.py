"""How the calibration's spectra vary, whatever is in them, and how far a spectrum departs.

    x = mean + a few smooth or sharp axes of variation + channel noise

With the noise whitened, w = W (x - mean), and z = V'w along the axes, a spectrum has

    distance = sum(z^2 / variances)        how far it lies along the usual variation
    residual = |w|^2 - |z|^2               what that variation cannot explain
    shift    = g' S^-1 w / g' S^-1 g       g = -W d(mean)/d(channel), S the covariance of w

The last two are judged after dividing their squares by 1 + distance / n, since the axes come
from n rows, and so are less sure far from the mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.records import Rows
from bayescal._util.stored import stored
from bayescal.core.decomposition import eigenpairs
from bayescal.inputs.folds import splits
from bayescal.screening.channel_noise import ChannelNoise, usual_square

# More axes than this changed no result on the benchmark data, and each costs time.
_MOST_AXES = 20
# The shape of the noise along the axis needs no more rows than this.
_ROWS_FOR_NOISE = 64
# Noise is at least this share of the spectra's spread, so that rounding error never counts.
_LEAST_NOISE = 1e-5
# In sd. Real spectra have heavy tails, in which cells of ten sd are common.
_LEAST_SPIKE = 15
# Spikes of that size in a few rows leave a channel less than this share of its precision.
_FREE_SHARE = 0.1
_TINY = 1e-100


@stored("departures")
@dataclass
class Departures(Rows):
    distance: Array
    residual: Array
    shift: Array
    """In channels, and positive where the bands have moved up the axis."""
    shift_square: Array

    def tests(self) -> Array:
        """(rows, 3): the three squares that each have a limit."""
        return np.column_stack([self.distance, self.residual, self.shift_square])


@dataclass
class Spikes(Rows):
    cells: Array
    """The channels that stand out in each spectrum, worst first, and then -1."""
    residual: Array
    """What is left without them."""


@stored("population")
@dataclass
class Population:
    mean: Array
    noise: ChannelNoise
    axes: Array
    """V, shape (d, k), orthonormal."""
    variances: Array
    shift_reader: Array
    """S^-1 g / g' S^-1 g"""
    n: int

    @cached_property
    def _columns(self) -> Array:
        return np.column_stack([self.axes, self.shift_reader])

    def departures(self, spectra: Array) -> Departures:
        white = self.noise.whiten(spectra - self.mean)
        products = white @ self._columns
        return _departures(
            products[:, :-1], np.vecdot(white, white), products[:, -1], self.variances, self.n
        )

    def spikes(self, spectra: Array, most: int, enough: float) -> Spikes:
        """By orthogonal matching pursuit, to `most` cells or a residual below `enough`."""
        left = self._unusual(self.noise.whiten(spectra - self.mean))
        cells, rows = np.full((len(spectra), most), -1), np.arange(len(spectra))
        # What freeing each earlier cell removes, of unit length and orthogonal under S^-1.
        freed = np.zeros((len(spectra), most, spectra.shape[1]))
        for count in range(most):
            pulls = np.abs(self.noise.pull_back(left[rows])) / self._root_precision
            goes_on = (pulls.max(axis=1) >= _LEAST_SPIKE) & (np.vecdot(left, left)[rows] > enough)
            rows, worst = rows[goes_on], pulls.argmax(axis=1)[goes_on]
            if not len(rows):
                break
            cells[rows, count] = worst
            bump = self.noise.whiten(1.0 * (worst[:, None] == np.arange(spectra.shape[1])))
            earlier = freed[rows, :count]
            new = self._unusual(bump) - np.vecmat(np.matvec(earlier, bump), earlier)
            length = np.maximum(np.vecdot(new, bump), 1e-12 * np.vecdot(bump, bump))
            left[rows] -= new * (np.vecdot(left[rows], bump) / length)[:, None]
            freed[rows, count] = new / np.sqrt(length)[:, None]
        return Spikes(cells, np.vecdot(left, left))

    def _unusual(self, white: Array) -> Array:
        """S^-1 w"""
        return white - (white @ self.axes * _explained(self.variances)) @ self.axes.T

    def unexplained(self, spectra: Array) -> Array:
        """How far each cell is from what the rest of its spectrum implies, in its own sd."""
        white = self.noise.whiten(spectra - self.mean)
        return self.noise.pull_back(self._unusual(white)) / self._root_precision

    def free_channels(self) -> Array:
        """Those that the axes can move alone, so that the others say next to nothing of them."""
        return np.flatnonzero(self._root_precision**2 < _FREE_SHARE * self.noise.precisions)

    @cached_property
    def _root_precision(self) -> Array:
        whole = self.noise.precisions
        explained = _explained(self.variances) @ self.noise.pull_back(self.axes.T) ** 2
        return np.sqrt(np.maximum(whole - explained, 1e-12 * whole))


@dataclass
class Sample:
    """Rows to model, whitened once. A model of any part of them needs only inner products."""

    spectra: Array
    noise: ChannelNoise
    white: Array
    """The centred rows, and g as a last row."""
    gram: Array

    @classmethod
    def of(cls, spectra: Array, runs: Array) -> "Sample":
        mean, noise = spectra.mean(axis=0), noise_of(spectra, runs)
        white = noise.whiten(np.vstack([spectra - mean, -_derivative(mean, runs)]))
        return cls(spectra, noise, white, white @ white.T)

    def _axes(self, inside: Array) -> tuple[Array, Array, Array]:
        """Inner products about these rows' mean, their mix in each axis, and its variance."""
        centre = self.gram[inside].mean(axis=0)
        centred = self.gram - centre - centre[:, None] + centre[inside].mean()
        centred[:, -1] = self.gram[:, -1] - centre[-1]
        count = _axis_count(*self.spectra.shape)
        squares, left = leading(centred[inside][:, inside], count)
        # Noise alone gives components up to this size (Marchenko and Pastur's edge).
        real = squares > (np.sqrt(len(inside)) + np.sqrt(self.spectra.shape[1])) ** 2
        return centred, left[:, real] / np.sqrt(squares[real]), squares[real] / len(inside)

    def population(self, inside: Array) -> Population:
        """The model of the rows `inside`."""
        _, mix, variances = self._axes(inside)
        rows, slope = self.white[inside], self.white[-1]
        axes = (rows - rows.mean(axis=0)).T @ mix
        reader = slope - axes @ (_explained(variances) * (slope @ axes))
        reader /= max(reader @ slope, _TINY)
        mean = self.spectra[inside].mean(axis=0)
        return Population(mean, self.noise, axes, variances, reader, len(inside))

    def clique(self, inside: Array, model: Population, size: int) -> Array:
        """The `size` of the rows `inside` their `model` that most nearly own a direction.

        Their share of it is the largest v'Hv, for the hat matrix H and a unit v that is zero for
        all other rows. It is sought by truncated power iteration, starting from each row.
        """
        scores = self.white[inside] @ model.axes / np.sqrt(model.variances * len(inside))
        scores -= scores.mean(axis=0)
        pulled = scores @ scores.T
        for _ in range(4):
            sizes = np.abs(pulled)
            trials = pulled * (sizes > np.partition(sizes, -size - 1)[:, -size - 1, None])
            trials /= np.maximum(np.sqrt(np.vecdot(trials, trials)), _TINY)[:, None]
            pulled = trials @ scores @ scores.T
        return inside[trials[np.vecdot(pulled, trials).argmax()] != 0]

    def held_out(self, folds: Array) -> Departures:
        """Each row's departures from the model of the other folds."""
        found = Departures(*np.zeros((4, len(folds))))
        for inside, out in splits(folds) if folds.any() else ():
            centred, mix, variances = self._axes(inside)
            scores, slope_scores = centred[out][:, inside] @ mix, centred[inside, -1] @ mix
            explained = _explained(variances) * slope_scores
            length = max(self.gram[-1, -1] - slope_scores @ explained, _TINY)
            shift = (centred[out, -1] - scores @ explained) / length
            found[out] = _departures(scores, centred[out, out], shift, variances, len(inside))
        return found


def noise_of(spectra: Array, runs: Array) -> ChannelNoise:
    """From what the leading principal components leave of a sample of the rows."""
    sample = spectra[:: -(-len(spectra) // _ROWS_FOR_NOISE)]
    centred = sample - sample.mean(axis=0)
    spread = np.sqrt(usual_square(centred))
    typical = (np.bincount(runs, spread) / np.maximum(np.bincount(runs), 1))[runs]
    spread = np.maximum(spread, 1e-2 * np.where(typical > 0, typical, 1))
    scaled = centred / spread
    _, left = leading(scaled @ scaled.T, _axis_count(*sample.shape))
    (n, d), k = sample.shape, left.shape[1]
    freedom = max(n - 1 - k, 1) / n * (d - k) / d
    residuals = (centred - left @ (left.T @ centred)) / np.sqrt(freedom)
    return ChannelNoise.of(residuals, runs, _LEAST_NOISE * spread)


def leading(gram: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` of the largest eigenvalues, and their vectors, but none that is rounding."""
    values, vectors = eigenpairs(gram)
    return values[:count], vectors[:, :count]


def _axis_count(n: int, d: int) -> int:
    """Most of the rows, and of the channels, are left to show the noise."""
    return min(_MOST_AXES, 2 * n // 5, d // 3)


def _explained(variances: Array) -> Array:
    """The share of a score that is variation, and not noise."""
    return variances / (variances + 1)


def _derivative(mean: Array, runs: Array) -> Array:
    slope = np.zeros(len(mean))
    for run in np.split(np.arange(len(mean)), np.flatnonzero(np.diff(runs)) + 1):
        if len(run) >= 5:
            central = np.gradient(mean[run], edge_order=2)
            # To fourth order: where noise is low, a cruder slope's own error would stand out.
            central[2:-2] -= np.diff(central, 2)[1:-1] / 6
            slope[run] = central
    return slope


def _departures(
    scores: Array, squares: Array, shift: Array, variances: Array, n: int
) -> Departures:
    distance = scores**2 @ (1 / (variances + 1))
    doubt = 1 + distance / n
    residual = np.maximum(squares - np.vecdot(scores, scores), 0)
    return Departures(distance, residual / doubt, shift, shift**2 / doubt)
