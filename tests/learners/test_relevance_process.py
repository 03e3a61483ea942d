"""The Gaussian process: its relevance weights, its honesty, and its low-rank form."""

import numpy as np
import pytest
from learners.curves import STEP, curves, noisy, relative_error, score

from bayescal.learners import GaussianProcess, gaussian_process


@pytest.mark.parametrize("kernel", ["linear", "matern"])
def test_relevance_finds_the_informative_region(kernel):
    X, new = curves(60, roughness=1), curves(200, seed=1, roughness=1)
    y = noisy(X @ STEP)
    model, unweighted = (GaussianProcess(kernel=kernel, steps=s).fit(X, y) for s in (4, 0))
    assert model.relevance_[STEP > 0].mean() > 5 * np.median(model.relevance_[STEP == 0])
    errors = [relative_error(each.predict(new), new @ STEP) for each in (model, unweighted)]
    assert errors[0] < 0.8 * errors[1]


def test_cross_fitted_predictions_find_no_skill_in_noise():
    correlations = []
    for seed in range(6):
        generator = np.random.default_rng(seed)
        X, y = generator.standard_normal((45, 40)), generator.standard_normal(45)
        model = GaussianProcess(kernel="linear", steps=8).fit(X, y)
        correlations.append(np.corrcoef(model.cross_fitted_, y)[0, 1])
    assert np.mean(correlations) < 0.1


def test_standard_deviations_match_the_errors_and_grow_away_from_the_data():
    X, new = curves(150), curves(500, seed=1)
    model = GaussianProcess().fit(X, noisy(score(X, 1), 0.2))
    mean, sd = model.predict(new, return_std=True)
    assert 0.8 < np.std((noisy(score(new, 1), 0.2, seed=2) - mean) / sd) < 1.25
    assert np.median(model.cross_fitted_std_) == pytest.approx(np.median(sd), rel=0.15)
    assert np.median(model.predict(10 * new, return_std=True)[1]) > 2 * np.median(sd)


def test_a_wrong_reference_does_little_harm():
    X, new = curves(50), curves(200, seed=1)
    y = noisy(score(X, 2))
    y[7] += 10
    predicted = GaussianProcess(kernel="linear").fit(X, y).predict(new)
    assert relative_error(predicted, score(new, 2)) < 0.15


def test_changing_the_input_after_fitting_changes_nothing():
    X, new = curves(30), curves(5, seed=1)
    y = score(X, 1)
    expected, model = GaussianProcess().fit(X, y).predict(new), GaussianProcess().fit(X, y)
    X[:] = 0
    np.testing.assert_array_equal(model.predict(new), expected)


@pytest.mark.parametrize("kernel", ["linear", "matern"])
def test_past_the_exact_limit_every_row_still_counts(kernel, monkeypatch):
    monkeypatch.setattr(gaussian_process, "MOST_EXACT_ROWS", 80)
    monkeypatch.setattr(gaussian_process, "_MOST_LEARNING_ROWS", 80)
    X, new = curves(1500), curves(200, seed=1)
    y = noisy(score(X, 3), 0.5)
    model, few = GaussianProcess(kernel=kernel).fit(X, y), GaussianProcess(kernel=kernel)
    errors = [
        relative_error(m.predict(new), score(new, 3)) for m in (model, few.fit(X[:80], y[:80]))
    ]
    assert model.process_.spectra.shape == (80, 48)
    assert errors[0] < 0.6 * errors[1]
    assert np.std(model.cross_fitted_ - y) == pytest.approx(0.5, rel=0.1)
