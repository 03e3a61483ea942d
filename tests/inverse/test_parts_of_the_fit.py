"""The law of the noise, the doubt about r, gains and projections, against known truth."""

from dataclasses import replace

import numpy as np
import pytest
from honest_cases import spectra
from spectra import band, uniform

import bayescal as bc
from bayescal.core.decomposition import Decomposition
from bayescal.core.distance import Distance
from bayescal.core.doubt import Doubt
from bayescal.core.noise import LevelLaw, efficiency, uncrowded
from bayescal.core.priors import SmoothPrior
from bayescal.core.smoother import Smoother
from bayescal.inverse.projection import Projections

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.notices.BayescalWarning")


@pytest.mark.parametrize("power", [1, 2])
def test_the_law_of_the_noise_is_found(power):
    rng = np.random.default_rng(power)
    y = np.exp(rng.uniform(0, 7, 500))
    law = LevelLaw.of(y, y**power * rng.normal(size=500) ** 2)
    assert np.diff(law(np.array([20.0, 800]))) == pytest.approx(power * np.log(40), rel=0.15)


def test_constant_noise_seldom_gets_a_law_even_with_a_wild_error_at_the_top():
    varies = []
    for seed in range(100):
        squares = np.random.default_rng(seed).normal(size=60) ** 2
        squares[-1] = 1e8
        varies.append(LevelLaw.of(np.linspace(0, 1, 60), squares).varies)
    assert np.mean(varies) < 0.1


def test_blanks_share_their_say_and_spread_rows_keep_theirs():
    y = np.append(np.zeros(45), np.linspace(1, 10, 15))
    say = uncrowded(y, np.full(60, 0.1), np.exp(SmoothPrior.over(y).log_density(y)))
    assert say[:45].sum() < 10
    assert (say[45:] == 1).all()


def test_efficiency_is_the_ratio_of_two_variances():
    rng = np.random.default_rng(0)
    best, used = rng.lognormal(size=(2, 12))
    errors = rng.normal(size=(100_000, 12)) / np.sqrt(best)
    slow = np.var(errors @ best / best.sum()) / np.var(errors @ used / used.sum())
    assert efficiency(used, best) == pytest.approx(slow, rel=0.02)


def test_doubt_is_the_error_of_a_tangent_past_the_standards_and_small_among_them():
    y = np.linspace(-1.7, 1.7, 60)
    smoother = Smoother.over(y)
    response = 1000 * (y + 0.05 * y**2)
    slopes = np.linalg.lstsq(smoother.basis(y), response - response.mean())[0]
    distance = Distance(smoother.basis, np.outer(slopes, slopes)[None])
    doubt = Doubt.of(smoother, y, np.ones(60), [], 60)
    inside, drift, end = doubt.at(distance, np.array([0.3, 2.7]), np.ones(2), np.zeros(2, int))
    assert inside[0] < 0.01 and drift[0] == 0
    assert drift[1] * (2.7 - end[1]) == pytest.approx(1000 * 0.05, rel=0.2)


def test_leave_one_out_errors_match_refitting():
    rng = np.random.default_rng(0)
    X, basis, floors = rng.normal(size=(15, 30)), rng.normal(size=(15, 2)), np.array([0.5, 20])
    fast = Decomposition.of_rows(X, basis).without_each_row(basis, floors)
    for row in range(15):
        rest = Decomposition.of_rows(np.delete(X, row, 0), np.delete(basis, row, 0))
        slow = basis[row] - rest.on_new_rows(X[[row]], floors).predicted[:, 0]
        np.testing.assert_allclose(fast[:, row], slow, atol=1e-9)


@pytest.mark.parametrize("name", ["raw", "d1", "snv+d1", "log+d2+snv"])
def test_a_folded_pretreatment_gives_the_pulls_of_the_applied_one(name):
    y = uniform(40)
    X = band(y, 0.1) + 3
    part = bc.InverseCalibration(pretreatments=name).fit(X, y).analytes_[0].model.read.parts[0]
    folded = Projections([replace(part, axes=None, floor_weight=0)])
    np.testing.assert_allclose(folded(X).pull, (part.view(X) - part.mean) @ part.pull, atol=1e-7)


def test_a_response_whose_strength_goes_with_the_offset_is_corrected():
    rng = np.random.default_rng(0)
    y, path = rng.uniform(0, 10, 400), rng.uniform(0.8, 1.2, 400)
    X = spectra(y * path, rng, 0.05) + 10 * np.outer(path, np.linspace(0, 1, 60) ** 4)
    errors = [
        np.std(
            bc.InverseCalibration(pretreatments="raw", level_power=fixed)
            .fit(X[:100], y[:100])
            .predict(X[100:])
            - y[100:]
        )
        for fixed in (None, 0)
    ]
    assert errors[0] < 0.5 * errors[1]


def test_a_large_calibration_fits_the_pretreatments_that_a_trial_prefers():
    rng, y = np.random.default_rng(0), uniform(1200)
    X = (band(y, 0.02) + 5 * np.linspace(0, 1, 20) ** 2) * rng.lognormal(0, 0.3, (1200, 1))
    model = bc.InverseCalibration().fit(X, y)
    fitted = model.cv_surface_.dropna("pretreatment")["pretreatment"].values
    assert len(fitted) == 2 and all("snv" in name or "log" in name for name in fitted)
