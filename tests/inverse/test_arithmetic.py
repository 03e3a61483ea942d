"""The fast routes against slow, obvious ones."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.signal import savgol_filter

from bayescal.core.curves import Curve
from bayescal.core.decomposition import Decomposition
from bayescal.core.distance import Distance
from bayescal.core.noise import LevelLaw
from bayescal.core.priors import SmoothPrior
from bayescal.core.smoother import Smoother
from bayescal.inputs.folds import assign_folds, linked_blocks, splits
from bayescal.inputs.standards import Standards
from bayescal.inverse.holding_out import Design, cross_validate
from bayescal.inverse.quadratics import Grid
from bayescal.inverse.scoring import Truths, _excess
from bayescal.inverse.spectral_model import Candidate, SpectralModel
from bayescal.inverse.tempering import _Objective
from bayescal.pretreatments.protocol import BuiltIn
from bayescal.pretreatments.smoothness import cosines_of
from bayescal.pretreatments.steps import default_window, pretreat
from bayescal.pretreatments.view import View, channel_weights


def curved_problem(n, d, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    y = (y - y.mean()) / y.std()
    X = np.column_stack([y, np.sin(y)]) @ rng.normal(size=(2, d)) + 0.2 * rng.normal(size=(n, d))
    return X + 3, y


@pytest.mark.parametrize(("n", "d"), [(30, 80), (80, 12)])
def test_held_out_distance_equals_a_refit_without_the_fold(n, d):
    X, y = curved_problem(n, d)
    smoother, floor = Smoother.over(y), 0.7
    penalty = smoother.penalty(0.3, n)
    k, basis = len(penalty), smoother.basis(y)
    kept, held = next(splits(assign_folds(np.arange(n), y, 5)))
    design = np.column_stack([basis, np.ones(n)])[kept]
    fast = Decomposition.of_rows(X, basis).without_rows(basis, [held], np.array([floor]))[0]
    quadratic = Grid.of([[fast]], (design.T @ design)[None], [penalty]).each([len(held)])
    gram, pull = quadratic.grams[0, 0], quadratic.pulls[0][0]

    centred = basis[kept, :k] - basis[kept, :k].mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + np.diag(penalty), centred.T @ X[kept])
    residuals = X[kept] - X[kept].mean(axis=0) - centred @ slopes
    noise = residuals.T @ residuals + slopes.T @ np.diag(penalty) @ slopes + floor * np.eye(d)
    root = np.linalg.cholesky(np.linalg.inv(noise))
    misfit = np.linalg.lstsq((slopes @ root).T, ((X[held] - X[kept].mean(axis=0)) @ root).T)[1]
    np.testing.assert_allclose(fast.off_r(0, design.T @ design, k), misfit, rtol=1e-5)
    least = -np.vecdot(pull @ np.linalg.inv(gram), pull)
    for b in smoother.basis(np.array([-4, -0.3, 1.1]))[:, :k]:
        gaps = X[held] - X[kept].mean(axis=0) - (b - basis[kept, :k].mean(axis=0)) @ slopes
        expected = np.sum(gaps * np.linalg.solve(noise, gaps.T).T, axis=1)
        found = b @ gram @ b - 2 * pull @ b
        np.testing.assert_allclose(found - least, expected - misfit, rtol=1e-5)


@pytest.mark.parametrize(("n", "d"), [(40, 90), (120, 10), (600, 10)])
def test_every_route_to_the_folds_agrees_with_refitting(n, d):
    X, y = curved_problem(n, d)
    basis = Smoother.over(y).basis(y)
    folds = [held for _, held in splits(assign_folds(np.arange(n), y, 10))]
    weights = np.exp(y) / np.exp(y).mean()
    design = Design(X, y, weights, basis, folds, folds, np.array([0, 3]))
    fit = cross_validate(View(BuiltIn("snv")), design)
    treated = pretreat(X, "snv")
    for held, fast in zip(folds, fit.held_out, strict=True):
        rest = Decomposition.of_rows(*(np.delete(a, held, 0) for a in (treated, basis, weights)))
        slow = rest.on_new_rows(treated[held], fit.floors)
        np.testing.assert_allclose(fast.leverage(1), slow.leverage(1), atol=1e-8)
        for name in ("predicted", "scatter"):
            np.testing.assert_allclose(getattr(fast, name), getattr(slow, name), atol=1e-8)


def small_grid():
    X, y = curved_problem(50, 20)
    smoother, rows = Smoother.over(y), np.arange(50)
    standards, folds = Standards(X, y, rows, rows), assign_folds(rows, y, 4)
    design = Design.of(standards, np.ones(50), smoother.basis(y), folds, np.array([0, 3]))
    views = [cross_validate(View(BuiltIn(name)), design).held_out for name in ("raw", "snv")]
    penalties = [smoother.penalty(bandwidth, 50) for bandwidth in (0.03, 0.6, np.inf)]
    truths = Truths.of(standards, design.held, smoother.basis, LevelLaw.constant(), None, 0.05)
    return Grid.of(views, design.moments_without_folds(), penalties), truths


def test_a_sum_of_candidates_is_the_sum_of_their_quadratics():
    grid, truths = small_grid()
    shares = np.random.default_rng(0).random((4, 3, 4)) * [1, 0, 1, 1]
    each, summed = grid.each(truths.counts), grid.summed(shares, 8)
    for fold, share in enumerate(shares.reshape(4, -1)):
        np.testing.assert_allclose(summed.grams[fold, 0], np.tensordot(share, each.grams[fold], 1))
        np.testing.assert_allclose(summed.pulls[fold][0], np.tensordot(share, each.pulls[fold], 1))


def test_candidates_are_scored_on_q_itself():
    grid, truths = small_grid()
    each = grid.each(truths.counts)
    fast, basis = _excess(each, truths), truths.curve(truths.y[:, None] + truths.offsets)
    for rows, grams, pulls in zip(truths.folds, each.grams, each.pulls, strict=True):
        slow = np.einsum("rni,cij,rnj->rnc", basis[rows], grams, basis[rows])
        slow -= 2 * np.einsum("rni,cri->rnc", basis[rows], pulls)
        np.testing.assert_allclose(fast[rows], slow - slow.min(1, keepdims=True), 1e-3, 1e-5)


def test_a_straight_r_gives_what_the_general_route_does():
    y, rng = np.linspace(-1.7, 1.7, 30), np.random.default_rng(0)
    basis, pulls, versions = Smoother.over(y).basis, rng.normal(0, 9, (9, 1)), np.arange(9) % 2
    grams = np.array([3.0, 5.0])[:, None, None]
    line = Distance(basis.mixed(np.eye(8)[:, :1]), grams)
    padded = Distance(basis.mixed(np.eye(8)[:, :2]), grams * [[1, 0], [0, 0]]), pulls * [1, 0]
    assert line._line is not None and padded[0]._line is None
    np.testing.assert_allclose(
        line.minimum(pulls, versions), padded[0].minimum(padded[1], versions), rtol=1e-6
    )
    fast, slow = (each.along_y(g, versions, np.ones(9)) for each, g in ((line, pulls), padded))
    np.testing.assert_allclose(fast(np.arange(9), 3 * y), slow(np.arange(9), 3 * y), atol=1e-6)


@pytest.mark.parametrize("gaps", [(), (200, 203)])
def test_a_derivative_of_many_spectra_is_modelled_on_its_smooth_part(gaps):
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 500)
    bands = np.exp(-0.5 * ((axis - rng.random((12, 1))) / 0.02) ** 2)
    X, view = rng.normal(rng.random((300, 12)) @ bands, 0.002), View(BuiltIn("d1", gaps=gaps))
    cosines = cosines_of(view, *X.shape)
    assert cosines.shape[1] < 130
    np.testing.assert_allclose(cosines.T @ cosines, np.eye(cosines.shape[1]), atol=1e-12)
    assert np.sum((view(X) @ cosines) ** 2) > 0.999 * np.sum(view(X) ** 2)
    assert cosines_of(view, 100, 500) is None and cosines_of(View(), *X.shape) is None


@pytest.mark.parametrize("seed", range(5))
def test_minimum_of_the_distance_is_global(seed):
    rng = np.random.default_rng(seed)
    curve = Curve.through(np.linspace(-2, 2, 9), rng.normal(size=(9, 3)).cumsum(axis=0))
    points = curve(rng.uniform(-3, 3, 40)) + 0.1 * rng.normal(size=(40, 3))
    _, lowest = Distance(curve, np.eye(3)[None]).minimum(points, np.zeros(40, dtype=int))
    fine = curve(np.linspace(-15, 15, 60001))
    slow = (np.sum(fine**2, axis=1) - 2 * points @ fine.T).min(axis=1)
    # Two minima within one step of the scan may be taken for one, at a tenth of the noise variance.
    np.testing.assert_allclose(lowest, slow, atol=1e-3)


def test_a_tie_with_the_extrapolated_curve_is_read_among_the_standards():
    knots, y = np.linspace(0, 4, 9), np.linspace(0.1, 2, 50)
    curve = Curve.through(knots, (knots * (7 - knots))[:, None])
    reading, _ = Distance(curve, np.full((1, 1, 1), 3.0)).minimum(3 * curve(y), np.zeros(50, int))
    np.testing.assert_allclose(reading, y, atol=1e-6)


def test_smoother_keeps_lines_and_continues_the_end_tangent():
    y = np.linspace(-1.7, 1.7, 50)
    smoother, far = Smoother.over(y), np.array([3.0, 5.0, 7.0])

    def smoothed(signal, bandwidth):
        fitted = Decomposition.of_rows(signal[:, None], smoother.basis(y))
        candidate = Candidate(smoother.penalty(bandwidth, len(y)), 1, 1)
        return SpectralModel.of(View(), fitted, smoother.basis, [candidate]).r(far)[:, 0]

    np.testing.assert_allclose(smoothed(2 * y + 1, 0.6), 2 * far + 1)
    bowl = smoothed(y**2, 0.01)
    np.testing.assert_allclose(np.diff(bowl) / 2, 3.4, rtol=0.01)


@pytest.mark.parametrize("d", [8, 65, 700])
@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_match_scipy(d, order):
    X = np.random.default_rng(d).random((3, d))
    expected = savgol_filter(X, default_window(d), 2, order)
    np.testing.assert_allclose(pretreat(X, f"d{order}"), expected, atol=1e-12)


def test_a_region_cut_out_of_the_axis_gives_no_channel_extra_weight():
    axis = np.append(np.arange(10.0), np.arange(100.0, 110))
    assert channel_weights(axis, (10,)) is None


@pytest.mark.parametrize("seed", range(10))
def test_nothing_that_is_linked_straddles_a_fold(seed):
    rng = np.random.default_rng(seed)
    source, groups = rng.integers(0, 400, 120), rng.integers(0, 200, 120)
    blocks = linked_blocks(rng.normal(size=(400, 5))[source], groups)
    folds = assign_folds(blocks, rng.normal(size=120), 10, seed)
    assert folds.max() == 9
    for labels in (source, groups):
        assert all(np.ptp(folds[labels == label]) == 0 for label in labels)


def test_tempering_gradient_matches_differences():
    rng = np.random.default_rng(0)
    objective = _Objective(*(rng.random(shape) for shape in [(9, 3), (9, 8), (9, 8), (9, 7), 9, 9]))

    def log_density(parameters):
        return objective._log_density(parameters[:3], parameters[3], 2 + np.exp(parameters[4]))

    at = rng.normal(size=5)
    slow = approx_fprime(at, lambda parameters: log_density(parameters)[0])
    np.testing.assert_allclose(log_density(at)[1], slow, atol=1e-5)


def test_smooth_prior_is_a_kernel_density_mixed_with_a_student_t():
    values, y = 3 + 2 * np.random.default_rng(0).normal(size=50), np.linspace(-40, 40, 401)
    kernels = stats.norm(values, 1.06 * values.std() * 50**-0.2).pdf(y[:, None]).mean(axis=1)
    expected = 0.8 * kernels + 0.2 * stats.t(4, values.mean(), 1.5 * values.std()).pdf(y)
    np.testing.assert_allclose(np.exp(SmoothPrior.over(values).log_density(y)), expected, rtol=0.01)
