"""Quadrature over y that adapts to each spectrum.

A scan finds every peak of the log posterior, each peak is zoomed in on until its width is
known, and cells are laid around it at multiples of that width. Two Gauss points integrate a cell.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescal.maths import Array
from bayescal.maths.distance import RowFunction, local_maxima
from bayescal.maths.priors import EmpiricalPrior, Prior

_GAUSS = 0.5 + np.array([-1, 1]) / np.sqrt(12)
_NEAR = np.array([0.6, 1.2, 1.8, 2.4, 3.1, 4.0, 5.5, 8.0, 13.0])
_FAR = np.arange(1, 6) / 5
_ZOOM = np.linspace(0, 1, 9)
_CORE_CELLS = 20
_NEGLIGIBLE_PEAK = 14.0
_MOST_PEAKS = 8


@dataclass
class Cells:
    """A distribution for each row, as masses on cells. A cell of width zero is a point mass."""

    left: Array
    width: Array
    """Both (rows, cells)."""
    weights: Array
    """(2, rows, cells): the probability at the two Gauss points of each cell."""

    @cached_property
    def points(self) -> Array:
        return gauss_points(self.left, self.width)

    @cached_property
    def mass(self) -> Array:
        return self.weights[0] + self.weights[1]

    @cached_property
    def cumulative(self) -> Array:
        return np.cumsum(self.mass, axis=1)

    def mean(self) -> Array:
        return np.vecdot(self.weights, self.points).sum(axis=0)

    def sd(self) -> Array:
        deviations = self.points - self.mean()[:, None]
        return np.sqrt(np.vecdot(self.weights, deviations**2).sum(axis=0))

    def _cell(self, index: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Left edge, width, mass, mass below, and the rise in log density across these cells."""
        rows = np.arange(len(index))[:, None]
        first, second = self.weights[:, rows, index] + 1e-300
        tilt = np.clip(np.sqrt(3) * (np.log(second) - np.log(first)), -30, 30)
        tilt[np.abs(tilt) < 1e-9] = 1e-9
        below = np.where(index > 0, self.cumulative[rows, index - 1], 0)
        return self.left[rows, index], self.width[rows, index], first + second, below, tilt

    def quantile(self, levels: Array) -> Array:
        """`levels` has shape (q,) or (rows, q); the result has shape (rows, q)."""
        index = _count_below(self.cumulative, np.maximum(levels, 1e-300))
        left, width, mass, below, tilt = self._cell(np.minimum(index, self.left.shape[1] - 1))
        share = np.clip((levels - below) / mass, 0, 1)
        return left + width * np.log1p(share * np.expm1(tilt)) / tilt

    def cdf(self, y: Array) -> Array:
        """P(Y <= y). `y` has shape (q,) or (rows, q); the result has shape (rows, q)."""
        index = _count_below(self.left, np.nextafter(y, np.inf)) - 1
        left, width, mass, below, tilt = self._cell(np.maximum(index, 0))
        way = np.where(y >= left + width, 1, np.clip(y - left, 0, width) / (width + 1e-300))
        return np.clip(below + mass * np.expm1(way * tilt) / np.expm1(tilt), 0, 1)

    def is_multimodal(self, least_mass: float = 0.05, deepest: float = 0.25) -> Array:
        """Whether a dip below `deepest` x the lower peak has `least_mass` on either side."""
        density = self.mass / (self.width + 1e-300)
        from_left = np.maximum.accumulate(density, axis=1)
        from_right = np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
        dips = (density < deepest * np.minimum(from_left, from_right)) & (self.width > 0)
        return (dips & (np.abs(self.cumulative - 0.5) < 0.5 - least_mass)).any(axis=1)


def _count_below(sorted_rows: Array, limits: Array) -> Array:
    limits = np.broadcast_to(limits, (len(sorted_rows), limits.shape[-1]))
    if limits.shape[1] <= 8:
        return np.count_nonzero(sorted_rows[:, None, :] < limits[:, :, None], axis=2)
    return np.array([np.searchsorted(*pair) for pair in zip(sorted_rows, limits, strict=True)])


def gauss_points(left: Array, width: Array) -> Array:
    return left + width * _GAUSS[:, None, None]


def integrate(
    log_likelihood: RowFunction, n: int, prior: Prior, span: Array, splits: int = 1
) -> Cells:
    """The posterior of each of n rows. `span` is the calibration range.

    With `splits` above one, each cell is divided into that many.
    """
    rows = np.arange(n)
    if isinstance(prior, EmpiricalPrior):
        log_mass = log_likelihood(rows, prior.values) + np.log(prior.counts)
        mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
        mass /= 2 * mass.sum(axis=1, keepdims=True)
        left = np.broadcast_to(prior.values, mass.shape)
        return Cells(
            left, np.broadcast_to(0.0, mass.shape), np.broadcast_to(mass, (2, *mass.shape))
        )

    log_posterior = _log_posterior(log_likelihood, prior)
    edges = _edges(*find_peaks(log_likelihood, n, prior, span), prior, span)
    left, width = edges[:, :-1], np.diff(edges, axis=1)
    if splits > 1:
        left = (left[..., None] + width[..., None] * np.arange(splits) / splits).reshape(n, -1)
        width = np.repeat(width / splits, splits, axis=1)
    weights = np.stack([log_posterior(rows, points) for points in gauss_points(left, width)])
    weights -= weights.max(axis=(0, 2), where=width > 0, initial=-np.inf)[:, None]
    np.exp(np.clip(weights, -700, 0, out=weights), out=weights)
    weights *= width
    weights *= 1 / weights.sum(axis=(0, 2))[:, None]
    return Cells(left, width, weights)


def _shared_nodes(prior: Prior, span: Array, cells: int, outer: Array) -> Array:
    """Even nodes over the calibration range, more at `outer` spans beyond it, and the prior's."""
    length = span[1] - span[0]
    core = np.linspace(span[0] - 0.1 * length, span[1] + 0.1 * length, cells + 1)
    nodes = np.concatenate(
        [core, span[0] - length * outer, span[1] + length * outer, prior.landmarks()]
    )
    ends = [end for end in (prior.low, prior.high) if np.isfinite(end)]
    return np.unique(np.append(np.clip(nodes, prior.low, prior.high), ends))


def _log_posterior(log_likelihood: RowFunction, prior: Prior) -> RowFunction:
    # The limits keep a prior's zeros and poles from turning differences into NaN.
    return lambda rows, y: log_likelihood(rows, y) + np.clip(prior.log_density(y), -1e30, 1e2)


def _edges(rows: Array, peak: Array, width: Array, prior: Prior, span: Array) -> Array:
    n, length = rows[-1] + 1, span[1] - span[0]
    # A peak that the shared cells resolve needs none of its own, unless it is the highest.
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    wanted = (rank == 0) | (width < length / _CORE_CELLS) | (np.abs(peak - span.mean()) > length)
    rows, peak, width = rows[wanted], peak[wanted, None], width[wanted, None]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)

    reach = np.maximum(0.1 * length + np.abs(peak - np.clip(peak, *span)), 200 * width)
    offsets = np.hstack([width * _NEAR, width * _NEAR[-1] * (reach / width / _NEAR[-1]) ** _FAR])
    nodes = np.hstack([peak - offsets, peak, peak + offsets])
    # Rows with fewer peaks repeat their first. Its copies make empty cells, which change nothing.
    local = np.repeat(nodes[rank == 0][:, None], min(rank.max() + 1, _MOST_PEAKS), axis=1)
    kept = rank < _MOST_PEAKS
    local[rows[kept], rank[kept]] = nodes[kept]
    shared = _shared_nodes(prior, span, _CORE_CELLS, np.array([0.25, 0.5, 1, 2, 5, 20]))
    edges = np.hstack([local.reshape(n, -1), np.broadcast_to(shared, (n, len(shared)))])
    edges.clip(prior.low, prior.high, out=edges)
    edges.sort(axis=1)
    return edges


def find_peaks(
    log_likelihood: RowFunction, n: int, prior: Prior, span: Array
) -> tuple[Array, Array, Array]:
    """Row, place and width of the peaks that hold any mass, the heaviest of each row first."""
    log_posterior = _log_posterior(log_likelihood, prior)
    scan = _shared_nodes(prior, span, 40, np.array([0.2, 0.35, 0.6, 1, 2, 5, 20, 1e3, 1e6, 1e9]))
    rows, nodes = local_maxima(log_posterior(np.arange(n), scan))
    low, high = scan[np.maximum(nodes - 1, 0)], scan[np.minimum(nodes + 1, len(scan) - 1)]
    peak, width, height = np.empty((3, len(rows)))
    active = np.arange(len(rows))
    for _ in range(40):
        y = low[:, None] + (high - low)[:, None] * _ZOOM
        values = log_posterior(rows[active], y)
        each, best = np.arange(len(active)), values.argmax(axis=1)
        before, after = np.maximum(best - 1, 0), np.minimum(best + 1, len(_ZOOM) - 1)
        drop = 2 * values[each, best] - values[each, before] - values[each, after]
        step = (high - low) * _ZOOM[1]
        peak[active], height[active] = y[each, best], values[each, best]
        width[active] = step / np.sqrt(np.clip(drop, 1 / 64, 2))
        unresolved = (drop > 1) & (step > 1e-12 * (1 + np.abs(low)))
        active = active[unresolved]
        low, high = y[each, before][unresolved], y[each, after][unresolved]
        if len(active) == 0:
            break
    log_mass = height + np.log(width)
    order = np.lexsort((-log_mass, rows))
    log_mass = log_mass[order]
    order = order[log_mass >= log_mass[np.searchsorted(rows, rows)] - _NEGLIGIBLE_PEAK]
    return rows[order], peak[order], width[order]


def highest_density(cells: Cells, prob: float, most: int) -> Array:
    """The smallest set of mass `prob`, as up to `most` intervals: (rows, most, 2), NaN-padded.

    Its ends are as fine as the cells. Past `most` intervals, the narrowest gaps are bridged.
    """
    regions = np.full((len(cells.left), most, 2), np.nan)
    for region, left, width, mass in zip(regions, cells.left, cells.width, cells.mass, strict=True):
        if width.any():
            left, mass, width = left[width > 0], mass[width > 0], width[width > 0]
        order = np.argsort(-mass / (width if width.any() else 1), kind="stable")
        inside = np.zeros(len(mass) + 2, dtype=int)
        inside[1 + order[: np.searchsorted(np.cumsum(mass[order]), prob) + 1]] = 1
        starts, stops = left[np.diff(inside)[:-1] == 1], (left + width)[np.diff(inside)[1:] == -1]
        gaps = np.sort(np.argsort(stops[:-1] - starts[1:])[: most - 1])
        region[: len(gaps) + 1, 0] = starts[np.append(0, gaps + 1)]
        region[: len(gaps) + 1, 1] = stops[np.append(gaps, -1)]
    return regions
