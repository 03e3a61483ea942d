"""Learn from a fit's held-out errors how different kinds of spectrum differ; see kinds.py."""

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.chunks import map_rows
from bayescal.inputs.folds import number_by_appearance
from bayescal.inputs.standards import Standards
from bayescal.inverse.errors import Errors
from bayescal.inverse.kinds import Kinds, fit_gains, noisier_direction, usable_axes
from bayescal.inverse.reweighting import Attempt


def by_kind(attempt: Attempt, standards: Standards) -> tuple[Kinds | None, Errors]:
    """What the errors show, if anything, and the errors that remain."""
    errors, level, fitted = attempt.errors, attempt.asks_for.level, attempt.fitted
    rows, heaviest = errors.cross_fit.rows, fitted.projections.parts[0]
    blocks = number_by_appearance(standards.blocks[rows])
    axes = fitted.spectral[0].main_axes(usable_axes(blocks))
    if axes.size == 0:
        return None, errors

    def scores_of(part: Array) -> Array:
        return (heaviest.view(standards.spectra[part]) - heaviest.mean) @ axes

    scores = map_rows(scores_of, len(axes), rows)
    spreads = scores.std(axis=0) + 1e-6 * scores.std() + 1e-300
    scores /= spreads
    gains, weights, folds = None, np.exp(-level(errors.truth)), errors.cross_fit.versions
    # Under the full weights, the gains would be fitted to low rows and carried to high ones.
    found = fit_gains(
        fitted.distance, errors.best_y, scores, errors.truth, np.sqrt(weights), blocks, folds
    )
    if found:
        corrected = errors.shifted(found[1], standards.y)
        before, after = errors.scores(standards, level, fitted.doubt, corrected)
        if after > before:
            gains, errors = found[0], corrected.with_covariate(found[0].doubt(found[1]))
    squares = errors.excess * weights / errors.temperature(level)
    leaning = noisier_direction(scores, errors.truth, squares, blocks)
    if leaning is not None:
        errors = errors.with_covariate(scores @ leaning)
    return Kinds(axes / spreads, gains, leaning) if gains or leaning is not None else None, errors
