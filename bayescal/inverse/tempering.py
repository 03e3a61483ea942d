"""Calibrate the likelihood on cross-fitted spectra, so that its intervals mean what they say."""

from dataclasses import dataclass, replace

import numpy as np

from bayescal._util.arrays import Array
from bayescal.core.doubt import Doubt
from bayescal.core.noise import LevelLaw
from bayescal.core.priors import SmoothPrior
from bayescal.core.quadrature import integrate
from bayescal.inputs.folds import block_means, evenly, number_by_appearance
from bayescal.inputs.standards import Standards
from bayescal.inverse.errors import Errors
from bayescal.inverse.likelihood import DistanceFeatures, DistanceLikelihood, NoiseScale

# Enough to fix the scale within a few per cent.
_MOST_ROWS = 800
# In standard deviations.
_LARGEST_BLUNDER = 12.0


@dataclass
class Tempering:
    """The parts of the likelihood to hold fixed. None means that it is fitted."""

    temperature: float | None = None
    dof: float | None = None
    misfit_power: float | None = None
    level_power: float | None = None


def calibrate(
    errors: Errors,
    standards: Standards,
    set_aside: Array,
    fixed: Tempering,
    level: LevelLaw,
    doubt: Doubt | None,
    n_independent: float,
) -> tuple[DistanceLikelihood, DistanceFeatures]:
    """The likelihood under which the true y of the cross-fitted rows is most probable.

    Also returns those rows' features.
    """
    cross_fit, truth, best_y, lowest = errors.cross_fit, errors.truth, errors.best_y, errors.lowest
    distance, statistics, versions = cross_fit.distance, cross_fit.statistics, cross_fit.versions
    covariates, misfit = statistics.covariates, errors.misfit
    y = np.delete(standards.y, set_aside)
    specimens = number_by_appearance(standards.specimens[cross_fit.rows])
    n_specimens = int(specimens.max()) + 1
    excess_at = distance.along_y(statistics.pull, versions, lowest)
    variances, coldest = np.exp(level(best_y)), errors.coldest
    temperature = errors.temperature(level)
    doubts = errors.doubts(doubt, temperature * variances) / variances
    # A blunder says that blunders happen. Its size says nothing about the other rows.
    most = _LARGEST_BLUNDER**2 * temperature * np.exp(level(truth))
    excess = np.where(
        np.isin(cross_fit.rows, set_aside), np.minimum(errors.excess, most), errors.excess
    )
    # On scores, or with as many basis functions as channels, the misfit is only rounding error.
    typical_misfit = float(max(np.median(misfit), 0.5 * temperature))
    span = np.array([y.min(), y.max()])
    scale = NoiseScale(
        np.empty(0), np.empty(0), typical_misfit, np.median(covariates, axis=0), span
    )
    design = scale.design(best_y, misfit, covariates)

    sample = np.argsort(truth, kind="stable")[evenly(len(truth), _MOST_ROWS)]
    prior = SmoothPrior.over(y)
    cells = integrate(
        lambda rows, at: (
            -3
            * np.log1p(
                np.maximum(excess_at(sample[rows], at), 0)
                / (5 * (temperature + doubts[sample[rows], None]) * variances[sample[rows], None])
            )
        ),
        len(sample),
        prior,
        span,
        rough=True,
    )
    nodes = cells.left + cells.width / 2
    objective = _Objective(
        design[sample],
        np.column_stack([excess[sample], np.maximum(excess_at(sample, nodes), 0)]),
        level(np.column_stack([truth[sample], nodes])),
        cells.width * np.exp(prior.log_density(nodes)),
        1 / np.bincount(specimens)[specimens[sample]],
        doubts[sample],
    )
    coefficients, covariance, stretch, dof = objective.maximise(temperature, coldest, fixed)
    signed = np.sign(best_y - truth) * np.sqrt(
        excess / variances / (np.exp(design @ coefficients) + doubts)
    )
    if fixed.dof is None:
        # The degrees of freedom allow for this doubt, so the scale's average must not do so again.
        coefficients[0] -= covariance[0, 0] / 2
    if fixed.temperature is None:
        covariance[0, 0] += 2 * (1 / n_independent - 1 / n_specimens)
    if fixed.dof is None:
        # A scale whose logarithm has variance v is worth 2 / v degrees of freedom.
        dof = max(1 / (1 / dof + covariance[0, 0] / 2), 2.0)
    likelihood = DistanceLikelihood(
        distance,
        replace(scale, coefficients=coefficients, covariance=covariance),
        replace(level, log_variances=stretch * level.log_variances),
        float(dof),
        shared_by_scans(signed, specimens),
        doubt,
    )
    scans = np.ones(len(truth))
    return likelihood, likelihood.features_at(best_y, lowest, statistics, scans, versions)


@dataclass
class _Objective:
    """The log posterior density of the true values, as a function of the tempering."""

    design: Array
    excess: Array
    """(rows, 1 + nodes): at the truth, then at the nodes."""
    levels: Array
    """The law's log variance at the same places."""
    node_weights: Array
    row_weights: Array
    doubts: Array

    def maximise(
        self, temperature: float, coldest: float, fixed: Tempering
    ) -> tuple[Array, Array, float, float]:
        """The coefficients and their covariance, a factor on the law, and the dof."""
        from scipy.optimize import minimize

        extra = self.design.shape[1] - 3
        # Weak priors on the coefficients, on the factor on the law, and on log(dof - 2).
        means = np.array([np.log(temperature), 0.7, 0, *[0.3] * extra, 1, 1.5])
        sds = np.array([5, 0.5, 0.15, *[0.5] * extra, 0.2, 1])
        bounds = np.array(
            [(np.log(coldest), 99), (0, 1.5), (-3, 3), *[(0, 2.5)] * extra, (0, 1.2), (-3, 5)],
            float,
        )
        held = [
            None if fixed.temperature is None else np.log(fixed.temperature),
            fixed.misfit_power,
            fixed.level_power,
            *[None] * extra,
            None if self.levels.any() else 1.0,
            None if fixed.dof is None else np.log(np.clip(fixed.dof - 2, 1e-3, 1e6)),
        ]
        for index, value in enumerate(held):
            if value is not None:
                bounds[index] = means[index] = value

        def loss(parameters: Array) -> tuple[float, Array]:
            value, gradient = self._log_density(
                parameters[:-2], parameters[-2], 2 + np.exp(parameters[-1])
            )
            z = (parameters - means) / sds
            return 0.5 * z @ z - value, z / sds - gradient

        best = means
        if None in held:
            options = {"ftol": 1e-7, "gtol": 1e-2}
            best = minimize(loss, means, jac=True, bounds=bounds, options=options).x
        dof = 2 + np.exp(best[-1])
        # Fisher's information about the log of a Student-t's squared scale.
        information = dof / (2 * dof + 6) * (self.design.T * self.row_weights) @ self.design
        free = np.array([value is None for value in held[:-2]])
        precision = (information + np.diag(sds[:-2] ** -2.0))[free][:, free]
        covariance = np.zeros_like(information)
        covariance[np.ix_(free, free)] = np.linalg.inv(precision)
        return best[:-2], covariance, best[-2], fixed.dof or dof

    def _log_density(self, coefficients: Array, stretch: float, dof: float) -> tuple[float, Array]:
        """The value, and its gradient in the coefficients, the stretch and log(dof - 2)."""
        noise = np.exp(np.clip(self.design @ coefficients, -99, 99))
        power = (dof + 1) / 2
        bases = (
            1
            + self.excess * np.exp(-stretch * self.levels) / (dof * (noise + self.doubts))[:, None]
        )
        logs = np.log(bases)
        log_likelihood = -power * logs - 0.5 * stretch * self.levels
        mass = self.node_weights * np.exp(log_likelihood[:, 1:])
        total = mass.sum(axis=1) + 1e-300
        value = self.row_weights @ (log_likelihood[:, 0] - np.log(total))
        # Each derivative is its value at the truth, less its posterior mean.
        signs = np.column_stack([self.row_weights, mass * (-self.row_weights / total)[:, None]])
        by_log_scale = signs * (dof / 2 - power / bases)
        by_row = by_log_scale.sum(axis=1)
        by_dof = (by_row.sum() / dof - np.vdot(signs, logs) / 2) * (dof - 2)
        by_coefficient = (by_row * noise / (noise + self.doubts)) @ self.design
        return value, np.array([*by_coefficient, np.vdot(by_log_scale, self.levels), by_dof])


def shared_by_scans(errors: Array, specimens: Array) -> float:
    """The share of the error variance that scans of one specimen have in common.

    Without replicates it is one, so that more scans claim no gain. Otherwise it is the
    intraclass correlation, raised by half its standard error.
    """
    sizes = np.bincount(specimens)
    repeated = sizes[specimens] > 1
    pairs = (sizes * (sizes - 1)).sum() / 2
    if pairs == 0 or not errors[repeated].any():
        return 1.0
    errors = np.clip(errors, -4, 4)
    deviations = errors - block_means(errors, specimens)[specimens]
    within = deviations @ deviations / (sizes - 1).sum()
    shared = np.clip(1 - within / np.mean(errors[repeated] ** 2), 0, 1)
    standard_error = (1 - shared) * (1 + (sizes[sizes > 1].mean() - 1) * shared) / np.sqrt(pairs)
    return float(min(1, shared + standard_error / 2))
