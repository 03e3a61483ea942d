"""What a fit without each fold says of that fold, for one pretreatment and every floor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.chunks import row_slices
from bayescal.core.decomposition import Decomposition, HeldOut
from bayescal.inputs.folds import splits
from bayescal.inputs.standards import Standards
from bayescal.pretreatments.smoothness import cosines_of
from bayescal.pretreatments.view import View

# Far more errors than the likelihood's few parameters need.
_MOST_HELD_OUT = 24_000


@dataclass
class Design:
    """What the fits of all the pretreatments have in common."""

    spectra: Array
    y: Array
    weights: Array
    basis: Array
    folds: list[Array]
    held: list[Array]
    """The rows of each fold that are read, in an order whose every start is a fair sample."""
    n_components: Array

    @classmethod
    def of(
        cls, standards: Standards, weights: Array, basis: Array, folds: Array, n_components: Array
    ) -> "Design":
        (n, d), by_fold = standards.spectra.shape, [rows for _, rows in splits(folds)]
        most = n if n <= _MOST_HELD_OUT else _MOST_HELD_OUT // len(by_fold)
        golden = np.arange(n) * 0.6180339887498949 % 1
        held = [rows[np.argsort(golden[: len(rows)])[:most]] for rows in by_fold]
        # Ranks past the first one that keeps every eigenvalue would repeat it.
        n_components = n_components[: np.searchsorted(n_components, min(n - 1, d) - 1) + 1]
        return cls(standards.spectra, standards.y, weights, basis, by_fold, held, n_components)

    def moments_without_folds(self) -> Array:
        """[B, 1]'[B, 1] over the rows outside each fold."""
        rows = np.column_stack([self.basis, np.ones(len(self.y))]) * np.sqrt(self.weights)[:, None]
        return rows.T @ rows - np.array([rows[fold].T @ rows[fold] for fold in self.folds])


@dataclass
class CrossValidatedView:
    view: View
    decomposition: Decomposition
    floors: Array
    held_out: list[HeldOut]
    is_confined: bool = False
    """Whether only the smooth part of the spectra was modelled."""


def cross_validate(view: View, design: Design) -> CrossValidatedView:
    """Hold out each fold, by whichever exact route is cheapest."""
    if view.learns:
        return _refitted(view, design)
    cosines = cosines_of(view, *design.spectra.shape)
    if cosines is None:
        return CrossValidatedView(view, *_held_out(view, design.spectra.shape[1], design))
    fitted, floors, held_out = _held_out(
        lambda rows: view(rows) @ cosines, cosines.shape[1], design
    )
    return CrossValidatedView(view, fitted.lifted(cosines), floors, held_out, is_confined=True)


def _refitted(view: View, design: Design) -> CrossValidatedView:
    def fit(rows: Array | slice) -> tuple[View, Decomposition]:
        spectra = design.spectra[rows]
        fitted = view.fitted(spectra, design.y[rows])
        basis, weights = design.basis[rows], design.weights[rows]
        return fitted, Decomposition.of_rows(fitted(spectra), basis, weights)

    held_out = []
    for rows, held in zip(design.folds, design.held, strict=True):
        refitted, part = fit(np.delete(np.arange(len(design.y)), rows))
        floors = part.floors(design.n_components)
        held_out.append(part.on_new_rows(refitted(design.spectra[held]), floors))
    view, whole = fit(slice(None))
    return CrossValidatedView(view, whole, whole.floors(design.n_components), held_out)


def _held_out(
    treat: Callable[[Array], Array], d: int, design: Design
) -> tuple[Decomposition, Array, list[HeldOut]]:
    """For a pretreatment that learns nothing, and gives d columns."""
    n, largest_fold = len(design.y), max(map(len, design.folds))
    if n <= _MOST_HELD_OUT and (n <= d or largest_fold <= max(40, d / 2)):
        whole = Decomposition.of_rows(treat(design.spectra), design.basis, design.weights)
        floors = whole.floors(design.n_components)
        return whole, floors, whole.without_rows(design.basis, design.held, floors)

    origin = treat(design.spectra[design.held[0]]).mean(axis=0)
    moments = [_moments(treat, design, rows, origin) for rows in design.folds]
    total = sum(moments, np.zeros_like(moments[0]))
    whole = Decomposition.of_moments(total, origin)
    floors = whole.floors(design.n_components)
    held_out = [
        Decomposition.of_moments(total - part, origin).on_new_rows(
            treat(design.spectra[held]), floors
        )
        for part, held in zip(moments, design.held, strict=True)
    ]
    return whole, floors, held_out


def _moments(treat: Callable[[Array], Array], design: Design, rows: Array, origin: Array) -> Array:
    moments = np.zeros((len(origin) + design.basis.shape[1] + 1,) * 2)
    for part in row_slices(len(rows), design.spectra.shape[1]):
        chunk = rows[part]
        treated = treat(design.spectra[chunk]) - origin
        block = np.column_stack([treated, design.basis[chunk], np.ones(len(chunk))])
        block *= np.sqrt(design.weights[chunk, None])
        moments += block.T @ block
    return moments
