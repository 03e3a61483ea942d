"""One analyte's fitted model on plain arrays: what every estimator produces."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescal.maths import Array
from bayescal.maths.fitted import CrossFit, SpectrumFit, Surface
from bayescal.maths.likelihood import Likelihood
from bayescal.maths.standards import Standards
from bayescal.maths.tempering import Tempering, calibrate, robust_sd

_GROSS_ERROR = 6.0
_MOST_SET_ASIDE = 0.1


@dataclass
class Model:
    read: Callable[[Array], Array]
    """From spectra to statistics. It is a dataclass, so that it can be saved."""
    likelihood: Likelihood
    held_out_rows: Array
    """The calibration rows that were cross-fitted, in rising order: all, up to 20,000."""
    held_out_features: Array
    held_out_likelihood: Likelihood
    set_aside: Array
    """Calibration rows that were too far off to take part in fitting r and the noise."""
    surface: Surface | None = None

    def features(self, spectra: Array) -> Array:
        """The features of single scans."""
        return self.likelihood.features(self.read(spectra), np.ones(len(spectra)))


def fit_model(
    standards: Standards,
    fit: Callable[[Standards], SpectrumFit],
    fixed: Tempering,
    robust: bool = False,
    widens: bool = True,
    extra: Array | None = None,
) -> Model:
    """Fit r and the noise, then calibrate the likelihood on the cross-fitted rows.

    With `robust`, gross outliers are set aside and the fit is repeated. They still count in
    the calibration, where they fatten the tails. `extra` holds each row's covariates and misfit,
    where scores stand in for spectra.
    """
    fitted = fit(standards)
    set_aside = _gross_outliers(fitted.cross_fit, standards) if robust else np.empty(0, dtype=int)
    if len(set_aside):
        kept = np.delete(np.arange(len(standards.y)), set_aside)
        fitted = fit(standards.subset(kept))
        rest = fitted.cross_fit
        fitted.cross_fit = CrossFit(
            rest.distance,
            np.append(kept[rest.rows], set_aside),
            np.append(rest.versions, np.zeros_like(set_aside)),
            np.vstack([rest.statistics, fitted.projections(standards.spectra[set_aside])]),
        )
    cross_fit = fitted.cross_fit
    if extra is not None:
        cross_fit.statistics = np.hstack([cross_fit.statistics, extra[cross_fit.rows]])
    held_out = calibrate(cross_fit, standards.y, standards.specimens, fixed)
    if not widens:
        held_out.levels = None
    order = np.argsort(cross_fit.rows)
    features = held_out.features(
        cross_fit.statistics[order], np.ones(len(order)), cross_fit.versions[order]
    )
    likelihood = replace(held_out, distance=fitted.distance)
    return Model(
        fitted.projections,
        likelihood,
        cross_fit.rows[order],
        features,
        held_out,
        set_aside,
        fitted.surface,
    )


def _gross_outliers(cross_fit: CrossFit, standards: Standards) -> Array:
    """The few rows whose held-out error is far beyond the rest, and beyond their own misfit."""
    distance, truth = cross_fit.distance, standards.y[cross_fit.rows]
    pulls, constant = cross_fit.statistics[:, :-1], cross_fit.statistics[:, -1]
    _, lowest = distance.minimum(pulls, cross_fit.versions)
    excess_at = distance.along_y(pulls, cross_fit.versions, lowest)
    errors = np.sqrt(np.maximum(excess_at(np.arange(len(truth)), truth[:, None])[:, 0], 0))
    misfit = np.maximum(constant + lowest, 0)
    # An unusual spectrum is expected to be read badly, and is worth keeping for that very reason.
    errors /= np.maximum(misfit / max(np.median(misfit), np.median(errors) ** 2, 1e-300), 1) ** 0.5
    limit = _GROSS_ERROR * robust_sd(errors) * (1 + 5 / len(truth))
    worst = np.argsort(-errors)[: int(_MOST_SET_ASIDE * len(truth))]
    outliers = np.sort(cross_fit.rows[worst[errors[worst] > limit]])
    kept = np.delete(np.arange(len(standards.y)), outliers)
    usable = np.ptp(standards.y[kept]) > 0 and np.ptp(standards.blocks[kept]) > 0
    return outliers if usable else outliers[:0]
