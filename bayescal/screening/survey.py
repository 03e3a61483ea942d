"""Find the bad cells and rows among a calibration's spectra, and model the rest.

Each row is judged by a model that has not seen it, so what several rows share (a minority
product, a rare band) is ordinary, and what one has alone is not. A row that stands out is

    mended       if a few cells explain it: they are then treated as missing
    set aside    if it is flat, or far out as a whole
    a stray      otherwise: it is calibrated on, but takes no part in the model

A handful of rows that resemble only one another are judged together, and are at worst strays.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.chunks import map_rows, on_one_thread
from bayescal.inputs.folds import evenly
from bayescal.screening.columns import LEAST_SHARE, Columns
from bayescal.screening.gaps import completed
from bayescal.screening.population import Departures, Population, Sample
from bayescal.screening.screen import LEAST_TESTS, Faults, Screen, is_flat, limits_of

# Twenty axes are well determined by this many rows. All others are then held out anyway.
_SAMPLE = 96
_FOLDS = 4
# Leaving out whole groups from fewer than this would say little about any one of them.
_FEWEST_GROUPS = 10
# Faults can hide lesser ones, which then show in the next round.
_ROUNDS = 4
# With fewer rows than this, no row can be told to be the odd one out.
_FEWEST_TO_JUDGE = 10
# A cosmic ray or a dead pixel spans a few cells, of a spectrum that has many more.
_MOST_CELLS = 8
_CHANNELS_PER_CELL = 10
# A code for "no value" lies this many times the range of all other cells beyond them.
_CODE_GAP = 30
# This many odd rows, kept within these shares of all rows, may be mishaps.
_FEW_ROWS, _FEW_SHARES = 6, (0.03, 0.1)
# Ten times as far as the others, in squares. A residual sums many channels, so twice is far.
_FAR, _FAR_RESIDUAL = 100, 4
# Rows picked as the oddest of many pass a limit by chance, but seldom by this factor.
_CLEARLY = 2
# With less than this share of the cells absent, whole spectra are flagged no more than others.
_SPARSE = 0.1
# Between them, this many random thirds see 96% of the channels.
_MASKS = 8
# A row is searched for a spike if its residual is past Tukey's fence, and this many times the upper
# quartile. The search ends at the second figure, and succeeds if it cut the residual by as much.
_SPIKY, _EXPLAINED = 5, 2


@on_one_thread()
def screened(
    spectra: Array,
    columns: Columns,
    units: tuple[Array, Array],
    references: Array,
    trusted: Array,
) -> Screen:
    """Screen the rows of `spectra`, which may hold NaN.

    `units` numbers each row's group and its specimen. `references`, shape (rows, analytes), only
    excuse blanks and rare high standards. Rows that are `trusted` are never found at fault.
    """
    absent = np.isnan(spectra)
    judged = ~trusted & (len(spectra) >= _FEWEST_TO_JUDGE)
    bad_cells = _codes(spectra, columns) & judged[:, None]
    flat = is_flat(spectra, columns, absent if absent.any() else None)
    sparse = ~columns.enough_left(absent | bad_cells)
    blank = _blanks(flat, references)
    dead = flat & judged & ~blank
    survey = _Survey(columns, units, ~sparse & ~dead, trusted & ~trusted.all())
    if not survey.kept.any():
        raise ValueError("Every spectrum in X is flat, or lacks most of its channels.")
    allowance = _allowance(references)

    for rounds_left in reversed(range(_ROUNDS + 1)):
        survey.look(spectra, absent | bad_cells)
        if not rounds_left or survey.usual.sum() < _FEWEST_TO_JUDGE:
            break
        spikes = survey.spikes(judged, allowance)
        for row, cells in spikes.items():
            bad_cells[row, cells] = True
        if not spikes and not survey.drop_strays(judged, allowance):
            break
    if survey.drop_clique(allowance):
        survey.look(spectra, absent | bad_cells)

    filled, found = survey.filled, survey.departures
    limits = limits_of(found[survey.usual])
    rows, cells = np.nonzero(bad_cells & survey.kept[:, None])
    gappy = np.flatnonzero(absent.any(axis=1) & survey.kept)
    unlike = np.flatnonzero(~survey.kept & ~sparse & ~dead)
    faults = Faults.joined(
        [
            _faults("cell", rows, cells, spectra[rows, cells]),
            _faults("gap", gappy, absent[gappy].argmax(axis=1), absent[gappy].sum(axis=1)),
            _faults("flat", np.flatnonzero(dead & ~sparse)),
            _faults("sparse", np.flatnonzero(sparse)),
            _faults("unlike", unlike, -1, (found[unlike].tests() / limits).max(axis=1)),
        ]
    )
    flat_is_normal = bool((blank & survey.usual).any())
    gaps = _usual_gaps(absent[survey.usual])
    return Screen(
        filled, columns, survey.kept, faults, survey.population, limits, found, flat_is_normal, gaps
    )


@dataclass
class _Survey:
    """The model of the rows that are ordinary so far, and every row's departures from it."""

    columns: Columns
    units: tuple[Array, Array]
    kept: Array
    vouched_for: Array
    """Rows that stand for new conditions, and stay in the model however odd they are."""
    usual: Array = field(init=False)
    """Kept, and no stray."""
    filled: Array = field(init=False)
    sample: Array = field(init=False)
    _whitened: Sample = field(init=False)
    _modelled: Array = field(init=False)
    """The places in `sample` of the rows that `population` is of."""
    population: Population = field(init=False)
    departures: Departures = field(init=False)
    excess: Array = field(init=False)
    """(rows, 3): each test over its fence."""

    def __post_init__(self) -> None:
        self.usual = self.kept.copy()
        groups, specimens = self.units
        self._units = groups if groups.max() + 1 >= _FEWEST_GROUPS else specimens
        # Shuffled, since a file's order may follow the folds, or hold one product first.
        self._rank = np.random.default_rng(0).permutation(self._units.max() + 1)[self._units]
        self._runs = self.columns.runs[self.columns.spectral]

    def look(self, spectra: Array, missing: Array) -> None:
        self.filled = completed(spectra, missing, self.kept, self.columns.runs)
        missing = missing[:, self.columns.spectral]
        whole = self.usual & ~missing.any(axis=1)
        rows = np.flatnonzero(whole if 2 * whole.sum() > self.usual.sum() else self.usual)
        sample = self._sample_of(rows)
        self._fit(np.union1d(sample, rows[self.vouched_for[rows]][:_SAMPLE]), missing)
        # A product too rare to be in the sample must have its chance to explain itself.
        odd = rows[(self.excess[rows] > 1).any(axis=1)]
        odd = np.setdiff1d(odd, self.sample) if len(odd) else odd
        if len(odd):
            self._fit(np.append(self.sample, odd[: _SAMPLE // 2]), missing)

    def _sample_of(self, rows: Array) -> Array:
        """Whole units, so that no row outside has a twin inside, unless units are large."""
        if len(rows) <= _SAMPLE:
            return rows
        if len(rows) > _SAMPLE / _FEWEST_GROUPS / 2 * len(np.unique(self._units[rows])):
            return np.random.default_rng(0).choice(rows, _SAMPLE, replace=False)
        return rows[np.argsort(self._rank[rows], kind="stable")[:_SAMPLE]]

    def _fit(self, sample: Array, missing: Array) -> None:
        spectra, self.sample = self.filled[:, self.columns.spectral], sample
        folds = np.unique(self._rank[sample], return_inverse=True)[1] % _FOLDS
        self._whitened = whitened = Sample.of(spectra[sample], self._runs)
        found = held_out = whitened.held_out(folds)
        # A row that would be flagged itself must not make its like look ordinary.
        ordinary = (held_out.tests() <= limits_of(held_out)).all(axis=1) | self.vouched_for[sample]
        ordinary |= len(sample) < _FEWEST_TO_JUDGE
        self._modelled = np.flatnonzero(ordinary)
        self.population = whitened.population(self._modelled)
        if len(sample) < len(spectra):
            found = map_rows(self.population.departures, spectra.shape[1], spectra)
            found[sample] = held_out
        # Cells that were filled in add nothing to a residual, which would make the limit tight.
        found.residual /= np.maximum(1 - missing.mean(axis=1), LEAST_SHARE)
        self.departures = found
        self._set_fences()
        self.excess = found.tests() / self._fences

    def _set_fences(self) -> None:
        """For each test, what no member of the population comes near.

        More than a few rows are a population, however odd, unless they are very odd indeed. The
        residual's spread differs between instruments, so it also has Tukey's far-out fence.
        """
        tests = self.departures.tests()[self.usual]
        few = 1 - _few(len(tests)) / len(tests)
        low, high, most, top = np.quantile(tests, [0.25, 0.75, 0.9, few], axis=0) + LEAST_TESTS
        top = np.minimum(top, _FAR * most)
        tukey = high[1] * min((high[1] / low[1]) ** 3, _FAR)
        self._ordinary, self._spiky = high[1], max(_SPIKY * high[1], tukey)
        self._fences = np.array([_FAR * top[0], _FAR_RESIDUAL * max(top[1], tukey), _FAR * top[2]])

    def spikes(self, judged: Array, allowance: Array) -> dict[int, Array]:
        """The rows that a few cells explain, and those cells."""
        residual = self.departures.residual
        most = min(_MOST_CELLS, len(self._runs) // _CHANNELS_PER_CELL)
        # A narrow band that only the highest standard shows grows in proportion to it.
        odd = np.maximum(self.excess[:, 0], residual / self._spiky) > np.sqrt(allowance)
        shared = self._sharing_a_cell(allowance) & ~odd
        suspects = np.flatnonzero((odd | shared) & self.usual & judged)
        others = self.sample[~(odd | shared)[self.sample]]
        if not most or not len(suspects) or len(others) < _FEWEST_TO_JUDGE // 2:
            return {}
        spectra = self.filled[:, self.columns.spectral]
        model = Sample.of(spectra[others], self._runs).population(np.arange(len(others)))
        channels, found = np.arange(self.filled.shape[1])[self.columns.spectral], {}
        wholes = model.departures(spectra[suspects]).residual
        search = partial(model.spikes, most=most, enough=_EXPLAINED * self._ordinary)
        spikes = map_rows(search, most * len(self._runs), spectra[suspects])
        for row, whole, padded, left in zip(
            suspects, wholes, spikes.cells, spikes.residual, strict=True
        ):
            cells = padded[padded >= 0]
            if shared[row] and len(cells) > 1:
                continue
            if len(cells) and left < min(whole / _EXPLAINED, self._fences[1]):
                found[int(row)] = channels[cells]
        return found

    def _sharing_a_cell(self, allowance: Array) -> Array:
        """The few rows for whose sake one channel has an axis to itself: a hot pixel.

        A band is wider than that, or is in more rows, or goes with the references.
        """
        owners = np.zeros(len(allowance), dtype=bool)
        for channel in self.population.free_channels():
            beside = np.clip([channel - 1, channel, channel + 1], 0, len(self._runs) - 1)
            bends = self.filled[:, self.columns.spectral][:, beside] @ [1, -2, 1]
            squares = (bends - np.median(bends)) ** 2
            own = squares > _FAR * np.quantile(squares, 0.75)
            if 0 < own.sum() <= _few(len(own)) and np.median(allowance[own]) < _FAR_RESIDUAL:
                owners |= own
        return owners

    def drop_strays(self, judged: Array, allowance: Array) -> bool:
        """Take far rows out of the model, and the hopeless out of the calibration. Were any?"""
        strays = (self.excess > 1).any(axis=1) & self.usual & ~self.vouched_for
        self.usual &= ~strays
        self.kept &= ~(strays & judged & (self.excess[:, :2].max(axis=1) > allowance))
        return bool(strays.any())

    def drop_clique(self, allowance: Array) -> bool:
        """Make strays of a few like rows that only vouch for one another. Were there any?"""
        size = int(_few(len(self._modelled)))
        if size < 2:
            return False
        unexcused = self.usual & ~self.vouched_for & (allowance < _FAR_RESIDUAL)
        clique = self._whitened.clique(self._modelled, self.population, size)
        clique = clique[unexcused[self.sample[clique]]]
        if not len(clique):
            return False
        others = self._whitened.population(np.setdiff1d(self._modelled, clique))
        spectra = self.filled[:, self.columns.spectral]
        limits = limits_of(self.departures[self.usual])
        found = map_rows(others.departures, spectra.shape[1], spectra)
        strays = (found.tests() > _CLEARLY * limits).any(axis=1) & unexcused
        if not 1 < strays.sum() <= _few(self.usual.sum()):
            return False
        self.usual &= ~strays
        return True


def _few(n: int) -> float:
    """How many odd rows among n may be mishaps. More than that are a product."""
    return min(max(_FEW_ROWS, _FEW_SHARES[0] * n), _FEW_SHARES[1] * n)


def _usual_gaps(absent: Array) -> Array | None:
    """A few rows' masks, if so much is absent that the model hardly knows a whole spectrum."""
    if 2 * absent.any(axis=1).sum() < len(absent) or absent.mean() < _SPARSE:
        return None
    return absent[evenly(len(absent), _MASKS)]


def _faults(
    kind: str, rows: Array, columns: Array | int = -1, values: Array | float = np.nan
) -> Faults:
    n = len(rows)
    return Faults(rows, np.full(n, kind, "U6"), np.full(n, columns), np.full(n, values, float))


def _codes(spectra: Array, columns: Columns) -> Array:
    """Cells with a code such as -9999. In one channel of several rows it would pass as real."""
    codes = np.zeros(spectra.shape, dtype=bool)
    for block in columns.of_kind("spectrum"):
        values = spectra[:, block]
        bottoms, tops = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        for extremes, end in ((bottoms, np.fmin.reduce(bottoms)), (tops, np.fmax.reduce(tops))):
            gap = _CODE_GAP * np.fmax.reduce(tops - bottoms, where=extremes != end, initial=0)
            # The rows' extremes settle most cases, without a pass over every cell.
            if gap and _stands_apart(end, extremes, gap) and _stands_apart(end, values, gap):
                codes[:, block] |= (values == end) & (values.shape[1] >= _CHANNELS_PER_CELL)
    return codes


def _stands_apart(value: float, values: Array, gap: float) -> bool:
    return not ((np.abs(values - value) <= gap) & (values != value)).any()


def _blanks(flat: Array, references: Array) -> Array:
    """Flat rows with none of any analyte. If most rows are flat, that is their nature."""
    return flat & (~(references != 0).any(axis=1) | (flat.mean() > 0.5))


def _allowance(references: Array) -> Array:
    """How many times further out a row may lie, for having a reference far beyond the others.

    A bend in the response grows as the square of the distance, and the tests are squares too.
    """
    allowance = np.ones(len(references))
    for values in references.T:
        known = ~np.isnan(values)
        if known.any():
            distance = np.abs(values[known] - np.median(values[known]))
            usual = max(np.quantile(distance, 0.9), distance.max() / 30, 1e-100)
            allowance[known] = np.maximum(allowance[known], (distance / usual) ** 4)
    return allowance
