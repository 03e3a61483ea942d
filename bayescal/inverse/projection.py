"""From a spectrum to the few numbers that its likelihood depends on.

    Q(y) = b(y)' G b(y) - 2 g' b(y) + c

g is linear in each pretreated spectrum. c is a quadratic form, and matters only to the misfit.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.records import Rows
from bayescal._util.stored import stored
from bayescal.inverse.kinds import Kinds
from bayescal.pretreatments.linear import Products, Term
from bayescal.pretreatments.view import View


@dataclass
class Pulls(Rows):
    """What a spectrum adds to Q(y)."""

    pull: Array
    """g, shape (rows, k)."""
    constant: Array
    covariates: Array
    """(rows, c): logarithms of further things that the error's variance grows with."""

    @classmethod
    def of(cls, pull: Array, constant: Array) -> "Pulls":
        return cls(pull, constant, np.empty((len(pull), 0)))

    def add_covariate(self, values: Array) -> None:
        self.covariates = np.column_stack([self.covariates, values])


@stored("projection")
@dataclass
class Projection:
    """One view's share of g and c.

    With x the centred view: g = x @ pull, and c = floor_weight |x|^2 + weights . (x @ axes)^2.
    """

    view: View
    mean: Array
    pull: Array
    axes: Array | None = None
    """None for a view that adds nothing to c."""
    weights: Array = field(default_factory=lambda: np.empty(0))
    floor_weight: float = 0.0


@stored("projections")
@dataclass
class Projections:
    """Gives each spectrum's statistics, which are averaged over replicate scans."""

    parts: list[Projection]
    """The heaviest first."""
    signal: Array | None = None
    """G's pseudo-inverse, if the parts' c leave out what lies along r, which is g' G^+ g."""
    kinds: Kinds | None = None

    @cached_property
    def _products(self) -> Products:
        """Each part's columns are its pull, its axes, and for the heaviest those of the kinds."""
        columns = [[part.pull, *([] if part.axes is None else [part.axes])] for part in self.parts]
        columns[0] += [self.kinds.axes] if self.kinds else []
        return Products(
            [
                Term(part.view, part.mean, np.hstack(own), needs_length=part.floor_weight != 0)
                for part, own in zip(self.parts, columns, strict=True)
            ]
        )

    def __call__(self, spectra: Array) -> Pulls:
        k, found = self.parts[0].pull.shape[1], self._products(spectra)
        pulls = Pulls.of(np.zeros((len(spectra), k)), np.zeros(len(spectra)))
        for part, (products, squares) in zip(self.parts, found, strict=True):
            pulls.pull += products[:, :k]
            if part.axes is not None:
                on_axes = products[:, k : k + len(part.weights)]
                pulls.constant += part.floor_weight * squares + on_axes**2 @ part.weights
        if self.signal is not None:
            pulls.constant += np.vecdot(pulls.pull @ self.signal, pulls.pull)
        if self.kinds is not None:
            gains, leaning = self.kinds.gains, self.kinds.leaning
            scores = found[0][0][:, -self.kinds.axes.shape[1] :]
            if gains is not None:
                pulls.pull, added, shifts = gains.corrected(pulls.pull, scores)
                pulls.constant += added
                pulls.add_covariate(gains.doubt(shifts))
            if leaning is not None:
                pulls.add_covariate(scores @ leaning)
        return pulls
