"""The calibrated likelihood of y, given a spectrum's distance Q(y) from r(y).

    log L(y) = -(dof + 1) / 2 * log(1 + (Q(y) - m) / (dof * s(y))) - log(s(y)) / 2
    s(y) = scale * variance(y) + doubt(y)

m is the least Q, the spectrum's misfit, with which the scale grows. core/noise.py has the
variance, and core/doubt.py the doubt about r.
"""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Protocol

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.records import Rows
from bayescal._util.stored import stored
from bayescal.core.curves import Tensor, quick_log
from bayescal.core.distance import Distance, RowFunction
from bayescal.core.doubt import Doubt
from bayescal.core.likelihood import Likelihood
from bayescal.core.noise import LevelLaw
from bayescal.inverse.projection import Pulls

_MOST_SCORES = 3


class Condensable[Statistics: Rows, Features: Rows](Likelihood[Statistics, Features], Protocol):
    """A likelihood that another model can take scores from."""

    def split_drift(self, features: Features) -> tuple[Features, Array]:
        """Take out the widening past the standards, and give it as a signed error in r's slope.

        It is on the far side only, which a score and its variance could not say.
        """

    def reading(self, features: Features) -> tuple[Array, Array]:
        """Where each row's likelihood peaks, and about its sd."""

    def directions(self, features: Features, y: Array) -> Array | None:
        """The few directions in which r mainly moves over these y, if it can fold back."""

    def coordinates(self, features: Features, directions: Array) -> tuple[Array, Array]:
        """Each row's place along those directions, and the scale of its noise."""


@stored("distance_features")
@dataclass
class DistanceFeatures(Rows):
    pull: Array
    version: Array
    """Which of the distance's Gram matrices the pull goes with."""
    lowest: Array
    """The least value of Q - c."""
    scale: Array
    drift: Array
    """How fast the noise's sd grows past the standards, signed by the side."""
    end: Array
    """The reading, held to the range of the standards."""
    reading: Array


@stored("noise_scale")
@dataclass
class NoiseScale:
    """log scale = coefficients . [1, misfit term, level of the reading, covariates].

    The coefficients are estimates, so the scale is averaged over their posterior.
    """

    coefficients: Array
    covariance: Array
    typical_misfit: float
    covariate_centres: Array
    span: Array

    def design(self, best_y: Array, misfit: Array, covariates: Array) -> Array:
        return np.column_stack(
            [
                np.ones(len(misfit)),
                np.log((misfit / self.typical_misfit + 1) / 2),
                np.arcsinh(np.clip(best_y, *self.span)),
                # A saved stack may have been fitted to the first of them only.
                covariates[:, : len(self.covariate_centres)] - self.covariate_centres,
            ]
        )

    def __call__(self, best_y: Array, misfit: Array, covariates: Array) -> Array:
        design = self.design(best_y, misfit, covariates)
        # Far outside the standards' covariates, the variance would swamp the estimate.
        variance = np.minimum(np.vecdot(design @ self.covariance, design), 1)
        logs = design @ self.coefficients + variance / 2
        return np.exp(np.clip(logs, -99, 99))


def scan_factor(shared: float, scans: Array) -> Array:
    """The variance of the mean of so many scans, over that of one, if `shared` of it is common."""
    return shared + (1 - shared) / scans


@stored("distance_likelihood")
@dataclass
class DistanceLikelihood:
    distance: Distance
    scale: NoiseScale
    level: LevelLaw
    dof: float
    shared_by_scans: float
    doubt: Doubt | None

    @property
    def row_size(self) -> int:
        return max(128, 7 * len(self.distance.basis.coefficients))

    def features(self, statistics: Pulls, scans: Array) -> DistanceFeatures:
        versions = np.zeros(len(statistics), dtype=int)
        best_y, lowest = self.distance.minimum(statistics.pull, versions)
        return self.features_at(best_y, lowest, statistics, scans, versions)

    def features_at(
        self, best_y: Array, lowest: Array, statistics: Pulls, scans: Array, versions: Array
    ) -> DistanceFeatures:
        """The features, given where each row's Q is least."""
        misfit = np.maximum(statistics.constant + lowest, 0)
        scale = self.scale(best_y, misfit, statistics.covariates)
        scale *= scan_factor(self.shared_by_scans, scans)
        drift, end = np.zeros(len(scale)), best_y
        if self.doubt is not None:
            here = np.exp(self.level(best_y))
            doubt, drift, end = self.doubt.at(self.distance, best_y, scale * here, versions)
            scale += doubt / here
        return DistanceFeatures(statistics.pull, versions, lowest, scale, drift, end, best_y)

    def widened(self, features: DistanceFeatures, variance: Array) -> DistanceFeatures:
        added = (
            variance * self.distance.squared_speed(features.end) * np.exp(-self.level(features.end))
        )
        return replace(features, scale=features.scale + added)

    def scaled(self, factor: float) -> "DistanceLikelihood":
        """With the noise's variance multiplied by `factor`."""
        coefficients = self.scale.coefficients.copy()
        coefficients[0] += np.log(factor)
        return replace(self, scale=replace(self.scale, coefficients=coefficients))

    def shifted(self, features: DistanceFeatures, shifts: Array) -> DistanceFeatures:
        """The features of rows that read so much higher."""
        best_y = self.distance.minimum(features.pull, features.version)[0]
        pull = self.distance.shifted(features.pull, features.version, best_y, shifts)[0]
        reading, lowest = self.distance.minimum(pull, features.version)
        return replace(features, pull=pull, lowest=lowest, reading=reading)

    def split_drift(self, features: DistanceFeatures) -> tuple[DistanceFeatures, Array]:
        slope_error = features.drift / np.sqrt(self.distance.squared_speed(features.end))
        return replace(features, drift=np.zeros(len(features))), slope_error

    def directions(self, features: DistanceFeatures, y: Array) -> Array | None:
        if features.pull.shape[1] == 1:
            return None
        spread = np.atleast_2d(np.cov(self.distance.basis(y).T))
        gram = self.distance.grams.mean(axis=0) / np.median(features.scale)
        variances, axes = np.linalg.eigh(spread)
        root = axes * np.sqrt(np.maximum(variances, 0))
        signal_to_noise, rotation = np.linalg.eigh(root.T @ gram @ root)
        count = np.count_nonzero(signal_to_noise > max(0.3, 1e-3 * signal_to_noise[-1]))
        return root @ rotation[:, ::-1][:, : np.clip(count, 1, _MOST_SCORES)]

    def coordinates(self, features: DistanceFeatures, directions: Array) -> tuple[Array, Array]:
        inverses = np.linalg.pinv(directions.T @ self.distance.grams @ directions)
        return np.matvec(
            inverses[features.version], features.pull @ directions
        ), self._scale_at_reading(features)

    def _scale_at_reading(self, features: DistanceFeatures) -> Array:
        return features.scale * np.exp(self.level(features.end))

    def reading(self, features: DistanceFeatures) -> tuple[Array, Array]:
        speed = self.distance.squared_speed(features.end)
        return features.reading, np.sqrt(self._scale_at_reading(features) / speed)

    def _shape(self, excess: Tensor, scale: Tensor, xp: ModuleType) -> Tensor:
        if np.isinf(self.dof):
            return excess * (-0.5 / scale)
        base = xp.maximum(excess, 0) * (1 / (self.dof * scale))
        base += 1
        return quick_log(base, xp) * (-(self.dof + 1) / 2)

    def _varying(self, excess: Tensor, row: DistanceFeatures, y: Tensor, xp: ModuleType) -> Tensor:
        growth = xp.maximum((y - row.end) * row.drift, 0) ** 2 / row.scale
        growth += xp.exp(self.level(y, xp)) if self.level.varies else 1
        return self._shape(excess, row.scale * growth, xp) - 0.5 * xp.log(growth)

    def _excess(self, features: DistanceFeatures) -> RowFunction:
        return self.distance.along_y(features.pull, features.version, features.lowest)

    def along_y(self, features: DistanceFeatures) -> RowFunction:
        excess_at = self._excess(features)

        def log_likelihood(rows: Array, y: Array) -> Array:
            excess = excess_at(rows, y)
            if self.level.varies:
                logs = self.level(y)
                values = self._shape(excess * np.exp(-logs), features.scale[rows, None], np)
                values -= 0.5 * logs
            else:
                values = self._shape(excess, features.scale[rows, None], np)
            # Few rows drift, so only they pay for it.
            far = np.flatnonzero(features.drift[rows])
            if len(far):
                columns = features.map(lambda column: column[rows[far], None])
                values[far] = self._varying(excess[far], columns, y if y.ndim == 1 else y[far], np)
            return values

        return log_likelihood

    def at(self, features: DistanceFeatures, y: Tensor, xp: ModuleType) -> Tensor:
        basis = self.distance.basis(y, xp)
        distance = (basis * (basis @ self.distance.grams[0] - 2 * features.pull)).sum(-1)
        return self._varying(distance - features.lowest, features, y, xp)
