"""Fit, weigh the rows by their held-out errors, and fit again while that gains.

    weight = tails(held-out error) / variance(y)

This one weighting deals with error that grows with content, and with wrong references.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescal._util.arrays import Array
from bayescal.core.noise import LevelLaw, efficiency
from bayescal.inputs.standards import Standards
from bayescal.inverse.errors import Errors
from bayescal.inverse.fitted import Choice, CrossFit, SpectrumFit, Weighting
from bayescal.inverse.projection import Pulls

type Fit = Callable[[Standards, Weighting, Choice | None], SpectrumFit]

_MOST_REFITS = 4
# Weights that would gain less precision than this are not worth a second fit; or a
# further one, once weighting has shown its worth.
_GOOD_ENOUGH, _SETTLED = 0.4, 0.8
# A row with less weight than this is some nine standard deviations off, and is set aside.
_LEAST_WEIGHT = 0.1
# Such rows are kept while their squared errors add up to less than all the others'.
_HARMLESS = 1 / 9


@dataclass
class Attempt:
    weighting: Weighting
    kept: Array
    fitted: SpectrumFit
    errors: Errors
    asks_for: Weighting
    """The weighting that these errors call for."""


def reweighted(
    standards: Standards,
    fit: Fit,
    robust: bool,
    fits_level: bool,
    explained: Callable[[Attempt], Errors],
) -> Attempt:
    """`explained` gives what remains of the errors once the kind of spectrum is allowed for."""
    y = standards.y

    def attempt(weighting: Weighting, kept: Array) -> Attempt:
        fitted, errors = cross_fitted(standards, fit, weighting, kept)
        asks_for = errors.weighting(fitted.doubt, kept, fits_level)
        tried = Attempt(weighting, kept, fitted, errors, asks_for)
        if not robust:
            asks_for.tails[:] = 1
        elif not _sound(asks_for.tails)[kept].all():
            # Errors that a minor product shares are no blunders.
            rest = explained(tried).weighting(fitted.doubt, kept, fits_level)
            asks_for.tails = np.maximum(asks_for.tails, rest.tails)
        return tried

    def score(tried: Attempt) -> float:
        return tried.errors.scores(standards, tried.asks_for.level, tried.fitted.doubt).item()

    best = attempt(Weighting(LevelLaw.constant(), np.ones(len(y))), np.ones(len(y), dtype=bool))
    for refits in range(_MOST_REFITS):
        weighting, sound = best.asks_for, _sound(best.asks_for.tails)
        if np.ptp(y[sound]) == 0 or np.ptp(standards.blocks[sound]) == 0:
            break
        if (sound != best.kept).any():
            best = attempt(weighting, sound)
            continue
        used = best.weighting.weights(y)[sound]
        kept_precision = efficiency(used, weighting.weights(y)[sound])
        if fits_level and best.fitted.straight:
            # A bend can mimic error that grows with content, by shrinking r's steps as y rises.
            law = (
                Errors.of(best.fitted.straight, y[sound]).weighting(None, sound[sound], True).level
            )
            straight = replace(weighting, level=law)
            if efficiency(used, straight.weights(y)[sound]) < _GOOD_ENOUGH * kept_precision:
                weighting, kept_precision = straight, 0
        if kept_precision > (_SETTLED if refits else _GOOD_ENOUGH):
            break
        tried = attempt(weighting, sound)
        if score(tried) <= score(best):
            break
        best = tried
    return best


def _sound(tails: Array) -> Array:
    """All but the rows far off, if those would spoil the fit.

    Among hundreds of samples with heavy-tailed errors, the few extremes do no harm, and are often
    the rare high standards.
    """
    far = tails < _LEAST_WEIGHT
    return ~far | (np.sum(1 / tails[far]) < _HARMLESS * len(tails))


def cross_fitted(
    standards: Standards, fit: Fit, weighting: Weighting, kept: Array, choice: Choice | None = None
) -> tuple[SpectrumFit, Errors]:
    """Fit the `kept` rows. The others are read by that fit, so that they count as held out."""
    if kept.all():
        fitted = fit(standards, weighting, choice)
        return fitted, Errors.of(fitted.cross_fit, standards.y)
    rows, others = np.flatnonzero(kept), np.flatnonzero(~kept)
    fitted = fit(standards.subset(rows), replace(weighting, tails=weighting.tails[rows]), choice)
    rest = fitted.cross_fit
    cross_fit = CrossFit(
        rest.distance,
        np.append(rows[rest.rows], others),
        np.append(rest.versions, np.zeros_like(others)),
        Pulls.joined([rest.statistics, fitted.projections(standards.spectra[others])]),
    )
    return fitted, Errors.of(cross_fit, standards.y)
