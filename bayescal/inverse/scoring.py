"""Score candidates by their held-out log density of the true y, and by their mean's error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescal._util.arrays import Array
from bayescal.core.curves import Curve
from bayescal.core.doubt import Doubt
from bayescal.core.noise import LevelLaw, typical_square, uncrowded
from bayescal.core.priors import SmoothPrior
from bayescal.inputs.standards import Standards
from bayescal.inverse.quadratics import Quadratics

_OFFSETS_PER_SIDE = 8
_ROWS_PER_FOLD = 200
# This share of the score is the posterior mean's, as a normal log density. A heavy-tailed score
# alone would give up much squared error to be sharp on the easy rows.
_SHARE_OF_MEAN = 0.5
# In the candidates' usual root mean square error. Larger errors count as this.
_LARGEST_ERROR = 5


@dataclass
class Truths:
    """The held-out values that candidates are scored on, and the nodes to integrate over."""

    y: Array
    counts: Array
    """How many of them each fold has."""
    offsets: Array
    """(rows, nodes): from y to nodes that spread out from it. The middle one is zero."""
    curve: Curve
    prior: Array
    variances: Array
    """Of the noise at the nodes."""
    say: Array
    level: LevelLaw
    doubt: Doubt | None

    @classmethod
    def of(
        cls,
        standards: Standards,
        by_fold: list[Array],
        curve: Curve,
        level: LevelLaw,
        doubt: Doubt | None,
        least_error: float,
    ) -> "Truths":
        by_fold = [values[:_ROWS_PER_FOLD] for values in by_fold]
        rows = np.concatenate(by_fold)
        y, blocks = standards.y[rows], standards.blocks[rows]
        error, spread = least_error * np.exp(0.5 * level(y)), y.std()
        finest = np.clip(0.15 * error, 1e-6 * spread, 0.02 * spread)[:, None]
        side = finest * (4 * spread / finest) ** np.linspace(0, 1, _OFFSETS_PER_SIDE)
        offsets = np.hstack([-side[:, ::-1], np.zeros((len(y), 1)), side])
        nodes = y[:, None] + offsets
        density = np.exp(SmoothPrior.over(y).log_density(nodes))
        say = np.minimum(
            1 / np.bincount(blocks)[blocks], uncrowded(y, error, density[:, _OFFSETS_PER_SIDE])
        )
        counts = np.array([len(values) for values in by_fold])
        return cls(y, counts, offsets, curve, density, np.exp(level(nodes)), say, level, doubt)

    @cached_property
    def basis(self) -> Array:
        return self.curve(self.y)

    @cached_property
    def steps(self) -> Array:
        """In b(y), from each truth to its nodes."""
        return (self.curve(self.y[:, None] + self.offsets) - self.basis[:, None]).astype(np.float32)

    @cached_property
    def folds(self) -> list[slice]:
        stops = np.cumsum(self.counts)
        return list(map(slice, stops - self.counts, stops))

    def by_fold(self, values: Array) -> Array:
        """Weighted sums over each fold's rows."""
        return np.add.reduceat(self.say[:, None] * values, [rows.start for rows in self.folds])


def score_candidates(quadratics: Quadratics, truths: Truths) -> tuple[Array, Array]:
    """Each fold's summed score, (folds, c), and each candidate's temperature.

    A candidate's likelihood is a Student-t with five degrees of freedom, scaled to its own errors.
    """
    excess = _excess(quadratics, truths)
    # The floor stops a candidate that sees nothing, or everything, from dividing by zero.
    at_truth, beside = excess[:, _OFFSETS_PER_SIDE], excess[:, _OFFSETS_PER_SIDE + 1]
    temperature = typical_square(at_truth + 0.1 * beside) + 1e-9
    excess *= 1 / (5 * temperature)
    excess += 1
    np.reciprocal(np.minimum(excess, 1e9, out=excess), out=excess)
    excess *= excess * excess

    density = truths.prior / np.sqrt(truths.variances)
    weights = density * np.gradient(truths.offsets, axis=1)
    rule = np.stack([weights, weights * truths.offsets], axis=1, dtype=np.float32)
    total, moment = (rule @ excess).swapaxes(0, 1)
    log_density = np.log(excess[:, _OFFSETS_PER_SIDE] / total, dtype=float)
    log_density += np.log(density[:, _OFFSETS_PER_SIDE, None])
    squares = (moment / total).astype(float) ** 2
    squares = np.minimum(squares, _LARGEST_ERROR**2 * np.median(squares.mean(axis=0)))
    size = truths.say @ squares / truths.say.sum() + 1e-300
    of_mean = -0.5 * (np.log(size) + squares / size)
    log_density += _SHARE_OF_MEAN * (of_mean - log_density)
    if truths.doubt is not None:
        # Unknowns lie between the standards. Where those repeat a few levels, a bend that snaps
        # to them would otherwise pay nothing for the doubt that it leaves there.
        middles, unit = truths.doubt.between_standards
        bends = truths.doubt.squared_curvature(truths.curve, quadratics.grams[0])
        log_density -= 0.5 * np.log1p(
            np.outer(unit * np.exp(-truths.level(middles)), bends / temperature)
        ).mean(axis=0)
    return truths.by_fold(log_density), temperature.astype(float)


def _excess(quadratics: Quadratics, truths: Truths) -> Array:
    """Q less its least value, over the noise's variance: (rows, nodes, c).

    With s the step in b(y) from the truth, Q rises by s'Gs + 2 s'(Gb - g). In that form nothing
    large cancels, so single precision serves.
    """
    _, c, k, _ = quadratics.grams.shape
    steps = np.ascontiguousarray(truths.steps[..., :k])
    excess = np.empty((*steps.shape[:2], c), dtype=np.float32)
    for rows, grams, pulls in zip(truths.folds, quadratics.grams, quadratics.pulls, strict=True):
        b, s = truths.basis[rows, :k], steps[rows]
        slopes = (b @ grams - pulls[:, : len(b)]).transpose(1, 2, 0).astype(np.float32, order="C")
        np.matmul(2 * s, slopes, out=excess[rows])
        products = np.einsum("rni,rnj->rnij", s, s).reshape(-1, k * k)
        excess[rows] += (products @ grams.reshape(c, -1).T.astype(np.float32)).reshape(
            len(b), -1, c
        )
    excess -= excess.min(axis=1, keepdims=True)
    if truths.level.varies:
        excess *= (1 / truths.variances).astype(np.float32)[..., None]
    return excess
