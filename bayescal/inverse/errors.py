"""How far the cross-fitted rows lie from r at their own y, and the weights that this asks for."""

from dataclasses import dataclass, replace

import numpy as np

from bayescal._util.arrays import Array
from bayescal.core.doubt import Doubt
from bayescal.core.noise import LevelLaw, tail_weights, typical_square
from bayescal.inputs.standards import Standards
from bayescal.inverse.fitted import CrossFit, Weighting
from bayescal.inverse.quadratics import Quadratics
from bayescal.inverse.scoring import Truths, score_candidates


@dataclass
class Errors:
    cross_fit: CrossFit
    truth: Array
    best_y: Array
    lowest: Array
    """Q - c at `best_y`."""
    excess: Array
    """How much greater Q is at the truth: a squared error, in units of the noise."""

    @classmethod
    def of(cls, cross_fit: CrossFit, y: Array) -> "Errors":
        distance, pulls, versions = (
            cross_fit.distance,
            cross_fit.statistics.pull,
            cross_fit.versions,
        )
        truth = y[cross_fit.rows]
        best_y, lowest = distance.minimum(pulls, versions)
        excess = distance.along_y(pulls, versions, lowest)(np.arange(len(truth)), truth[:, None])
        return cls(cross_fit, truth, best_y, lowest, np.maximum(excess[:, 0], 0))

    def shifted(self, shifts: Array, y: Array) -> "Errors":
        """The errors of the same rows, had each read so much higher."""
        fit = self.cross_fit
        pull, added = fit.distance.shifted(fit.statistics.pull, fit.versions, self.best_y, shifts)
        statistics = replace(fit.statistics, pull=pull, constant=fit.statistics.constant + added)
        return Errors.of(replace(fit, statistics=statistics), y)

    def with_covariate(self, values: Array) -> "Errors":
        statistics = replace(self.cross_fit.statistics)
        statistics.add_covariate(values)
        return replace(self, cross_fit=replace(self.cross_fit, statistics=statistics))

    @property
    def misfit(self) -> Array:
        return np.maximum(self.cross_fit.statistics.constant + self.lowest, 0)

    @property
    def coldest(self) -> float:
        """The rounding error of Q, which the scale of noise-free spectra must stay above."""
        return float(1e-12 * (np.quantile(np.abs(self.lowest), 0.75) + 1))

    def temperature(self, level: LevelLaw) -> float:
        return float(typical_square(self.excess * np.exp(-level(self.truth))) + self.coldest)

    def scores(
        self, standards: Standards, level: LevelLaw, doubt: Doubt | None, *rivals: "Errors"
    ) -> Array:
        """The mean score of the rows' true y, then that of other readings by the same fit."""
        fit = self.cross_fit
        folds = [np.flatnonzero(fit.versions == v) for v in np.unique(fit.versions)]
        error = np.median(np.abs(self.best_y - self.truth) * np.exp(-0.5 * level(self.truth)))
        # A mistyped reference must not stretch the scale that the rest are scored on.
        ends = fit.distance.basis.knots[[0, -1]]
        standards = replace(
            standards, y=np.clip(standards.y, *(ends + np.ptp(ends) * np.array([-1, 1])))
        )
        truths = Truths.of(
            standards,
            [fit.rows[rows] for rows in folds],
            fit.distance.basis,
            level,
            doubt,
            float(error),
        )
        pulls = np.array([each.cross_fit.statistics.pull for each in (self, *rivals)])
        grams = fit.distance.grams[np.unique(fit.versions), None].repeat(len(pulls), axis=1)
        quadratics = Quadratics(grams, [pulls[:, rows] for rows in folds])
        sums = score_candidates(quadratics, truths)[0]
        return sums.sum(axis=0) / truths.say.sum()

    def doubts(self, doubt: Doubt | None, scale: Array) -> Array:
        """The doubt about r that each row met, in the fit that did not see it."""
        if doubt is None:
            return np.zeros(len(scale))
        fit = self.cross_fit
        inside, drift, end = doubt.at(fit.distance, self.best_y, scale, fit.versions)
        return inside + (drift * (self.best_y - end)) ** 2

    def weighting(self, doubt: Doubt | None, trusted: Array, fits_level: bool) -> Weighting:
        """For all the standards, of which the `trusted` shape the law of the noise."""
        rows, level = self.cross_fit.rows, LevelLaw.constant()
        if fits_level:
            usual = trusted[rows]
            level = LevelLaw.of(self.truth[usual], self.excess[usual] + self.coldest)
        scale = self.temperature(level) * np.exp(level(self.truth))
        # An unusual spectrum is expected to err more, and is worth the more to the fit.
        scale *= np.sqrt(np.maximum(self.misfit / (np.median(self.misfit) + np.median(scale)), 1))
        tails = np.ones(len(trusted))
        tails[rows] = tail_weights(self.excess / (scale + self.doubts(doubt, scale)))
        return Weighting(level, tails)
