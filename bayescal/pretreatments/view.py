"""A pretreatment, followed by the weights that turn dot products into L2 inner products."""

from dataclasses import dataclass, field, replace

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.pretreatments.protocol import BuiltIn, Done, Pretreatment

FOCUSED = "+focused"


def channel_weights(axis: Array, gaps: tuple[int, ...]) -> Array | None:
    """Quadrature weights of mean one for the L2 inner product, or None on an even axis."""
    runs = [np.diff(run) for run in np.split(axis, gaps)]
    steps = np.concatenate(runs)
    if len(steps) < 2 or np.ptp(steps) < 0.01 * steps.mean():
        return None
    padded = [np.pad(run, 1, mode="edge") if len(run) else np.full(2, steps.min()) for run in runs]
    weights = np.concatenate([run[:-1] + run[1:] for run in padded])
    return weights / weights.mean()


@stored("view")
@dataclass
class View:
    pretreatment: Pretreatment = field(default_factory=BuiltIn)
    weights: Array | None = None

    @property
    def learns(self) -> bool:
        return self.pretreatment.learns

    @property
    def name(self) -> str:
        return self.pretreatment.name

    def fitted(self, spectra: Array, y: Array) -> "View":
        return replace(self, pretreatment=self.pretreatment.fitted(spectra, y))

    def root_weights(self, width: int) -> Array:
        """A transformer that changes the number of channels leaves the axis behind."""
        if self.weights is None or len(self.weights) != width:
            return np.ones(width)
        return np.sqrt(self.weights)

    def __call__(self, spectra: Array, done: Done | None = None) -> Array:
        treated = self.pretreatment(spectra, done)
        return treated if self.weights is None else treated * self.root_weights(treated.shape[1])


@stored("focused_view")
@dataclass
class FocusedView(View):
    """A view whose weights the fit learns, so as to favour the regions that tell of y."""

    @property
    def name(self) -> str:
        return self.pretreatment.name + FOCUSED
