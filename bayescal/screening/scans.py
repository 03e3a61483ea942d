"""Find repeated scans that nobody declared: rows with one reference and nearly one spectrum.

Standards that were made up separately to one nominal value are alike too, but only through y.
So y's effect is taken out, and rows are compared by the angle between what is left. Scans are
then nearer to each other than to any row with another reference, far more often than by chance.
"""

import numpy as np
from scipy.special import rel_entr

from bayescal._util.arrays import Array
from bayescal._util.chunks import on_one_thread, row_slices
from bayescal.inputs.folds import evenly, number_by_appearance
from bayescal.screening.population import leading

_SAMPLE = 96
# With fewer values than this, each level's mean is y's effect, whatever the response's shape.
_FEWEST_LEVELS = 9
# Scans may differ in their largest components (gain, background), or only in the smallest.
_FLATTENED_AXES = (0, 3, 10)
# Twins are nearer than this share of the squared distance to any row with another reference.
_NEARER = 0.7
# -log of the chance of finding scans where there are none.
_EVIDENCE = 10.0
# Rounded references of a drifting process beat chance too, but not by this factor.
_OVER_CHANCE = 3
# If this share of the tied rows are nearest to one another, scanning twice was the practice.
_COMMON = 0.4


@on_one_thread()
def repeated_scans(white: Array, references: Array, blocks: Array) -> Array | None:
    """A number for each row, shared by scans of one specimen, or None if there are none.

    `white` has spectra with their noise whitened. Rows in one of `blocks` are together already.
    """
    levels = level_numbers(references)
    sample = _sample(levels, blocks)
    if len(sample) == 0:
        return None
    rest = _without_effect_of(references, levels, white)
    squares, left = leading(rest[sample] @ rest[sample].T, max(_FLATTENED_AXES) + 1)
    axes = (left / np.sqrt(squares)).T @ rest[sample]

    def directions(rows: Array | slice, count: int) -> Array:
        shrink = 1 - np.sqrt(squares[count] / squares[:count])
        flattened = rest[rows] - (rest[rows] @ axes[:count].T * shrink) @ axes[:count]
        return flattened / np.maximum(np.linalg.norm(flattened, axis=1, keepdims=True), 1e-100)

    evidence = {
        count: _evidence(directions(sample, count), levels[sample], blocks[sample])
        for count in _FLATTENED_AXES
        if count < min(len(squares), len(sample) / 4)
    }
    best = max(evidence, key=evidence.__getitem__, default=0)
    if not evidence or evidence[best][0] < _EVIDENCE:
        return None
    twins = _twins(directions(slice(None), best), levels, sample)
    if evidence[best][1] < _COMMON:
        return twins
    # Noisy scans do not all show. Keeping a small level whole costs the folds nothing.
    small = np.bincount(levels)[levels] <= len(levels) / _FEWEST_LEVELS
    return number_by_appearance(np.where(small, -1 - levels, twins))


def level_numbers(references: Array) -> Array:
    """Equal for rows whose references are all equal. A row with none is a level of its own."""
    codes = np.unique(np.nan_to_num(references, nan=np.inf), axis=0, return_inverse=True)[1]
    alone = np.isnan(references).all(axis=1)
    return number_by_appearance(np.where(alone, -1 - np.arange(len(codes)), codes))


def _sample(levels: Array, blocks: Array) -> Array:
    """Levels that span several blocks, then other rows to compare with. Empty if there are none."""
    pairs = np.unique(levels * (blocks.max() + 1) + blocks)
    tied = (np.bincount(pairs // (blocks.max() + 1)) > 1)[levels]
    if not tied.any():
        return np.flatnonzero(tied)
    order = np.lexsort((levels, ~tied))
    _, starts, codes = np.unique(levels[order], return_index=True, return_inverse=True)
    return order[np.arange(len(order)) - starts[codes] < _SAMPLE // 4][:_SAMPLE]


def _without_effect_of(references: Array, levels: Array, white: Array) -> Array:
    count = levels.max() + 1
    if count < _FEWEST_LEVELS:
        design = np.eye(count)[levels]
    else:
        known = np.nan_to_num(references - np.fmin.reduce(references, axis=0))
        scaled = 2 * known / np.maximum(known.max(axis=0), 1e-100) - 1
        degree = int(np.clip(count // (2 * references.shape[1]), 1, 4))
        powers = [scaled**power for power in range(1, degree + 1)]
        design = np.column_stack([np.ones(len(white)), *powers])
    return white - design @ (np.linalg.pinv(design) @ white)


def _evidence(directions: Array, levels: Array, blocks: Array) -> tuple[float, float]:
    """-log of Chernoff's bound on so many rows being nearest to their own level, and that share."""
    distances = 1 - directions @ directions.T
    same, apart = levels[:, None] == levels, blocks[:, None] != blocks
    strangers = np.where(same, 1, distances).min(axis=1)
    tied = (same & apart).any(axis=1)
    if not tied.any() or same.all():
        return 0.0, 0.0
    found = ((distances < strangers[:, None]) & same & apart).any(axis=1)[tied].mean()
    chance = np.mean((same & apart).sum(axis=1)[tied] / apart.sum(axis=1)[tied])
    divergence = rel_entr(found, chance) + rel_entr(1 - found, 1 - chance)
    # Twins come in pairs, so there are half as many trials as rows.
    return float(tied.sum() / 2 * divergence * (found > _OVER_CHANCE * chance)), float(found)


def _twins(directions: Array, levels: Array, sample: Array) -> Array:
    others = np.union1d(sample, evenly(len(levels), 2 * _SAMPLE))
    strangers = np.empty(len(levels))
    for part in row_slices(len(levels), len(others)):
        distances = 1 - directions[part] @ directions[others].T
        strangers[part] = np.where(levels[part, None] == levels[others], 1, distances).min(axis=1)
    first = np.arange(len(levels))
    order = np.argsort(levels, kind="stable")
    for level in np.split(order, np.cumsum(np.bincount(levels))[:-1]):
        for part in row_slices(len(level), len(level)) if len(level) > 1 else ():
            rows = level[part]
            distances = 1 - directions[rows] @ directions[level].T
            near = distances < _NEARER * np.minimum(strangers[rows, None], strangers[level])
            twins = near | (rows[:, None] == level)
            first[rows] = level[twins.argmax(axis=1)]
    while (first[first] != first).any():
        first = first[first]
    return number_by_appearance(first)
