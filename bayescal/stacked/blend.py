"""Combine members' predictions, with weights from their cross-fitted errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.noise import robust_sd
from bayescal.inputs.folds import splits

_SHRINKAGE = 0.1
_HUBER_SDS = 1.5
# Over the heaviest. A lighter member changes little, and slows every prediction as much as any.
_LEAST_WEIGHT = 0.1


def least_squares_weights(errors: Array, shrinkage: float) -> Array:
    """The weights, non-negative and summing to one, that minimise |errors @ weights|^2.

    `shrinkage` treats that share of each member's error as independent of the others', which
    spreads the weight over members that are about as good.
    """
    from scipy.optimize import nnls

    scatter = errors.T @ errors
    sizes = scatter.diagonal() + 1e-12 * (scatter.diagonal().max() or 1.0)
    scatter = (scatter + np.diag((shrinkage + 1e-9) * sizes)) / sizes.min()
    # Minimising w'Sw - 2 sum(w) over w >= 0 gives a multiple of the answer.
    factor = np.linalg.cholesky(scatter)
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(sizes))))[0]
    return weights / weights.sum()


def stacking_weights(errors: Array) -> Array:
    """Shrunk weights under Huber's loss, so that a few wild rows do not decide them."""
    weights = least_squares_weights(errors, _SHRINKAGE)
    for _ in range(4):
        misses = np.abs(errors @ weights)
        limit = _HUBER_SDS * robust_sd(misses) + 1e-12
        say = np.sqrt(limit / np.maximum(misses, limit))
        weights = least_squares_weights(errors * say[:, None], _SHRINKAGE)
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0
    return weights / weights.sum()


def selection_weights(errors: Array) -> Array:
    """All the weight on the member with the least squared error."""
    return np.eye(errors.shape[1])[np.argmin(np.sum(errors**2, axis=0))]


@stored("blend")
@dataclass
class Blend:
    """A weighted mean in which, row by row, a member counts for less the less sure it is."""

    weights: Array
    usual_log_variances: Array
    """NaN for a member that gives no variance."""

    def __call__(self, means: Array, log_variances: Array) -> tuple[Array, Array]:
        """The blend of (rows, members), and two columns that say how unsure it is.

        Those are the members' mean log variance above their usual, and the variance between
        their answers over the variance that each claims.
        """
        known = ~np.isnan(self.usual_log_variances)
        says = self.weights[known] / (self.weights[known].sum() or 1.0)
        doubts = log_variances - self.usual_log_variances
        doubt = doubts[:, known] @ says
        relative = np.where(known, doubts - doubt[:, None], 0)
        shares = self.weights * np.exp(-np.clip(relative, -50, 50) / 2)
        shares /= shares.sum(axis=1, keepdims=True)
        blend = np.vecdot(shares, means)
        dissent = np.vecdot(shares, (means - blend[:, None]) ** 2)
        dissent *= np.exp(np.minimum(-log_variances[:, known] @ says, 200))
        return blend, np.column_stack([doubt, dissent])

    def without_unused(self) -> "Blend":
        used = self.weights > 0
        return Blend(self.weights[used], self.usual_log_variances[used])


def fit_blend(
    means: Array,
    log_variances: Array,
    y: Array,
    sds: Array,
    folds: Array,
    weigh: Callable[[Array], Array],
) -> tuple[Blend, Array, Array]:
    """The blend, and each row's result from a blend whose weights did not see its fold.

    Errors are judged against `sds`, the size of the noise at each row's level.
    """
    errors, usual = (means - y[:, None]) / sds[:, None], np.median(log_variances, axis=0)
    values, doubts = np.empty(len(y)), np.empty((len(y), 2))
    for train, held in splits(folds):
        blend = Blend(weigh(errors[train]), usual)
        values[held], doubts[held] = blend(means[held], log_variances[held])
    return Blend(weigh(errors), usual), values, doubts
