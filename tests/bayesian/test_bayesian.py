"""BayesianCalibration against known truth: fitting, extrapolating, replicates and analytes."""

import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from spectra import STANDARDS, band, covered, folded, saturating, uniform

import bayescal as bc
from bayescal.bayesian.likelihood import Draws
from bayescal.notices import ReferenceWarning, SamplingWarning


def fit(X, y, replicates=None, **parameters):
    model = bc.BayesianCalibration(progressbar=False, **parameters)
    with warnings.catch_warnings(action="error", category=SamplingWarning):
        return model.fit(X, y, replicates=replicates)


@pytest.fixture(scope="module")
def model():
    return fit(band(uniform(80), 0.5), uniform(80))


@pytest.mark.filterwarnings("ignore::bayescal.notices.BayescalWarning")
@parametrize_with_checks([bc.BayesianCalibration(draws=50, tune=100, chains=1, progressbar=False)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_it_is_as_accurate_as_its_estimator_and_covers(model):
    y = uniform(600, seed=1)
    X = band(y, 0.5, seed=1)
    inverse = bc.InverseCalibration().fit(band(uniform(80), 0.5), uniform(80))
    ours, theirs = (m.predict_posterior(X) for m in (model, inverse))
    assert np.std(ours.mean() - y) < 1.03 * np.std(theirs.mean() - y)
    # One calibration's coverage has an sd of 0.025, whatever the method.
    others = (fit(band(uniform(80, seed=s), 0.5, seed=s), uniform(80, seed=s)) for s in range(2, 7))
    coverages = [covered(each.predict_interval(X, 0.9), y) for each in (model, *others)]
    assert 0.85 < np.mean(coverages) < 0.95
    assert ours.of == "reference"


def test_one_student_t_matches_the_average_over_every_draw(model):
    analyte = model.analytes_[0]
    design, draws = analyte.model.scored.design, Draws.of(analyte.model.trace["posterior"])
    posterior = model.predict_posterior(band([4.0], 0.5, seed=3), prior="flat")
    features, grid = posterior.parts[0].readings().features, np.linspace(2, 6, 401)
    y = analyte.scale.forward(grid)
    basis, noise = design.basis(y), draws.noise
    r = basis @ draws.departure[0] + (basis[:, :2] @ design.line[0])[:, None]
    _, level, covariate = design.growth(y[:, None], features.covariate)
    scale = noise.noise[0] * np.exp(
        (noise.level_power * level + noise.covariate_power * covariate) / 2
    )
    density = stats.t.pdf(features.scores[0, 0], noise.dof, r, scale).mean(axis=1)
    cdf = (np.cumsum(density) - density / 2) / density.sum()
    np.testing.assert_allclose(posterior.cdf(grid)[0], cdf, atol=0.01)


def test_the_pymc_model_of_an_unknown_has_the_same_likelihood(model):
    X, y = band([4.0, 14.0], 0.5, seed=3), np.array([4.2, 13.0])
    pymc_model = model.pymc_model(X)
    ours = pymc_model["spectra"].eval({pymc_model["y"]: y}, mode="FAST_COMPILE")
    np.testing.assert_allclose(ours, np.diag(model.predict_posterior(X).log_likelihood(y)))


def test_the_seed_fixes_the_fit_and_rows_do_not_depend_on_each_other(model):
    X, y = band([1.0, 5.0, 9.0], 0.5, seed=2), uniform(80)
    np.testing.assert_array_equal(clone(model).fit(band(y, 0.5), y).predict(X), model.predict(X))
    np.testing.assert_allclose(model.predict(X[1:2]), model.predict(X)[1:2])


def test_a_saved_model_predicts_the_same_without_pymc(model, tmp_path):
    X = band([1.0, 12.0], 0.5, seed=2)
    model.save(tmp_path / "model.nc")
    np.save(tmp_path / "X.npy", X)
    code = (
        "import sys, numpy as np, bayescal as bc;"
        "np.save('y.npy', bc.load('model.nc').predict_posterior(np.load('X.npy')).interval());"
        "assert not {'pymc', 'pytensor', 'nutpie'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), model.predict_posterior(X).interval())
    assert bc.load(tmp_path / "model.nc").to_datatree().equals(model.to_datatree())


@pytest.mark.parametrize("noise", [0.01, 0.0])
def test_a_straight_response_is_followed_past_the_standards(noise):
    y = np.array([7.0, 25, 40])
    table = fit(band(STANDARDS, noise), STANDARDS).predict_posterior(band(y, noise, 1)).summary()
    np.testing.assert_allclose(table["mean"], y, atol=0.1)
    assert list(table["flag"].str.contains("outside_range")) == [False, True, True]
    assert table["sd"].is_monotonic_increasing


def test_a_saturating_response_widens_on_the_far_side_only():
    y = np.array([-10.0, 22, 25])
    model = fit(band(saturating(STANDARDS)), STANDARDS)
    interval = model.predict_posterior(band(saturating(y), seed=1)).interval().values
    assert covered(interval, y) == 1
    assert interval[0, 1] < 0 and interval[1:, 0].min() > 20
    assert np.ptp(interval[2]) > 2 * np.ptp(interval[1])


def test_both_modes_are_kept():
    y = uniform(60)
    posterior = fit(band(folded(y)), y).predict_posterior(band(folded(2), seed=1))
    near = [posterior.probability(centre - 0.5, centre + 0.5).item() for centre in (2, 8)]
    assert min(near) > 0.2 and sum(near) > 0.9
    assert posterior.flags["multimodal"].item()


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-6, 1e6), (1e6, 1e-6)])
def test_units_change_only_the_units_of_the_answer(model, x_unit, y_unit):
    y, X = uniform(80), band([2.0, 8.0], 0.5, seed=2)
    scaled = fit(band(y, 0.5) * x_unit, y * y_unit).predict_interval(X * x_unit)
    np.testing.assert_allclose(scaled / y_unit, model.predict_interval(X), atol=0.03)


@pytest.mark.parametrize("y", [uniform(5), np.repeat([0.0, 10], 5)], ids=["five", "two levels"])
def test_the_smallest_calibrations_fit_and_cover(y):
    new = np.linspace(y.min(), y.max(), 40)
    posterior = fit(band(y, 0.1), y).predict_posterior(band(new, 0.1, seed=1))
    assert covered(posterior.interval().values, new) >= 0.9
    assert np.abs(posterior.mean() - new).mean() < 0.5


def test_duplicated_noise_claims_no_skill():
    generator = np.random.default_rng(0)
    y = np.repeat(uniform(40), 2)
    model = fit(np.repeat(generator.normal(size=(40, 20)), 2, axis=0), y)
    assert model.predict_posterior(generator.normal(size=(50, 20))).sd().mean() > 0.9 * y.std()
    assert len(model.analytes_[0].model.scored.names) == 40


def test_invalid_and_flat_spectra_are_flagged(model):
    X = band([5.0, 5.0, 5.0], 0.5, seed=2)
    X[0, 3], X[1] = np.inf, 1.0
    table = model.predict_posterior(X).summary()
    assert list(table["flag"].str.split(",").str[0]) == ["invalid", "unlike_calibration", "ok"]
    assert np.isfinite(table["mean"][1:]).all()


def scans(y, count, seed):
    """Half the error variance is a matrix effect, which the scans of a specimen share."""
    labels = np.repeat(np.arange(len(y)), count)
    effects = np.random.default_rng(seed + 50).normal(0, 0.2, len(y))
    return band((y + effects)[labels], 0.46, seed), labels


def test_replicates_narrow_the_interval_only_as_far_as_they_should():
    y, new = uniform(150), uniform(400, seed=1)
    X, labels = scans(y, 3, seed=0)
    model, widths = fit(X, y[labels], labels), []
    assert model.to_datatree()["log_likelihood"].sizes["specimen"] == 150
    for count in (1, 3, 10):
        X, labels = scans(new, count, seed=count)
        interval = model.predict_posterior(X, replicates=labels).interval(0.9).values
        assert 0.85 < covered(interval, new) < 0.96
        widths.append(np.diff(interval).mean())
    np.testing.assert_allclose(np.divide(widths, widths[0]), np.sqrt([1, 2 / 3, 0.55]), atol=0.07)


def test_without_replicates_in_the_calibration_more_scans_claim_no_gain(model):
    X = band(np.full(10, 5.0), 0.5, seed=4)
    together = model.predict_posterior(X, replicates=np.zeros(10)).sd().item()
    assert together == pytest.approx(model.predict_posterior(X).sd().mean().item(), rel=0.1)


def test_several_analytes_with_a_missing_reference():
    y = pd.DataFrame({"fat g/100 g": uniform(50), "water": uniform(50, seed=1)})
    X = np.hstack([band(y[name], 0.1, seed) for seed, name in enumerate(y)])
    stated = y.copy()
    stated.loc[7, "water"] = np.nan
    with pytest.warns(ReferenceWarning, match="1 for water"):
        model = fit(X, stated)
    means = model.predict_posterior(X).mean()
    assert list(means["analyte"].values) == list(y)
    np.testing.assert_allclose(means, y, atol=0.3)
    assert 7 not in model.to_datatree("water")["observed_data"]["specimen"]
    with pytest.raises(ValueError, match="analyte must be one of"):
        model.to_datatree()


def test_it_builds_on_the_stack():
    y, new = uniform(40), np.array([3.0, 6.0, 15.0])
    model = fit(band(y, 0.1), y, estimator=bc.StackedCalibration(progress=False))
    np.testing.assert_allclose(model.predict_posterior(band(new, 0.1, 1)).mean(), new, atol=0.3)


def test_held_out_results_do_not_flatter_the_standards(model):
    posterior, reference = model.held_out()
    (part,), fitted = posterior.parts, model.analytes_[0].model
    seen = fitted.likelihood.features(fitted.scored.statistics, np.ones(len(reference)))
    seen = replace(part.readings(), features=seen).packed()
    in_sample = replace(posterior, parts=[replace(part, features=part.features.copy(data=seen))])
    assert 1 < (posterior.mean() - reference).std() / (in_sample.mean() - reference).std() < 1.1


def test_too_few_draws_give_a_plain_warning():
    with pytest.raises(SamplingWarning, match=r"has not converged.*more draws"):
        fit(band(STANDARDS), STANDARDS, draws=20, tune=20)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimator": "pls"}, "estimator must be an InverseCalibration"),
        ({"estimator": bc.BayesianCalibration()}, "estimator must be an InverseCalibration"),
        ({"draws": 2.5}, "draws must be a whole number from 10"),
        ({"target_accept": 1}, "target_accept must be between 0 and 1"),
        ({"priors": {"sigma": ("HalfNormal", {})}}, "some of the keys.*'noise'"),
        ({"priors": {"noise": "HalfNormal"}}, "prior of noise must be the name"),
        ({"priors": {"noise": ("Halfnormal", {"sigma": 1})}}, "prior of noise must be the name"),
        ({"priors": {"noise": ("Normal", {"sigma": 1})}}, "noise is a positive number"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(band(STANDARDS), STANDARDS, **parameters)


def test_ranges_and_pretreatments_may_be_given_to_either_estimator():
    y, choices = uniform(30), {"exclude": [(0, 3)], "pretreatments": "d1"}
    X = pd.DataFrame(band(y, 0.1), columns=np.arange(20.0))
    X[[0, 1, 2, 3]] = np.nan
    outer, inner = fit(X, y, **choices), fit(X, y, estimator=bc.InverseCalibration(**choices))
    np.testing.assert_array_equal(outer.predict(X), inner.predict(X))
    # A derivative takes no notice of an offset.
    np.testing.assert_allclose(outer.predict_posterior(X + 5).mean(), outer.predict(X), atol=1e-6)
    assert not outer.predict_posterior(X).flags["incomplete"].any()
    with pytest.raises(ValueError, match="Both BayesianCalibration and its estimator"):
        fit(X, y, estimator=bc.InverseCalibration(exclude=[(0, 5)]), **choices)
