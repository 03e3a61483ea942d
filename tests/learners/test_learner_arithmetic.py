"""The fast arithmetic, against slow and obvious versions or the library that did the fitting."""

import numpy as np
import pytest
from ikpls.numpy import PLS
from learners.curves import SMOOTH, curves, noisy
from scipy.optimize import minimize
from sklearn import ensemble, linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import Matern
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from bayescal.learners import SupportVectors, linear
from bayescal.learners import kernels as gp
from bayescal.learners import regression_paths as paths
from bayescal.learners.trees import Trees
from bayescal.stacked.blend import Blend, fit_blend, least_squares_weights, stacking_weights

NEW = curves(9, seed=1)


@pytest.fixture(params=[30, 90], ids=["wide", "tall"])
def data(request):
    X = curves(request.param)
    y = noisy(X @ SMOOTH, 0.3)
    return X - X.mean(axis=0), y - y.mean()


def test_linear_paths_match_scikit_learn(data):
    X, y = data
    largest_eigenvalue, zeroing_penalty = np.linalg.norm(X, 2) ** 2, np.abs(y @ X).max() / len(y)
    pairs = [
        (paths.component_path(X, y)[4], make_pipeline(PCA(5), linear_model.LinearRegression())),
        (paths.ridge_path(X, y)[8], linear_model.Ridge(1e-3 * largest_eigenvalue)),
        (linear.pls_path(X, y)[3], PLSRegression(4, scale=False)),
        (
            linear.Lasso()._path(X, y)[12],
            linear_model.Lasso(0.01 * zeroing_penalty, tol=1e-12, max_iter=10**6),
        ),
    ]
    for coefficients, reference in pairs:
        np.testing.assert_allclose(NEW @ coefficients, reference.fit(X, y).predict(NEW), atol=1e-6)


def test_forward_selection_adds_the_best_column(data):
    X, y = data
    second, third = map(np.flatnonzero, paths.forward_path(X, y, 3)[2:])
    others = np.setdiff1d(range(48), second)
    errors = [np.linalg.lstsq(X[:, [*second, column]], y)[1][0] for column in others]
    assert set(third) == {*second, others[np.argmin(errors)]}


def test_weighted_pls_matches_ikpls(data):
    X, y = data
    weights = np.random.default_rng(0).uniform(size=(len(NEW), len(y)))
    expected = []
    for row, each in zip(NEW, weights, strict=True):
        pls = PLS(scale_X=False, scale_Y=False)
        pls.fit(X, y, 5, each)
        expected.append(pls.predict(row[None], 5).item())
    np.testing.assert_allclose(paths.weighted_pls(X, y, weights, NEW, 5), expected, atol=1e-8)


def test_flattened_trees_match_scikit_learn(data):
    forest = ensemble.RandomForestRegressor(7, random_state=0).fit(*data)
    np.testing.assert_allclose(Trees.of(forest.estimators_, 1 / 7)(NEW), forest.predict(NEW))
    booster = ensemble.GradientBoostingRegressor(n_estimators=9).fit(data[0], data[1] + 4)
    np.testing.assert_allclose(
        Trees.of(booster.estimators_[:, 0], 0.1, 4)(NEW), booster.predict(NEW)
    )


def test_support_vectors_match_scikit_learn(data):
    X, y = data
    reference = SVR(gamma=1.0, C=300, epsilon=0.05).fit(X / 8, y)
    model = SupportVectors()._candidates(X / 8, y)[-1]
    np.testing.assert_allclose(model(NEW / 8), reference.predict(NEW / 8), atol=0.02)


def dense_process(kernel, X, y, noise, new):
    """Mean and latent variance, with a wide prior in place of the unknown constant."""

    def k(a, b):
        return 1e6 + (a @ b.T if kernel == "linear" else Matern(np.sqrt(5), nu=2.5)(a, b))

    gain = np.linalg.solve(k(X, X) + noise, k(X, new)).T
    return gain @ y, np.diag(k(new, new) - gain @ k(X, new))


@pytest.mark.parametrize("kernel", gp.KERNELS)
def test_process_matches_dense_algebra_and_refits(kernel, data):
    X, y, new = data[0] / 5, data[1] + 3, NEW / 5
    blocks = np.sqrt(np.arange(len(y))).astype(int)
    noise = gp.BlockNoise(np.linspace(0.05, 0.2, len(y)), 0.1, blocks)
    matrix = np.diag(noise.own) + 0.1 * (blocks[:, None] == blocks)
    factor, cross = noise.factor(gp.covariance(kernel, X, X)), gp.covariance(kernel, new, X)
    dual, mean = gp.solve(factor, y)
    found = mean + cross @ dual, gp.latent_variance(kernel, gp.inverse_factor(factor), cross, new)
    np.testing.assert_allclose(found, dense_process(kernel, X, y, matrix, new), atol=1e-4)

    means, variances = gp.leave_blocks_out(factor, y, blocks)
    for block in np.unique(blocks):
        out, kept = blocks == block, blocks != block
        refit = dense_process(kernel, X[kept], y[kept], matrix[kept][:, kept], X[out])
        found = means[out], variances[out] - matrix.diagonal()[out]
        np.testing.assert_allclose(found, refit, atol=1e-4)


@pytest.mark.parametrize("kernel", gp.KERNELS)
def test_low_rank_is_exact_when_every_row_is_a_landmark(kernel, data):
    X, y, new = data[0] / 5, data[1] + 3, NEW / 5
    dual, mean = gp.solve_low_rank(kernel, X, y, X, 0.1)
    expected = dense_process(kernel, X, y, 0.1 * np.eye(len(y)), new)[0]
    np.testing.assert_allclose(mean + gp.covariance(kernel, new, X) @ dual, expected, atol=1e-3)


def member_errors():
    generator = np.random.default_rng(0)
    return generator.standard_normal((200, 1)) + generator.standard_normal((200, 4)) * [1, 2, 1, 9]


def test_weights_match_a_general_optimiser():
    errors = member_errors()
    best = minimize(
        lambda weights: np.mean((errors @ weights) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(least_squares_weights(errors, 0), best.x, atol=1e-5)


def test_one_wild_row_does_not_decide_the_weights():
    errors = member_errors()
    clean = stacking_weights(errors)
    errors[0] = [60, 0, 60, 0]
    assert np.abs(least_squares_weights(errors, 0.1) - clean).max() > 0.3
    assert np.abs(stacking_weights(errors) - clean).max() < 0.2


def test_a_blend_leans_on_whichever_member_is_surer():
    blend = Blend(np.array([0.25, 0.25, 0.5]), np.array([0, 1, np.nan]))
    log_variances = np.array([[0, 1, np.nan], [np.log(16), 1, np.nan]])
    values, doubts = blend(np.array([[1.0, 0, 0]] * 2), log_variances)
    np.testing.assert_allclose(values, [1 / 4, 1 / 9])
    np.testing.assert_allclose(doubts[:, 0], [0, np.log(4)])
    np.testing.assert_allclose(doubts[:, 1], values * (1 - values) / np.exp(0.5) / [1, 4])


def test_a_rows_own_reference_does_not_reach_its_blend():
    means, y, folds = member_errors(), np.zeros(200), np.arange(200) % 5
    before, after = (
        fit_blend(means, np.zeros_like(means), values, np.ones(200), folds, stacking_weights)[1]
        for values in (y, np.where(folds == 0, means[:, 3], y))
    )
    np.testing.assert_array_equal(before[folds == 0], after[folds == 0])
    assert np.abs(before - after).max() > 0.01
