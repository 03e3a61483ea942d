"""From spectra on a calibration's channels to what each analyte's posterior keeps of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, batched, pairwise

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.chunks import map_rows
from bayescal._util.records import Rows
from bayescal.core.likelihood import Reading
from bayescal.core.model import AnyModel
from bayescal.inputs.folds import block_means
from bayescal.posterior.analyte import Analyte
from bayescal.screening.gaps import Gap, sharing_a_mask
from bayescal.screening.screen import Screen

# Squares of anything larger overflow.
_LARGEST = 1e100
# A mask's `Gap` is as large as 80 spectra. What it hides is a few numbers, but slower to find.
_GAPS_REMEMBERED, _LOSSES_REMEMBERED = 32, 4096
# Masks are tried several at a time, until their channels add up to this.
_CHANNELS_AT_ONCE = 2**14
# A gap that hides this much of y's variance leaves next to nothing but the prior.
_MOST_HIDDEN = 0.95


@dataclass
class _Scans(Rows):
    """What can be averaged over the scans of a specimen."""

    statistics: Array
    """Each analyte's, packed side by side."""
    misfit: Array
    incomplete: Array
    hidden: Array
    """(rows, analytes): the variance of y that the missing channels would have explained."""


@dataclass
class SideBySide(Rows):
    """Each analyte's readings, packed. `Reader.layouts` says where they stand."""

    values: Array


@dataclass
class Reader:
    """Checks and fills in each spectrum once, and reads every analyte from it."""

    screen: Screen
    analytes: Sequence[Analyte[AnyModel]]
    _gaps: dict[bytes, Gap] = field(default_factory=dict)
    _losses: dict[bytes, Array] = field(default_factory=dict)

    @property
    def example(self) -> Array:
        """One calibration spectrum, shape (1, d). It stands in for spectra that cannot be read."""
        return self.screen.example

    @cached_property
    def _statistics(self) -> list[tuple[Rows, slice]]:
        return _placed([analyte.model.read(self.example) for analyte in self.analytes])

    @cached_property
    def layouts(self) -> list[tuple[Reading[Rows], slice]]:
        """For each analyte, a reading that can unpack its columns, and which those are."""
        one = np.ones(1)
        return _placed(
            [
                Reading(analyte.model.likelihood.features(statistics, one), one, one > 1)
                for analyte, (statistics, _) in zip(self.analytes, self._statistics, strict=True)
            ]
        )

    def __call__(
        self, spectra: Array, columns: Array | slice = slice(None), specimens: Array | None = None
    ) -> SideBySide:
        """The readings of each spectrum, or of each of the numbered `specimens`."""
        d = self.example.shape[1]
        row_size = max(analyte.model.likelihood.row_size for analyte in self.analytes)

        def scans(chunk: Array) -> _Scans:
            return self._scans(np.ascontiguousarray(chunk[:, columns], dtype=float))

        def single_scans(chunk: Array) -> SideBySide:
            return self._readings(map_rows(scans, d, chunk), np.ones(len(chunk)))

        if specimens is None:
            return map_rows(single_scans, row_size, spectra)
        means = map_rows(scans, d, spectra).map(lambda column: block_means(column, specimens))
        return map_rows(self._readings, row_size, means, np.bincount(specimens))

    def _scans(self, spectra: Array) -> _Scans:
        spectra, missing, readable = readable_part(spectra, self.screen)
        hidden = np.zeros((len(spectra), len(self.analytes)))
        if missing is not None:
            for batch in batched(
                sharing_a_mask(missing), 1 + _CHANNELS_AT_ONCE // spectra.shape[1]
            ):
                gaps = {missing[rows[0]].tobytes(): self._gap(missing[rows[0]]) for rows in batch}
                for rows, gap, loss in zip(batch, gaps.values(), self._hidden(gaps), strict=True):
                    spectra[rows], hidden[rows] = gap.fill(spectra[rows]), loss
        statistics = np.hstack([each.model.read(spectra).packed() for each in self.analytes])
        readable &= np.isfinite(statistics).all(axis=1)
        if not readable.all():
            statistics[~readable] = np.hstack([each.packed() for each, _ in self._statistics])
        misfit = np.where(readable, self.screen.misfit(spectra, missing), np.nan)
        incomplete = np.zeros(len(spectra)) if missing is None else missing.mean(axis=1)
        return _Scans(statistics, misfit, incomplete, hidden)

    def _readings(self, scans: _Scans, counts: Array) -> SideBySide:
        packed, incomplete = [], scans.incomplete > 0
        for analyte, (layout, place), hidden in zip(
            self.analytes, self._statistics, scans.hidden.T, strict=True
        ):
            likelihood = analyte.model.likelihood
            features = likelihood.features(layout.unpacked(scans.statistics[:, place]), counts)
            if incomplete.any():
                # This is what the prior, whose variance is one, shrinks back to `hidden`.
                features = likelihood.widened(features, hidden / (1 - hidden))
            packed.append(Reading(features, scans.misfit, incomplete).packed())
        return SideBySide(np.hstack(packed))

    def _gap(self, missing: Array) -> Gap:
        gap = self._gaps.get(missing.tobytes()) or self.screen.filler.gap(missing)
        if len(self._gaps) < _GAPS_REMEMBERED:
            self._gaps[missing.tobytes()] = gap
        return gap

    def _hidden(self, gaps: dict[bytes, Gap]) -> list[Array]:
        """The variance of y that each mask hides, as tried on some calibration spectra."""
        new, found = [key for key in gaps if key not in self._losses], {}
        if new:
            trials = self._moments(np.vstack([gaps[key].trials() for key in new]))
            means, variances = trials.reshape(2, len(self.analytes), len(new), -1)
            whole_means, whole_variances = self._whole[:, :, None]
            # A filled spectrum is smoother than a real one, which makes the model surer of it.
            lost = np.maximum(np.mean(whole_variances - variances, axis=2), 0)
            hidden = np.fmin(np.mean((means - whole_means) ** 2, axis=2) + lost, _MOST_HIDDEN)
            found = dict(zip(new, hidden.T, strict=True))
        if len(self._losses) < _LOSSES_REMEMBERED:
            self._losses.update(found)
        return [found[key] if key in found else self._losses[key] for key in gaps]

    @cached_property
    def _whole(self) -> Array:
        return self._moments(self.screen.filler.examples)

    def _moments(self, spectra: Array) -> Array:
        """Posterior means and variances in standard units, shape (2, analytes, rows)."""
        moments, zeros = [], np.zeros(len(spectra))
        for analyte in self.analytes:
            readings = Reading(analyte.model.features(spectra), zeros, zeros > 0)
            cells = analyte.inference("smooth", analyte.model.likelihood).cells(readings)
            moments.append([cells.mean(), cells.sd() ** 2])
        return np.swapaxes(moments, 0, 1)


def readable_part(spectra: Array, screen: Screen) -> tuple[Array, Array | None, Array]:
    """The spectra with a stand-in for each that cannot be read, what is missing, and which can.

    Unless every cell is sound, in which case nothing is missing, the spectra are a copy.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        readable = np.vecdot(spectra, spectra) < _LARGEST**2
    if readable.all():
        return spectra, None, readable
    missing = np.isnan(spectra)
    readable = ~(np.abs(spectra) >= _LARGEST).any(axis=1) & screen.columns.enough_left(missing)
    spectra = np.where(readable[:, None], spectra, screen.example)
    return spectra, missing & readable[:, None], readable


def _placed[R: Rows](records: list[R]) -> list[tuple[R, slice]]:
    edges = accumulate((record.packed().shape[1] for record in records), initial=0)
    return [(record, slice(*ends)) for record, ends in zip(records, pairwise(edges), strict=True)]
