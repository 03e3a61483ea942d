"""Quadrature over y that adapts to each spectrum.

A scan finds the peaks of the log posterior, each peak is zoomed in on until its width is known,
and cells are laid around it at multiples of that width. Rows whose peaks are all broad share even
cells instead, which is quicker. Two Gauss points integrate a cell, and cells that disagree with
their neighbours are split until they agree.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from bayescal._util.arrays import Array
from bayescal.core.cells import Cells, gauss_points
from bayescal.core.distance import RowFunction, local_maxima
from bayescal.core.priors import EmpiricalPrior, Prior
from bayescal.inputs.folds import blocks_by_size

_NEAR = np.array([0.6, 1.2, 1.8, 2.4, 3.1, 4.0, 5.5, 8.0, 13.0])
_FAR = np.arange(1, 5) / 4
_ZOOM = np.linspace(0, 1, 9)
_CORE_CELLS = 8
_OUTER = np.array([0.35, 0.8, 2, 6, 20, 100])
_EVEN_CELLS = (32, 64)
_EVEN_OUTER = np.array([0.16, 0.24, 0.35, 0.5, 0.75, 1.2, 2, 4, 12, 100])
# In widths of the narrowest peak.
_WIDEST_EVEN_CELL = 0.8
_NEGLIGIBLE_PEAK = 14.0
_MOST_PEAKS = 8
_TOLERANCE = 0.012
_MOST_REFINEMENTS = 10
_CELLS_SPLIT_AT_ONCE = 6


def integrate(
    log_likelihood: RowFunction,
    n: int,
    prior: Prior,
    span: Array,
    splits: int = 1,
    rough: bool = False,
) -> Cells:
    """The posterior of each of n rows. `span` is the calibration range.

    With `splits` above one, each cell is divided into that many at the end. A `rough`
    rule skips the refinement.
    """
    if isinstance(prior, EmpiricalPrior):
        log_mass = log_likelihood(np.arange(n), prior.values) + np.log(prior.counts)
        mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
        mass /= 2 * mass.sum(axis=1, keepdims=True)
        left, width = (np.broadcast_to(values, mass.shape) for values in (prior.values, 0.0))
        return Cells(left, width, np.broadcast_to(mass, (2, *mass.shape)))

    def log_posterior(rows: Array, y: Array) -> Array:
        values = log_likelihood(rows, y)
        values += prior.log_density(y)
        return values

    peaks = _peaks(log_posterior, n, prior, span)[:3]
    groups = [
        group
        for rows, edges in _first_edges(*peaks, prior, span)
        for group in islice(_refined(log_posterior, rows, edges), 1 if rough else None)
    ]
    cells = groups[0][1] if len(groups) == 1 else _merged(groups, n)
    if splits == 1:
        return cells
    inner = cells.left[..., None] + cells.width[..., None] * np.arange(splits) / splits
    edges = np.hstack([inner.reshape(n, -1), cells.left[:, -1:] + cells.width[:, -1:]])
    edges = np.maximum.accumulate(edges, axis=1)
    left, width = edges[:, :-1], np.diff(edges, axis=1)
    return _weighed(left, width, _at_points(log_posterior, np.arange(n), left, width))


def summit(log_likelihood: RowFunction, n: int, span: Array) -> tuple[Array, Array, Array]:
    """The place, width and height of each row's highest peak on the whole real line."""
    rows, place, width, height = _peaks(log_likelihood, n, Prior(-np.inf, np.inf), span)
    highest = np.lexsort((-height, rows))[np.searchsorted(rows, np.arange(n))]
    return place[highest], width[highest], height[highest]


def _at_points(log_posterior: RowFunction, rows: Array, left: Array, width: Array) -> Array:
    """The log posterior at the two Gauss points of these cells: (2, rows, cells)."""
    points = gauss_points(left, width).reshape(2, *left.shape)
    return np.stack([log_posterior(rows, each) for each in points])


def _weighed(left: Array, width: Array, logs: Array) -> Cells:
    top = np.where(width > 0, np.maximum(*logs), -np.inf).max(axis=1, keepdims=True)
    # Single precision is four times as quick here, and far finer than the rule itself.
    below = np.subtract(logs, top, out=np.empty(logs.shape, np.float32), casting="same_kind")
    weights = np.exp(below.clip(-80, 0, out=below), out=below) * width
    weights *= 1 / weights.sum(axis=(0, 2))[:, None]
    return Cells(left, width, weights)


def _refined(
    log_posterior: RowFunction, rows: Array, edges: Array
) -> Iterator[tuple[Array, Cells]]:
    """Cells for these rows, then finer ones for those that still need them."""
    left, width = edges[..., :-1], np.diff(edges)
    logs = _at_points(log_posterior, rows, left, width)
    left, width = (np.broadcast_to(each, logs.shape[1:]) for each in (left, width))
    for _ in range(_MOST_REFINEMENTS):
        cells = _weighed(left, width, logs)
        yield rows, cells
        roughness = _roughness(cells, logs)
        rough = np.flatnonzero(roughness.max(axis=1) > _TOLERANCE)
        if len(rough) == 0:
            return
        # Only the thirds of the roughest cells are new. The others keep their values.
        worst = np.argpartition(-roughness[rough], _CELLS_SPLIT_AT_ONCE - 1)
        pieces = np.ones(worst.shape, dtype=int)
        np.put_along_axis(pieces, worst[:, :_CELLS_SPLIT_AT_ONCE], 3, axis=1)
        rows, pieces = rows[rough], pieces.ravel()
        new = np.flatnonzero(np.repeat(pieces == 3, pieces))
        left, width = (np.repeat(each[rough], pieces) for each in (left, width))
        logs = np.repeat(logs[:, rough].reshape(2, -1), pieces, axis=1)
        width[new] /= 3
        left[new] += (width[new].reshape(-1, 3) * np.arange(3)).ravel()
        thirds = (each[new].reshape(len(rows), -1) for each in (left, width))
        logs[:, new] = _at_points(log_posterior, rows, *thirds).reshape(2, -1)
        logs = logs.reshape(2, len(rows), -1)
        left, width = left.reshape(logs.shape[1:]), width.reshape(logs.shape[1:])


def _roughness(cells: Cells, logs: Array) -> Array:
    """How badly each cell's straight-line log density meets its neighbours', given its mass."""
    # One long row is quicker than many short ones.
    (first, second), size = logs.reshape(2, -1), logs.shape[-1]
    overhang = (second - first) * ((np.sqrt(3) - 1) / 2)
    jumps = np.empty(len(first) + 1)
    np.abs((second + overhang)[:-1] - (first - overhang)[1:], out=jumps[1:-1])
    jumps[::size] = 0
    roughness = np.maximum(jumps[:-1], jumps[1:])
    # A sharp summit may be the foot of a peak too narrow to have shown its mass yet.
    tops = np.maximum(first, second)
    is_summit = (tops[1:-1] > np.maximum(tops[:-2], tops[2:])) & (roughness[1:-1] > 0.5)
    before = np.flatnonzero(is_summit)
    roughness *= np.sqrt(cells.mass.ravel())
    roughness[before[before % size < size - 2, None] + np.arange(3)] += 1
    return roughness.reshape(-1, size)


def _merged(groups: list[tuple[Array, Cells]], n: int) -> Cells:
    """One table, in which later groups replace earlier ones. Empty cells pad the short rows."""
    arrays = np.zeros((4, n, max(cells.left.shape[1] for _, cells in groups)))
    for rows, cells in groups:
        count = cells.left.shape[1]
        arrays[0, rows, :count], arrays[1, rows, :count] = cells.left, cells.width
        arrays[0, rows, count:] = cells.left[:, -1:] + cells.width[:, -1:]
        arrays[2:, rows, :count] = cells.weights
    return Cells(arrays[0], arrays[1], arrays[2:])


def _shared_nodes(prior: Prior, span: Array, cells: int, outer: Array) -> Array:
    """Even nodes over the calibration range, more at `outer` spans beyond it, and the prior's."""
    length = span[1] - span[0]
    core = np.linspace(span[0] - 0.1 * length, span[1] + 0.1 * length, cells + 1)
    nodes = np.concatenate(
        [core, span[0] - length * outer, span[1] + length * outer, prior.landmarks()]
    )
    ends = [end for end in (prior.low, prior.high) if np.isfinite(end)]
    return np.unique(np.append(np.clip(nodes, prior.low, prior.high), ends))


def _first_edges(
    rows: Array, peak: Array, width: Array, prior: Prior, span: Array
) -> Iterator[tuple[Array, Array]]:
    """Groups of rows with their cells' edges, which are a vector if the rows share them."""
    length = span[1] - span[0]
    inside = np.abs(peak - span.mean()) < 0.6 * length
    narrowest = np.minimum.reduceat(width * inside, np.flatnonzero(np.diff(rows, prepend=-1)))
    left = np.ones(len(narrowest), dtype=bool)
    for cells in _EVEN_CELLS:
        broad = left & (_WIDEST_EVEN_CELL * narrowest > 1.2 * length / cells)
        if broad.any():
            yield np.flatnonzero(broad), _shared_nodes(prior, span, cells, _EVEN_OUTER)
            left &= ~broad
    if left.any():
        own = left[rows]
        yield from _own_edges(rows[own], peak[own], width[own], prior, span)


def _own_edges(
    rows: Array, peak: Array, width: Array, prior: Prior, span: Array
) -> Iterator[tuple[Array, Array]]:
    """The rows that have one peak and their cells' edges, then those with two, and so on."""
    length = span[1] - span[0]
    # A peak that the shared cells resolve needs none of its own, unless it is the highest.
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    wanted = (rank == 0) | (width < length / _CORE_CELLS) | (np.abs(peak - span.mean()) > length)
    wanted &= rank < _MOST_PEAKS
    # The cells of a lone, narrow peak reach all its mass, so few shared ones are needed.
    lone = ((np.bincount(rows)[rows] == 1) & (width < length / _CORE_CELLS / 2))[wanted]
    rows, peak, width = rows[wanted], peak[wanted, None], width[wanted, None]

    reach = np.maximum(0.1 * length + np.abs(peak - np.clip(peak, *span)), 200 * width)
    offsets = np.hstack([width * _NEAR, width * _NEAR[-1] * (reach / width / _NEAR[-1]) ** _FAR])
    nodes = np.hstack([peak - offsets, peak, peak + offsets])
    for chosen, cells, outer in ((lone, 2, np.array([1, 15, 100])), (~lone, _CORE_CELLS, _OUTER)):
        if not chosen.any():
            continue
        shared = _shared_nodes(prior, span, cells, outer)
        for block in blocks_by_size(rows[chosen]):
            peaks = np.flatnonzero(chosen)[block]
            local = nodes[peaks].reshape(len(peaks), -1)
            edges = np.hstack([local, np.broadcast_to(shared, (len(peaks), len(shared)))])
            edges.clip(prior.low, prior.high, out=edges)
            edges.sort(axis=1)
            yield rows[peaks[:, 0]], edges


def _peaks(
    log_posterior: RowFunction, n: int, prior: Prior, span: Array
) -> tuple[Array, Array, Array, Array]:
    """Row, place, width and height of the peaks that hold any mass, each row's heaviest first."""
    scan = _shared_nodes(prior, span, 32, np.array([0.25, 0.6, 1.2, 2.5, 5, 10, 20, 1e4, 1e9]))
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
    return rows[order], peak[order], width[order], height[order]
