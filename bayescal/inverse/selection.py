"""Weigh the candidates (pretreatment, bandwidth, floor) by their held-out scores."""

import numpy as np

from bayescal._util.arrays import Array
from bayescal.inverse.fitted import Choice
from bayescal.inverse.quadratics import Grid, Quadratics
from bayescal.inverse.scoring import Truths, score_candidates

_CANDIDATES_PER_VIEW = 3
_LIGHTEST_SHARE = 0.03
# In nats over all rows: a wigglier r has to earn this much more than the next smoother one.
_PRICE_OF_BENDING = 2.0
# Likewise for floors. Among few samples a low one wins by luck, and then errs most.
_PRICE_OF_A_LOWER_FLOOR = 0.6
# Held-out spectra follow a direction of pure noise not at all, and a real one in full.
_LEAST_REAL = 0.25


def choose(
    grid: Grid, truths: Truths, sizes: Array, n_views: int
) -> tuple[Choice, Quadratics | None]:
    """The choice, and if r bends, the rows as read with a straight r.

    `sizes` says how many basis functions each bandwidth has.
    """
    sums, temperatures = score_candidates(grid.each(truths.counts), truths)
    sums, temperatures = (
        sums.reshape(len(sums), len(sizes), -1),
        temperatures.reshape(len(sizes), -1),
    )
    counts = truths.by_fold(np.ones((1, 1)))[:, 0]
    weights = weigh_candidates(sums, counts, n_views)
    k = int(sizes[weights.any(axis=(0, 2))].max())
    ranks, straight = np.ones(len(weights), dtype=int), None
    if k > 1:
        smoothest = np.zeros_like(weights)
        smoothest[:, -1:] = weigh_candidates(sums[:, -1:], counts, n_views)
        bent, lines = (grid.summed(each[1:] / temperatures, k) for each in (weights, smoothest))
        ranks = _choose_ranks(bent, lines, truths)
        straight = lines if ranks[0] else None
        weights[ranks == 0], ranks[ranks == 0] = smoothest[ranks == 0], k
    return Choice(weights, temperatures, ranks, -sums.sum(axis=0) / counts.sum()), straight


def weigh_candidates(sums: Array, counts: Array, n_views: int) -> Array:
    """Weights of shape (1 + folds, bandwidths, c), which sum to one for each version.

    Version 0 uses every fold's scores. Each other version is blind to its own fold, so that
    the intervals, which are calibrated on those, pay for the choice too.
    """
    totals, rows = _without_each_fold(sums), _without_each_fold(counts)
    totals -= _PRICE_OF_BENDING * np.arange(sums.shape[1])[::-1, None]
    totals -= _PRICE_OF_A_LOWER_FLOOR * np.tile(np.arange(sums.shape[2] // n_views), n_views)
    sharpness = np.maximum(10, np.sqrt(rows))
    exponent = totals * (sharpness / rows)[:, None, None]
    weights = np.exp(exponent - exponent.max(axis=(1, 2), keepdims=True))
    by_view = weights.reshape(len(rows), sums.shape[1], n_views, -1).swapaxes(1, 2)
    ranked = np.sort(by_view.reshape(len(rows), n_views, -1), axis=2)[..., -_CANDIDATES_PER_VIEW:]
    by_view[by_view < np.maximum(ranked[..., 0], _LIGHTEST_SHARE)[..., None, None]] = 0
    return weights / weights.sum(axis=(1, 2), keepdims=True)


def _without_each_fold(by_fold: Array) -> Array:
    """The total over all folds, then the totals that each leave one out."""
    return by_fold.sum(axis=0) - np.concatenate([np.zeros_like(by_fold[:1]), by_fold])


def signal_projectors(grams: Array) -> Array:
    """For each G, the projectors of b(y) onto its 1, 2, ... k strongest directions."""
    axes = np.linalg.eigh(grams)[1].mT[:, ::-1]
    return np.cumsum(axes[..., None] * axes[..., None, :], axis=1)


def _choose_ranks(bent: Quadratics, straight: Quadratics, truths: Truths) -> Array:
    """For each version, in how many directions r really moves; zero if it is best left straight.

    In the other directions r is estimation noise, which would pass for evidence: for one of two
    modes, or for a value that many standards share. So a direction counts only if held-out
    spectra follow r along it.
    """
    by_rank = bent.projected(signal_projectors(bent.grams[:, 0]))
    at_truth = [truths.basis[rows, : bent.grams.shape[-1]] for rows in truths.folds]
    distances = np.array(
        [
            np.sum((_LEAST_REAL * b @ gram - pull[:, : len(b)]) * b, axis=(1, 2))
            for gram, pull, b in zip(by_rank.grams, by_rank.pulls, at_truth, strict=True)
        ]
    )
    real = np.diff(_without_each_fold(distances), prepend=np.inf) < 0
    sums = score_candidates(straight.beside(by_rank), truths)[0]
    scores = _without_each_fold(sums) - _PRICE_OF_BENDING * np.arange(sums.shape[1])
    scores[:, 1:][~np.logical_and.accumulate(real, axis=1)] = -np.inf
    return scores.argmax(axis=1)
