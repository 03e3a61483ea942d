"""The default fit of X = r(Y) + noise: a floor under the eigenvalues, averaged over candidates."""

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.chunks import in_threads
from bayescal.core.curves import Curve
from bayescal.core.decomposition import inverse_root
from bayescal.core.distance import Distance
from bayescal.core.doubt import Doubt
from bayescal.core.smoother import Smoother
from bayescal.inputs.standards import Standards
from bayescal.inverse.fitted import Choice, CrossFit, SpectrumFit, Surface, Weighting
from bayescal.inverse.focusing import focused
from bayescal.inverse.holding_out import CrossValidatedView, Design, cross_validate
from bayescal.inverse.projection import Projections, Pulls
from bayescal.inverse.quadratics import Grid, Quadratics
from bayescal.inverse.scoring import Truths
from bayescal.inverse.selection import choose, signal_projectors
from bayescal.inverse.spectral_model import Candidate, SpectralModel
from bayescal.pretreatments.view import FocusedView, View

BANDWIDTHS = (0.03, 0.2, 0.6, np.inf)
N_COMPONENTS = (0, 3, 7, 14, 25, 45, 80, 150)
# A lower floor makes the misfit slow to work out for new spectra, and no better as a guide.
_MOST_MISFIT_COMPONENTS = 25


def fit_floored(
    standards: Standards,
    weighting: Weighting,
    folds: Array,
    views: list[View],
    bandwidths: Array,
    n_components: Array,
    choice: Choice | None = None,
) -> SpectrumFit:
    """Fit every candidate, and average the distances Q of those that cross-validate best."""
    y, row_weights = standards.y, weighting.weights(standards.y)
    smoother = Smoother.over(y, row_weights)
    design = Design.of(standards, row_weights, smoother.basis(y), folds, n_components)
    penalties = [smoother.penalty(bandwidth, len(y)) for bandwidth in bandwidths]
    sizes = np.array([len(penalty) for penalty in penalties])
    # The last view may be the focused one, which takes longest.
    fits = in_threads(
        lambda view: (focused if isinstance(view, FocusedView) else cross_validate)(view, design),
        views[::-1],
    )[::-1]
    moments = design.moments_without_folds()
    grid = Grid.of([fit.held_out for fit in fits], moments, penalties)
    doubt = Doubt.of(smoother, y, row_weights, design.folds, int(standards.specimens.max()) + 1)
    if choice is None:
        error = _least_error(grid, design, smoother, weighting)
        truths = Truths.of(standards, design.held, smoother.basis, weighting.level, doubt, error)
        choice, lines = choose(grid, truths, sizes, len(views))
    else:
        choice, lines = choice.for_folds(len(design.folds)), None

    def on_grid(values: Array) -> Array:
        return values.reshape(len(bandwidths), len(views), -1).swapaxes(0, 1)

    chosen, shares = on_grid(choice.weights[0]), choice.weights / choice.temperatures
    by_view = on_grid(shares[0])

    def model_of(index: int) -> SpectralModel:
        fit = fits[index]
        candidates = _candidates(fit, penalties, chosen[index], by_view[index])
        return SpectralModel.of(fit.view, fit.decomposition, smoother.basis, candidates)

    heaviest_first = np.argsort(-chosen.max(axis=(1, 2)), kind="stable")
    models = in_threads(model_of, [index for index in heaviest_first if chosen[index].any()])
    k = int(sizes[choice.weights.any(axis=(0, 2))].max())
    projections, view_grams = zip(*(model.projection(k) for model in models), strict=True)
    by_fold = grid.summed(shares[1:], k)
    grams = np.array([sum(view_grams), *by_fold.grams[:, 0]])
    projectors = signal_projectors(grams)[np.arange(len(grams)), np.minimum(choice.ranks, k) - 1]
    for projection in projections:
        projection.pull = projection.pull @ projectors[0]
    gram = projectors[0] @ grams[0] @ projectors[0]
    cross_fit = _cross_fit(by_fold.projected(projectors[1:, None]), gram, smoother.basis, design)

    # The misfit is only a guide to the error's size, so the heaviest candidate's serves for all.
    share, signal = float(shares[0].sum()), inverse_root(gram)
    view, bandwidth, floor = np.unravel_index(chosen.argmax(), chosen.shape)
    floor = min(floor, np.count_nonzero(design.n_components[1:] <= _MOST_MISFIT_COMPONENTS))
    cross_fit.statistics.constant += share * np.concatenate(
        [
            held.off_r(int(floor), rest, sizes[bandwidth])
            for held, rest in zip(fits[view].held_out, moments, strict=True)
        ]
    )
    heaviest = models[0].with_misfit(
        projections[0], share, fits[view].floors[floor], fits[view].is_confined
    )
    names, loss = [view.name for view in views], on_grid(choice.loss)
    return SpectrumFit(
        Projections([heaviest, *projections[1:]], signal @ signal.T),
        cross_fit.distance,
        cross_fit,
        Surface(names, bandwidths, design.n_components, loss, chosen, is_error=False),
        list(models),
        doubt,
        _cross_fit(lines, lines.grams[0, 0], smoother.basis, design) if lines else None,
        choice,
    )


def _cross_fit(by_fold: Quadratics, gram: Array, basis: Curve, design: Design) -> CrossFit:
    """From one candidate's held-out rows, and its G on all rows."""
    curve = basis.mixed(np.eye(design.basis.shape[1])[:, : len(gram)])
    distance = Distance(curve, np.array([gram, *by_fold.grams[:, 0]]))
    versions = np.repeat(np.arange(1, len(distance.grams)), [len(rows) for rows in design.held])
    pulls = np.concatenate(by_fold.pulls, axis=1)[0]
    along_r = np.sum(np.vecmat(pulls, inverse_root(distance.grams)[versions]) ** 2, axis=1)
    return CrossFit(distance, np.concatenate(design.held), versions, Pulls.of(pulls, along_r))


def _least_error(grid: Grid, design: Design, smoother: Smoother, weighting: Weighting) -> float:
    """The best candidate's median error in y, where the noise has its typical size."""
    rows = np.concatenate(design.held)
    errors = np.hstack([each[..., 0] for each in grid.predicted]) - design.basis[rows, 0]
    errors *= np.exp(-0.5 * weighting.level(design.y[rows])) / smoother.basis.coefficients[0, 1, 0]
    return float(np.median(np.abs(errors), axis=1).min())


def _candidates(
    fit: CrossValidatedView, penalties: list[Array], weights: Array, shares: Array
) -> list[Candidate]:
    """Those of one view that have weight, the heaviest first."""
    used = np.argwhere(weights)[np.argsort(-weights[weights > 0], kind="stable")]
    return [Candidate(penalties[h], float(fit.floors[p]), float(shares[h, p])) for h, p in used]
