"""Gaussian processes that learn which regions, or which components, of a spectrum matter."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescal._util.arrays import Array
from bayescal._util.chunks import map_rows, on_one_thread
from bayescal._util.parameters import one_of, whole
from bayescal._util.stored import stored
from bayescal.inputs.folds import assign_folds, number_by_appearance, splits
from bayescal.learners import kernels as gp
from bayescal.learners import relevance
from bayescal.learners.base import Learner, Standardiser, in_chunks
from bayescal.learners.regression_paths import principal_axes

MOST_EXACT_ROWS = 2000
"""With more rows, the kernel is approximated through this many of them."""
_MOST_LEARNING_ROWS = 1500
_FOLDS = 3
# A linear response may need only a few narrow bands, which take longer to single out.
_STEPS = {"linear": 8, "matern": 4}
# On all rows, where no fold checks them. A Matern process would use them to snap to the blanks.
_FINAL_STEPS = {"linear": 2, "matern": 0}
_COMPONENTS = 20
# The starting length scale, in root mean square distances between spectra.
_LENGTH = 2.7
# How far evidence is pooled, as a share of the channels.
_REACH = {"linear": 0.012, "matern": 0.024}


@stored("process")
@dataclass
class Process:
    """A fitted process, whose features are `(standardiser(spectra) @ axes) * scales`.

    It refers to the spectra as given, which several processes can then share, and works out its
    n x n factor again when that is first needed instead of saving it.
    """

    kernel: str
    standardiser: Standardiser
    axes: Array | None
    scales: Array
    spectra: Array
    noise: gp.BlockNoise
    new_noise: float
    dual: Array
    mean: float
    amplitude: float

    def features(self, spectra: Array) -> Array:
        curves = self.standardiser(spectra)
        return (curves if self.axes is None else curves @ self.axes) * self.scales

    @cached_property
    def landmarks(self) -> Array:
        return self.features(self.spectra)

    @cached_property
    def inverse_factor(self) -> Array:
        signal = gp.covariance(self.kernel, self.landmarks, self.landmarks)
        return gp.inverse_factor(self.noise.factor(signal))

    def means(self, spectra: Array) -> Array:
        cross = gp.covariance(self.kernel, self.features(spectra), self.landmarks)
        return self.mean + cross @ self.dual

    @on_one_thread()
    def moments(self, spectra: Array) -> Array:
        """Columns of predictive mean and variance."""
        rows = self.features(spectra)
        cross = gp.covariance(self.kernel, rows, self.landmarks)
        means = self.mean + cross @ self.dual
        variances = (
            gp.latent_variance(self.kernel, self.inverse_factor, cross, rows) + self.new_noise
        )
        return np.column_stack([means, self.amplitude * variances])


@stored("gaussian_process")
class GaussianProcess(Learner):
    """y = f(weighted spectrum) + noise, with the weights learned from the evidence.

    Weights are learned on each of three training folds, and their geometric mean is used, after
    two more steps on all rows if the kernel is linear.
    Rows of one group share part of their noise, and outlying rows are given more.

    Parameters
    ----------
    pretreatment
        "raw", "snv", "d1" or "d2", or several joined by "+".
    kernel
        "matern" (5/2) or "linear".
    relevance
        Weight "regions" of the autoscaled spectrum, or its leading principal "components".
    steps
        How many times the weights are refined: by default four, or eight with the linear kernel.
        With 0 they stay equal.

    Attributes
    ----------
    relevance_
        The weight of each channel or component, the largest being 1.
    cross_fitted_, cross_fitted_std_
        Each training row's prediction, from weights and a fit that did not see its group.

    Examples
    --------
    >>> import bayescal as bc
    >>> data = bc.datasets.load_tecator()
    >>> GaussianProcess("d1").fit(data["spectra"].values, data["fat"].values).relevance_.shape
    (100,)
    """

    def __init__(
        self,
        pretreatment: str = "raw",
        kernel: str = "matern",
        relevance: str = "regions",
        steps: int | None = None,
    ) -> None:
        super().__init__(pretreatment)
        self.kernel = kernel
        self.relevance = relevance
        self.steps = steps

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictive mean and, if asked, the standard deviation of a new reference value."""
        if not return_std:
            return super().predict(X)
        return self.mean_and_sd(self._checked(X))

    def mean_and_sd(self, spectra: Array) -> tuple[Array, Array]:
        """As `predict` with `return_std`, for spectra that are known to be sound."""
        return self._in_units(
            map_rows(self.process_.moments, max(self.process_.spectra.shape), spectra)
        )

    @property
    def coef_(self) -> Array:
        """With the linear kernel, the coefficients in y's units per unit of pretreated spectrum."""
        if self.kernel != "linear":
            raise AttributeError('Only a process with kernel="linear" has coef_.')
        process = self.process_
        slopes = process.dual @ process.landmarks * process.scales
        slopes = slopes if process.axes is None else process.axes @ slopes
        return slopes * self.y_scale_.unit / process.standardiser.scale

    def share_spectra(self, spectra: Array) -> None:
        """Refer to `spectra`, which must not change, in place of an equal copy of them."""
        if np.array_equal(self.process_.spectra, spectra):
            self.process_.spectra = spectra

    def _predict(self, spectra: Array) -> Array:
        return self.process_.means(spectra)

    def _in_units(self, moments: Array) -> tuple[Array, Array]:
        return self.y_scale_.inverse(moments[:, 0]), self.y_scale_.unit * np.sqrt(moments[:, 1])

    def _fit(self, curves: Array, y: Array, blocks: Array, spectra: Array) -> None:
        self._check_settings()
        axes, scales = self._starting_metric(curves)
        features = (curves if axes is None else curves @ axes) * scales
        folds = list(splits(assign_folds(blocks, y, _FOLDS)))
        states, final, distinct = self._learn(features, y, blocks, [train for train, _ in folds])

        def condition(state: relevance.Relevance, rows: Array) -> Process:
            """Fit `rows`, exactly if there are few enough."""
            kept = _spread_over(rows, y, MOST_EXACT_ROWS)
            landmarks = features[kept] * state.weights
            noise, new_noise = state.noise(blocks).of(kept), state.own + state.shared
            factor = noise.factor(gp.covariance(self.kernel, landmarks, landmarks))
            dual, mean = gp.solve(factor, y[kept])
            amplitude = gp.amplitude_of(dual, y[kept]) / distinct
            if len(kept) < len(rows):
                weighted = features[rows] * state.weights
                dual, mean = gp.solve_low_rank(self.kernel, weighted, y[rows], landmarks, new_noise)
            metric = self.kernel, self.standardiser_, axes, scales * state.weights
            return Process(*metric, spectra[kept], noise, new_noise, dual, mean, amplitude)

        moments = np.empty((len(y), 2))
        for state, (train, held) in zip(states, folds, strict=True):
            if len(y) <= MOST_EXACT_ROWS:
                moments[held] = _left_out_moments(self.kernel, features, y, blocks, state)[held]
                moments[held, 1] /= distinct
            else:
                moments[held] = in_chunks(condition(state, train).moments, spectra[held])
        self.cross_fitted_, self.cross_fitted_std_ = self._in_units(moments)

        self.relevance_ = final.weights / final.weights.max()
        self.process_ = condition(final, np.arange(len(y)))

    def _starting_metric(self, curves: Array) -> tuple[Array | None, Array]:
        """Autoscaled channels, or components whitened half way."""
        if self.relevance == "components":
            axes, spreads = principal_axes(curves, min(_COMPONENTS, max(len(curves) // 3, 2)))
            scales = spreads**-0.5
        else:
            axes, spreads = None, curves.std(axis=0)
            scales = self.standardiser_.autoscaling(spreads)
        distance = np.sqrt(2) * (np.linalg.norm(scales * spreads) or 1.0)
        return axes, scales / (_LENGTH * distance)

    def _learn(
        self, features: Array, y: Array, blocks: Array, trainings: list[Array]
    ) -> tuple[list[relevance.Relevance], relevance.Relevance, float]:
        """Each training fold's weights, the final ones, and the share of rows that are no repeats.

        Outliers are marked on all rows, alike for each fold.
        """
        sample = _spread_over(np.arange(len(y)), y, _MOST_LEARNING_ROWS)
        firsts = sample[relevance.first_scans(features[sample], y[sample], blocks[sample])]
        distinct, scans = np.unique(firsts, return_counts=True)
        start = relevance.starting_point(
            self.kernel, features[distinct], y[distinct], blocks[distinct]
        )
        reach = round(_REACH[self.kernel] * features.shape[1]) * (self.relevance == "regions")

        def learn(rows: Array, start: relevance.Relevance, steps: int) -> relevance.Relevance:
            data = features[rows], y[rows], number_by_appearance(blocks[rows])
            return relevance.learn(self.kernel, *data, start, reach, steps)

        steps = _STEPS[self.kernel] if self.steps is None else self.steps
        states, excess = [], np.zeros(len(y))
        for train in trainings:
            rows = np.intersect1d(train, distinct, assume_unique=True)
            states.append(learn(rows, start, steps))
            excess[rows] += states[-1].excess / (len(trainings) - 1)
        final = learn(
            distinct, relevance.geometric_mean(states), min(steps, _FINAL_STEPS[self.kernel])
        )
        # Together, the scans of an outlying specimen count as little as one of them would.
        excess[distinct] *= scans
        excess[sample] = excess[firsts]
        *states, final = (replace(state, excess=excess) for state in (*states, final))
        return states, final, len(distinct) / len(sample)

    def _check_settings(self) -> None:
        one_of(gp.KERNELS).check(kernel=self.kernel)
        one_of(("regions", "components")).check(relevance=self.relevance)
        whole(0).or_none().check(steps=self.steps)


def _left_out_moments(
    kernel: str, features: Array, y: Array, blocks: Array, state: relevance.Relevance
) -> Array:
    weighted, noise = features * state.weights, state.noise(blocks)
    factor = noise.factor(gp.covariance(kernel, weighted, weighted))
    means, variances = gp.leave_blocks_out(factor, y, blocks)
    # A new row is not known to be an outlier.
    variances = np.maximum(variances - (noise.own - state.own), state.own)
    return np.column_stack([means, gp.amplitude_of(gp.solve(factor, y)[0], y) * variances])


def _spread_over(rows: Array, y: Array, most: int) -> Array:
    """At most `most` of `rows`, evenly spaced in the order of y."""
    if len(rows) <= most:
        return rows
    ranks = np.linspace(0, len(rows) - 1, most).round().astype(int)
    return np.sort(rows[np.argsort(y[rows], kind="stable")[ranks]])
