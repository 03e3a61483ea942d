"""Fit any regressor as a member of a stack, with a held-out prediction for every row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.inputs.folds import splits
from bayescal.inputs.scale import YScale
from bayescal.learners.gaussian_process import GaussianProcess
from bayescal.learners.routing import fit_arguments


@stored("member")
@dataclass
class Member:
    """A regressor fitted to y in its own units, which answers in standard units."""

    regressor: Any
    scale: YScale

    def __call__(self, spectra: Array) -> Array:
        """Columns of mean and log variance, which is NaN where the regressor gives none."""
        if isinstance(self.regressor, GaussianProcess):
            return self.standardised(*self.regressor.mean_and_sd(spectra))
        return self.standardised(np.reshape(self.regressor.predict(spectra.copy()), len(spectra)))

    def share_spectra(self, spectra: Array) -> None:
        if isinstance(self.regressor, GaussianProcess):
            self.regressor.share_spectra(spectra)

    def standardised(self, means: Array, sds: Array | float = np.nan) -> Array:
        log_variances = np.broadcast_to(2 * np.log(sds / self.scale.unit), len(means))
        return np.column_stack([self.scale.forward(means), log_variances])


def cross_fit(
    regressor: Any, spectra: Array, y: Array, scale: YScale, blocks: Array, folds: Array
) -> tuple[Member, Array] | str:
    """The fitted member and its held-out answers, or what went wrong."""

    def fitted(rows: Array | slice) -> Member:
        groups = fit_arguments(regressor, {"groups": blocks[rows]})
        model = clone(regressor)
        # A user's regressor may alter its input, which the other members share.
        model.fit(spectra[rows].copy(), y[rows].copy(), **groups)
        return Member(model, scale)

    try:
        member = fitted(slice(None))
        model = member.regressor
        if isinstance(model, GaussianProcess):
            held_out = member.standardised(model.cross_fitted_, model.cross_fitted_std_)
        else:
            held_out = np.empty((len(y), 2))
            for train, held in splits(folds):
                held_out[held] = fitted(train)(spectra[held])
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    if not (np.abs(held_out[:, 0]) < 1e100).all():
        return "It predicted values that are not finite."
    return member, held_out
