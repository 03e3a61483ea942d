"""How the noise's size differs between rows, and the weights in the fit that follow from it.

    variance(y) = (1 + ((y - least y) / knee)^2)^(power / 2)

A power of 0 is constant noise, 1 is counting noise, and 2 is a constant error plus one in
proportion to the content (Rocke and Lorenzato's two-component model).
"""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.curves import Tensor

# Tails heavy enough that a few wild rows decide nothing, at little cost on normal errors.
TAIL_DOF = 5.0
_POWERS = np.array([0.5, 1, 1.5, 2])
# As shares of the range of y. Standards seldom span more than four decades.
_KNEES = np.geomspace(1e-4, 1, 9)
_MOST_ROWS = 1000
_FEWEST_AT_THE_FOOT = 6
_MOST_CROWDING = 1.5
# In standard deviations: 95% of normal errors are within the first, and all within the second.
_ORDINARY_ERROR, _BLUNDER = 2, 6


def robust_sd(deviations: Array) -> float:
    """The standard deviation that Gaussian values with this median size would have."""
    return float(1.4826 * np.median(np.abs(deviations)))


def typical_square(squares: Array) -> Array:
    """About the scale of Student-t errors with these squares (rows first), whatever the wildest."""
    sizes = np.sqrt(squares)
    cap = 4 * np.partition(sizes, 2 * len(sizes) // 3, axis=0)[2 * len(sizes) // 3]
    return 1.25 * np.minimum(sizes, cap).mean(axis=0) ** 2


@stored("level_law")
@dataclass
class LevelLaw:
    """The log variance of the noise at each y, less its mean over the standards."""

    nodes: Array
    log_variances: Array

    @classmethod
    def constant(cls) -> "LevelLaw":
        return cls(np.zeros(1), np.zeros(1))

    @classmethod
    def of(cls, y: Array, squares: Array) -> "LevelLaw":
        """The posterior mean over a grid of laws, given squared errors at these y."""
        shares = np.append(0, np.geomspace(_KNEES[0] / 3, 2, 48))
        step = -(-len(y) // _MOST_ROWS)
        heights, squares = ((y - y.min()) / np.ptp(y))[::step], squares[::step, None]

        # Below the lowest few standards, nothing shows that the noise goes on falling.
        least = np.sort(heights)[:_FEWEST_AT_THE_FOOT][-1]

        def laws(heights: Array) -> Array:
            heights = np.maximum(heights, least)
            levels = 0.5 * np.log1p((heights[:, None] / _KNEES) ** 2)
            varying = (levels[..., None] * _POWERS).reshape(len(heights), -1)
            return np.column_stack([np.zeros(len(heights)), varying])

        logs = laws(heights)
        relative = (squares + 1e-300) * np.exp(-logs)
        scale = typical_square(relative)
        evidence = -0.5 * (logs.sum(axis=0) + len(logs) * np.log(scale))
        evidence -= (
            (TAIL_DOF + 1)
            / 2
            * np.log1p(np.minimum(relative / scale, _BLUNDER**2) / TAIL_DOF).sum(axis=0)
        )
        # Beforehand, constant noise is e times as likely as all the other laws together.
        evidence[0] += np.log(len(evidence) - 1) + 1
        chances = np.exp(evidence - evidence.max())
        chances /= chances.sum()
        if chances[0] > 0.5:
            return cls.constant()
        # The mean of the variances, not of their logarithms, errs on the wide side.
        at_nodes, at_rows = (
            np.log(np.exp(each) @ (chances * scale)) for each in (laws(shares), logs)
        )
        return cls(y.min() + shares * np.ptp(y), at_nodes - at_rows.mean())

    @property
    def varies(self) -> bool:
        return len(self.nodes) > 1

    def __call__(self, y: Tensor, xp: ModuleType = np) -> Tensor:
        return xp.interp(y, self.nodes, self.log_variances)


def uncrowded(y: Array, error: Array, prior: Array) -> Array:
    """How much say each row should have in judging a method whose errors have this size.

    Rows that crowd one value, as blanks do, would reward a method for favouring that value. So
    they count as no more than half as many again as the density `prior` expects there.
    """
    ordered = np.sort(y)
    seen = np.searchsorted(ordered, y + error, "right") - np.searchsorted(ordered, y - error)
    expected = 1 + 2 * error * len(y) * prior
    return np.minimum(1, _MOST_CROWDING * expected / seen)


def tail_weights(squares: Array) -> Array:
    """A Student-t's weights for these squared standardised errors; ordinary ones get one."""
    return np.minimum(1, (TAIL_DOF + _ORDINARY_ERROR**2) / (TAIL_DOF + squares))


def efficiency(used: Array, best: Array) -> float:
    """The precision of a mean under the weights `used`, over that under the `best`."""
    return float(used.sum() ** 2 / (best.sum() * np.sum(used**2 / best)))
