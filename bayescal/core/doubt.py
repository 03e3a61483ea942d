"""How far the true r(y) may lie from the fitted one, where no standard pins it.

    doubt(y) = curvature^2 * sum over m of (p_m(y) - smooth(p_m)(y))^2

The p_m are the terms of a Taylor series of unit curvature, and `smooth` is the fit that drew r
from these standards. So this is the error with which that fit draws a curve as bent as r. It is
next to nothing among dense standards, and grows in gaps and past the ends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.curves import Curve
from bayescal.core.distance import Distance
from bayescal.core.smoother import Smoother
from bayescal.inputs.folds import evenly

# Twice the standard error of a parabola's coefficient, for n even standards with unit noise and
# span, times sqrt(n). A curvature this small could not have been seen.
_UNSEEN = 2 * np.sqrt(180)
# Past this error in r's slope, the likelihood would no longer fall away from its peak.
_STEEPEST = 0.7
# What a wider smoother misses among the standards already shows in their held-out errors.
_FINEST_BANDWIDTH = 0.03
_MOST_MIDDLES = 24


def _taylor_terms(y: Array, span: Array) -> Array:
    """The curvature is taken to change by about itself between the middle and an end."""
    half = (span[1] - span[0]) / 2
    u = (y - span.mean()) / half
    return half**2 * np.column_stack([u**2 / 2, u**3 / 6, u**4 / 24])


@stored("doubt")
@dataclass
class Doubt:
    """Arrays have the versions first: the fit to all standards, then those without each fold."""

    basis: Curve
    coefficients: Array
    """(versions, 1 + k, terms): each term's smooth, as a constant and then on the basis."""
    spans: Array
    """(versions, 2): the least and greatest standard."""
    levels: Array
    """The distinct values of the standards."""
    n_specimens: int

    @classmethod
    def of(
        cls,
        smoother: Smoother,
        y: Array,
        weights: Array,
        folds: list[Array],
        n_specimens: int,
    ) -> "Doubt":
        penalty = smoother.penalty(_FINEST_BANDWIDTH * y.std(), len(y))
        basis = smoother.basis
        basis = basis.mixed(np.eye(basis.coefficients.shape[-1])[:, : len(penalty)])
        kept = np.ones((1 + len(folds), len(y)), dtype=bool)
        for version, rows in zip(kept[1:], folds, strict=True):
            version[rows] = False
        spans = np.array([[y[rows].min(), y[rows].max()] for rows in kept])
        design = np.column_stack([np.ones(len(y)), basis(y)])
        weighted = (kept * weights)[:, None] * design.T
        gram = weighted @ design + np.diag(np.append(0, penalty))
        coefficients = np.linalg.solve(gram, weighted @ _taylor_terms(y, spans[0]))
        return cls(basis, coefficients, spans, np.unique(y), n_specimens)

    def gap(self, y: Array) -> Array:
        """How far each y lies from the nearest standard."""
        above = np.clip(np.searchsorted(self.levels, y), 1, len(self.levels) - 1)
        return np.minimum(np.abs(self.levels[above] - y), np.abs(y - self.levels[above - 1]))

    @cached_property
    def between_standards(self) -> tuple[Array, Array]:
        """Some points half way between neighbouring standards, and the doubt at unit curvature."""
        middles = (self.levels[1:] + self.levels[:-1]) / 2
        middles = middles[evenly(len(middles), _MOST_MIDDLES)]
        errors = self._unit_doubt(middles, np.zeros(len(middles), dtype=int))
        return middles, np.vecdot(errors, errors)

    def squared_curvature(self, basis: Curve, grams: Array) -> Array:
        """Of r in units of noise, for each G. Steps of a quarter range pass over fine wiggles."""
        steps = basis(np.linspace(self.spans[0, 0], self.spans[0, 1], 5))[:, : grams.shape[-1]]
        bends = np.diff(steps, 2, axis=0) * (4 / np.ptp(self.spans[0])) ** 2
        return np.maximum(np.vecdot(bends @ grams, bends).mean(axis=-1), 0)

    def _unit_doubt(self, y: Array, versions: Array) -> Array:
        coefficients = self.coefficients[versions]
        smooth = coefficients[:, 0] + np.vecmat(self.basis(y), coefficients[:, 1:])
        return _taylor_terms(y, self.spans[0]) - smooth

    def at(
        self, distance: Distance, reading: Array, scale: Array, versions: Array
    ) -> tuple[Array, Array, Array]:
        """The doubt in units of Q, how fast its root grows past the standards, and from where.

        The growth is signed by the side, and is zero for a reading within its own noise of the
        standards, which is no evidence of lying outside them.
        """
        span = np.ptp(self.spans[0])
        end = np.clip(reading, *self.spans[versions].T)
        pace = np.sqrt(distance.squared_speed(end))
        sd = np.sqrt(scale) / pace
        bend = self.squared_curvature(distance.basis, distance.grams[0])
        bend = bend + _UNSEEN**2 * scale / (self.n_specimens * span**4)
        at_end = self._unit_doubt(end, versions)
        beyond = np.maximum(np.abs(reading - end) - 2 * sd, 0)
        far, drift = np.flatnonzero(beyond), np.zeros(len(end))
        side = np.sign(reading - end)[far]
        further = self._unit_doubt(end[far] + side * beyond[far], versions[far]) - at_end[far]
        # Far from its centre a Taylor series says nothing, so only the curvature carries on.
        growth = np.sqrt(bend[far]) * np.abs(further[:, 0]) / (beyond + sd)[far]
        drift[far] = side * np.minimum(growth, _STEEPEST * pace[far])
        return bend * np.vecdot(at_end, at_end), drift, end
