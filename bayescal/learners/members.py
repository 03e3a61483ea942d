"""Fit any regressor as a member of a stack, with a held-out prediction for every row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from bayescal.learners.gaussian_process import GaussianProcess
from bayescal.maths import Array
from bayescal.maths.folds import splits


@dataclass
class Member:
    """A regressor fitted to y in its own units, which answers in standard units."""

    regressor: Any
    centre: float
    scale: float

    def __call__(self, spectra: Array) -> Array:
        """Columns of mean and log variance, which is NaN where the regressor gives none."""
        if isinstance(self.regressor, GaussianProcess):
            return self.standardised(*self.regressor.predict(spectra, return_std=True))
        return self.standardised(np.reshape(self.regressor.predict(spectra), len(spectra)))

    def standardised(self, means: Array, sds: Array | float = np.nan) -> Array:
        log_variances = np.broadcast_to(2 * np.log(sds / self.scale), len(means))
        return np.column_stack([(means - self.centre) / self.scale, log_variances])


def cross_fit(
    regressor: Any, spectra: Array, y: Array, blocks: Array, folds: Array
) -> tuple[Member, Array] | str:
    """The fitted member and its held-out answers, or what went wrong."""

    def fitted(rows: Array | slice) -> Member:
        groups = _group_arguments(regressor, blocks[rows])
        # A user's regressor may alter its input, which the other members share.
        inputs = spectra if isinstance(regressor, GaussianProcess) else spectra[rows].copy()
        model = clone(regressor)
        model.fit(inputs, y[rows].copy(), **groups)
        return Member(model, float(y.mean()), float(y.std()))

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


def _group_arguments(regressor: Any, groups: Array) -> dict[str, Array]:
    """How `groups` reaches this regressor's own tuning, if it can."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if has_fit_parameter(regressor, "groups"):
        return {"groups": groups}
    if get_config()["enable_metadata_routing"]:
        wanted = regressor.get_metadata_routing().consumes("fit", ["groups"])
        return dict.fromkeys(wanted, groups)
    if isinstance(regressor, Pipeline):
        step, last = regressor.steps[-1]
        return {f"{step}__{key}": groups for key in _group_arguments(last, groups)}
    # A search hands groups to its splitter, if that is one that takes them.
    splitter = getattr(regressor, "cv", None)
    if hasattr(regressor, "estimator") and hasattr(splitter, "get_metadata_routing"):
        return dict.fromkeys(splitter.get_metadata_routing().consumes("split", ["groups"]), groups)  # type: ignore[union-attr]
    return {}
