"""Weigh the regions of the axis by how much they tell of y, without cheating the folds.

    relevance of a channel = its share of slope^2 / the share that the prior expects

The slopes are those of a ridge regression on autoscaled channels, and each channel's shares are
pooled with its neighbours': one of MacKay's steps on the evidence. A fold is read with weights that
did not see its third of the rows. The final weights are the geometric mean of the three.
"""

from dataclasses import replace

import numpy as np

from bayescal._util.arrays import Array, levelling, pooled
from bayescal.core.decomposition import Decomposition
from bayescal.inverse.holding_out import CrossValidatedView, Design
from bayescal.pretreatments.smoothness import cosines_of
from bayescal.pretreatments.view import View

_PARTS = 3
# As a share of the channels: about half the width of a near-infrared band.
_REACH = 0.012
# One long step goes about as far as several of MacKay's own, each of which would cost a fit.
_STRIDE = 1.25
_LEAST_RELEVANCE, _MOST_RELEVANCE = 0.01, 10


def focused(view: View, design: Design) -> CrossValidatedView:
    """As `cross_validate`, with the view's weights learned."""
    treated = view.pretreatment(design.spectra)
    cosines = cosines_of(view, *treated.shape)

    def fit(factors: Array, basis: Array = design.basis) -> Decomposition:
        rows = treated * factors if cosines is None else treated @ (factors[:, None] * cosines)
        return Decomposition.of_rows(rows, basis, design.weights)

    def on_channels(fitted: Decomposition) -> Decomposition:
        return fitted if cosines is None else fitted.lifted(cosines)

    count, scales = min(_PARTS, len(design.folds)), levelling(treated.std(axis=0))
    parts = [np.concatenate(design.folds[first::count]) for first in range(count)]
    relevance = _relevance(on_channels(fit(scales, design.basis[:, :1])), design, parts)
    weights = scales * relevance**_STRIDE
    by_part = [
        each.without_rows(design.basis, design.held[first::count], each.floors(design.n_components))
        for first, each in enumerate(map(fit, weights))
    ]
    held_out = [by_part[fold % count][fold // count] for fold in range(len(design.folds))]
    final = np.exp(np.log(weights).mean(axis=0))
    whole = on_channels(fit(final))
    return CrossValidatedView(
        replace(view, weights=final**2),
        whole,
        whole.floors(design.n_components),
        held_out,
        is_confined=cosines is not None,
    )


def _relevance(fitted: Decomposition, design: Design, parts: list[Array]) -> Array:
    """(parts, channels), each from the regression without that part's rows."""
    assert fitted.left is not None
    line, floors = design.basis[:, :1], fitted.floors(design.n_components)
    errors = [
        (line[rows, 0] - held.predicted[..., 0]) * np.sqrt(design.weights[rows])
        for rows, held in zip(parts, fitted.without_rows(line, parts, floors), strict=True)
    ]
    best = np.abs(np.hstack(errors)).mean(axis=1).argmin()
    sizes, axes = fitted.eigenvalues + floors[best], fitted.leading(len(fitted.eigenvalues))
    # Leaving rows out takes their held-out errors from X'y.
    lost = [own[best] @ fitted.left[rows] for rows, own in zip(parts, errors, strict=True)]
    slopes = axes @ ((fitted.loadings[:, 0] - lost * np.sqrt(fitted.eigenvalues)) / sizes).T
    found, expected = (
        pooled(each / (each.sum(axis=0) + 1e-300), round(_REACH * len(axes)))
        for each in (slopes**2, axes**2 @ (fitted.eigenvalues / sizes)[:, None])
    )
    return np.clip(found / (expected + 1e-12), _LEAST_RELEVANCE, _MOST_RELEVANCE).T
