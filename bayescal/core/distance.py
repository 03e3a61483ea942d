"""Q(y), the squared Mahalanobis distance from a spectrum to r(y), as a function of y."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.stored import stored
from bayescal.core.curves import Curve

type RowFunction = Callable[[Array, Array], Array]
"""f(rows, y): a function of y for each row. y has shape (rows, points), or (points,) if shared."""

_NEWTON_STEPS = 7
_FARTHEST = 1e9
_TIE = 1e-7


@stored("distance")
@dataclass
class Distance:
    """Q(y) = b(y)' G b(y) - 2 g' b(y) + c, for r(y) = C b(y) and noise covariance S.

    G = C' S^-1 C belongs to the calibration. A spectrum enters through g = C' S^-1 x, its
    `pull`, and through c = x' S^-1 x, which the methods here leave out.
    """

    basis: Curve
    grams: Array
    """(versions, k, k). G as fitted to the whole calibration, or without one of its folds."""

    @cached_property
    def _squares(self) -> Array:
        """b' G b on each piece, shape (7 powers, versions, pieces)."""
        coefficients = self.basis.coefficients
        products = coefficients @ self.grams[:, None] @ coefficients.mT
        squares = np.zeros((7, *products.shape[:2]))
        for power in range(4):
            squares[power : power + 4] += products[:, :, power].transpose(2, 0, 1)
        return squares

    @cached_property
    def _line(self) -> tuple[float, float] | None:
        """If r is straight, b's value at zero and its slope. Q is then a parabola."""
        value, slope, bend = self.basis.coefficients[..., 0].T[:3]
        if self.grams.shape[-1] > 1 or np.abs(bend).max() > 1e-9 or self.grams.min() <= 0:
            return None
        return value[0] - slope[0] * self.basis.knots[0], slope[0]

    @cached_property
    def scan(self) -> Array:
        """Where the search for minima starts: several values on each piece of r."""
        knots = self.basis.knots
        count = max(len(knots), 33)
        return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(knots)), knots)

    def _polynomials(self, pulls: Array, versions: Array) -> Array:
        """Shape (7 powers, rows x pieces)."""
        table = self._squares.take(versions, axis=1)
        table[:4] += pulls @ np.ascontiguousarray(-2 * self.basis.coefficients.transpose(1, 2, 0))
        return table.reshape(7, -1)

    def _at_shared(self, pulls: Array, versions: Array, y: Array) -> Array:
        basis = self.basis(y)
        values = pulls @ (-2 * basis.T)
        values += np.vecdot(basis @ self.grams, basis)[versions]
        return values

    def along_y(self, pulls: Array, versions: Array, lowest: Array) -> RowFunction:
        """Q - c - lowest, for these spectra."""
        if self._line is not None:
            best_y, least = self.minimum(pulls, versions)
            steepness = self._line[1] ** 2 * self.grams[versions, 0]
            gap, best_y = (least - lowest)[:, None], best_y[:, None]
            return lambda rows, y: np.square(y - best_y[rows]) * steepness[rows] + gap[rows]
        table = self._polynomials(pulls, versions)
        table[0] -= np.repeat(lowest, len(self.basis.coefficients))

        def evaluate(rows: Array, y: Array) -> Array:
            if y.ndim == 1:
                return self._at_shared(pulls[rows], versions[rows], y) - lowest[rows, None]
            index, offset = self.basis.locate(y)
            index += rows[:, None] * len(self.basis.coefficients)
            values = table[-1].take(index)
            for coefficients in table[-2::-1]:
                values *= offset
                values += coefficients.take(index)
            return values

        return evaluate

    def minimum(self, pulls: Array, versions: Array) -> tuple[Array, Array]:
        """Where Q is least over the whole real line, and Q - c there."""
        if self._line is not None:
            b = pulls[:, 0] / self.grams[versions, 0, 0]
            return (b - self._line[0]) / self._line[1], -b * pulls[:, 0]
        values = self._at_shared(pulls, versions, self.scan)
        rows, nodes = local_maxima(-values)
        fences = np.concatenate([[-_FARTHEST], self.scan, [_FARTHEST]])
        low, y, high = fences[nodes], fences[nodes + 1], fences[nodes + 2]
        best_y, best = y, values[rows, nodes]
        table = self._polynomials(pulls, versions)
        for _ in range(_NEWTON_STEPS):
            piece, offset = self.basis.locate(y)
            coefficients = table.take(rows * len(self.basis.coefficients) + piece, axis=1)
            value, slope, half_bend = coefficients[-1], 0.0, 0.0
            for coefficient in coefficients[-2::-1]:
                half_bend = half_bend * offset + slope
                slope = slope * offset + value
                value = value * offset + coefficient
            best_y, best = np.where(value < best, y, best_y), np.minimum(value, best)
            y, before = np.clip(y - slope / (2 * np.abs(half_bend) + 1e-100), low, high), y
            if np.abs(y - before).max(initial=0) < 1e-11:
                break
        # An end tangent that turns back passes the same spectra again. Such ties go to the inside.
        outside = (best_y < self.scan[0]) | (best_y > self.scan[-1])
        order = np.lexsort((best + _TIE * (1 + np.abs(best)) * outside, rows))
        winners = order[np.searchsorted(rows, np.arange(len(pulls)))]
        return best_y[winners], best[winners]

    def shifted(
        self, pulls: Array, versions: Array, best_y: Array, shifts: Array
    ) -> tuple[Array, Array]:
        """The pulls of spectra that read so much higher, and what that adds to their c."""
        step = self.basis(best_y + shifts) - self.basis(best_y)
        moved = np.matvec(self.grams[versions], step)
        return pulls + moved, np.vecdot(2 * pulls + moved, step)

    def squared_speed(self, y: Array, order: int = 1) -> Array:
        """The squared length, in units of noise, of r's first or second derivative at y."""
        curve = self.basis.derivative()
        change = (curve if order == 1 else curve.derivative())(y)
        return np.maximum(np.vecdot(change @ self.grams[0], change), 1e-100)


def local_maxima(values: Array) -> tuple[Array, Array]:
    """The (row, column) of each local maximum along the rows, ends included."""
    rising = np.ones((len(values), values.shape[1] + 1), dtype=bool)
    rising[:, 1:-1] = values[:, 1:] > values[:, :-1]
    rising[:, -1] = False
    return np.divmod(np.flatnonzero(rising[:, :-1] > rising[:, 1:]), values.shape[1])
