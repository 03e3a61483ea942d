"""What either way of fitting X = r(Y) + noise hands on to the likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.distance import Distance
from bayescal.core.doubt import Doubt
from bayescal.core.noise import LevelLaw
from bayescal.inverse.projection import Projections, Pulls
from bayescal.inverse.spectral_model import Described


@dataclass
class CrossFit:
    """The statistics of calibration rows, each from a fit that did not see it."""

    distance: Distance
    rows: Array
    versions: Array
    statistics: Pulls


@stored("surface")
@dataclass
class Surface:
    """The cross-validation of every candidate: arrays of shape (views, bandwidths, components)."""

    views: list[str]
    bandwidths: Array
    n_components: Array
    loss: Array
    weights: Array
    is_error: bool
    """Whether the loss is an RMSECV, as opposed to a negative log density."""

    def among(self, views: list[str]) -> "Surface":
        """The surface over more views, of which those that were not fitted have no loss."""
        if views == self.views:
            return self
        loss = np.full((len(views), *self.loss.shape[1:]), np.nan)
        weights, places = np.zeros(loss.shape), [views.index(name) for name in self.views]
        loss[places], weights[places] = self.loss, self.weights
        return replace(self, views=views, loss=loss, weights=weights)


@dataclass
class Choice:
    """What cross-validation chose. Versions are the fit to all rows, then those without a fold."""

    weights: Array
    """(versions, bandwidths, c), for c floors of all the views."""
    temperatures: Array
    ranks: Array
    """In how many directions r moves, in each version."""
    loss: Array

    def for_folds(self, count: int) -> "Choice":
        """The final choice, for holding out other folds without choosing again."""
        final = np.zeros(1 + count, dtype=int)
        return replace(self, weights=self.weights[final], ranks=self.ranks[final])


@dataclass
class SpectrumFit:
    projections: Projections
    distance: Distance
    cross_fit: CrossFit
    surface: Surface
    spectral: list[Described]
    doubt: Doubt | None
    """None where the method takes r as known."""
    straight: CrossFit | None = None
    """If r bends, the same rows as read with a straight r."""
    choice: Choice | None = None


@dataclass
class Weighting:
    """How much each row counts in fitting r and the noise."""

    level: LevelLaw
    tails: Array
    """Below one for rows whose held-out errors are unusually large."""

    def weights(self, y: Array) -> Array:
        weights = self.tails * np.exp(-self.level(y))
        return weights / weights.mean()
