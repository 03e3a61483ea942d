import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from spectra import band, covered, folded, saturating, uniform

import bayescal as bc
from bayescal.learners import LIBRARIES
from bayescal.notices import BayescalWarning

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.notices.UnlikeCalibrationWarning")

Y = uniform(80)
X = band(Y, 0.3)
NEW_Y = uniform(600, seed=1)
NEW = band(NEW_Y, 0.3, seed=1)


def rmse(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2))


@pytest.fixture(scope="module")
def model():
    return bc.StackedCalibration().fit(X, Y)


class Recorder(RegressorMixin, BaseEstimator):
    calls = []  # noqa: RUF012

    def fit(self, X, y, groups=None):
        self.calls.append((y, groups))
        self.line_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.line_.predict(X)


class Blank(DummyRegressor):
    def predict(self, X):
        return np.full(len(X), np.nan)


def test_it_nears_the_least_possible_error(model):
    least = 0.3 / np.linalg.norm(band(1, 0))
    assert rmse(model.predict(NEW), NEW_Y) < 1.2 * least
    assert rmse(model.predict_plugin(NEW), NEW_Y) < 1.3 * least


def test_intervals_cover_over_repeated_calibrations():
    coverages = []
    for seed in range(2, 10):
        y = uniform(40, seed)
        fitted = bc.StackedCalibration().fit(band(y, 0.3, seed), y)
        coverages.append(covered(fitted.predict_interval(NEW, 0.9), NEW_Y))
    assert 0.86 < np.mean(coverages) < 0.95


def test_members_show_their_errors_and_weights(model):
    table = model.members_
    assert set(table.index) == set(LIBRARIES["fast"])
    assert table["weight"].sum() == pytest.approx(1) and (table["weight"] >= 0).all()
    assert table["cv_rmse"].is_monotonic_increasing
    assert table["cv_rmse"].iloc[0] == pytest.approx(rmse(model.predict(NEW), NEW_Y), rel=0.25)


def test_select_keeps_the_best_member_and_exposes_it():
    library = ["tree", "pls", DummyRegressor()]
    chosen = bc.StackedCalibration(library, combine="select").fit(X, Y)
    assert chosen.members_["weight"].to_dict() == {"pls": 1, "tree": 0, "DummyRegressor": 0}
    assert rmse(chosen.member("pls").predict(NEW), chosen.predict(NEW)) < 0.1
    with pytest.raises(ValueError, match=r"Those with weight are \['pls'\]"):
        chosen.member("tree")


def test_the_full_library_fits_every_member():
    full = bc.StackedCalibration("full", cv=2, progress=False).fit(X[:30], Y[:30])
    assert set(full.members_.index) == set(LIBRARIES["full"])
    assert (full.members_["failure"] == "").all()
    assert rmse(full.predict(NEW), NEW_Y) < 0.2


@pytest.mark.parametrize("top", [10, 13])
def test_two_modes_survive(top):
    y = uniform(150) * top / 10
    fitted = bc.StackedCalibration().fit(band(folded(y), 0.05), y)
    posterior = fitted.predict_posterior(band(folded([2]), 0.05, seed=1))
    masses = [posterior.probability(mode - 0.5, mode + 0.5).item() for mode in (2, 8)]
    assert min(masses) > 0.25 and sum(masses) > 0.95
    assert "multimodal" in posterior.summary()["flag"].item()


@pytest.mark.parametrize("library", ["fast", "gp", [DummyRegressor()]])
def test_spectra_that_say_nothing_give_the_prior_back(library):
    coverage = []
    for seed in range(10):
        fitted = bc.StackedCalibration(library).fit(band(0 * Y, 1, seed), Y)
        coverage.append(covered(fitted.predict_interval(band(0 * NEW_Y, 1, 9), 0.9), NEW_Y))
    assert np.mean(coverage) > 0.88
    assert min(coverage) > 0.8


def test_a_foreign_spectrum_is_flagged(model):
    foreign = NEW[:2].copy()
    foreign[1, 3:6] += 10
    assert model.predict_posterior(foreign).summary()["flag"].str.contains("unlike").tolist() == [
        False,
        True,
    ]


def test_beyond_the_standards_it_is_flagged_and_less_sure():
    y = 2 * uniform(60)
    fitted = bc.StackedCalibration().fit(band(saturating(y)), y)
    inside, outside = fitted.predict_posterior(band(saturating([10, 27]))).summary().itertuples()
    assert "outside_range" in outside.flag and outside.sd > 5 * inside.sd
    assert outside.lower < 27 < outside.upper


def test_a_straight_response_is_followed_far_past_the_standards(model):
    np.testing.assert_allclose(model.predict(band([-10, 30], 0.3)), [-10, 30], atol=1)


def test_the_likelihood_that_pymc_samples_is_the_one_that_is_integrated(model):
    fitted = model.analytes_[0].model
    features = fitted.features(band([4, 30, -9], 0.3))
    y = np.array([-0.3, 8, -4])
    integrated = fitted.likelihood.along_y(features)(np.arange(3), y[:, None])[:, 0]
    np.testing.assert_allclose(fitted.likelihood.at(features, y, np), integrated, atol=1e-6)


def test_units_do_not_matter(model):
    converted = bc.StackedCalibration().fit(1e-3 * X, 1e4 * Y + 7)
    intervals = (converted.predict_interval(1e-3 * NEW[:20]) - 7) / 1e4
    np.testing.assert_allclose(intervals, model.predict_interval(NEW[:20]), atol=1e-3)


def test_rows_are_predicted_independently(model):
    np.testing.assert_allclose(model.predict(NEW)[:3], model.predict(NEW[:3]), atol=1e-8)


def test_processes_share_one_copy_of_the_spectra_however_they_are_fitted(model):
    with parallel_config("threading"):
        parallel = clone(model).set_params(n_jobs=2).fit(X, Y)
    np.testing.assert_allclose(parallel.predict(NEW), model.predict(NEW), atol=1e-6)
    assert parallel.member("gp_linear").process_.spectra is parallel.data_.spectra


@pytest.mark.parametrize(
    "wrap", [lambda last: last, lambda last: make_pipeline(StandardScaler(), last)]
)
def test_a_users_regressor_is_cloned_and_gets_whole_groups_and_real_units(wrap):
    Recorder.calls.clear()
    recorder = Recorder()
    bc.StackedCalibration({"mine": wrap(recorder)}).fit(X, Y, groups=np.arange(80) // 4)
    assert not hasattr(recorder, "line_") and len(Recorder.calls) == 6
    for y, groups in Recorder.calls:
        assert np.isin(y, Y).all() and set(np.unique(groups, return_counts=True)[1]) == {4}


def test_groups_keep_the_errors_honest():
    groups = np.repeat(np.arange(25), 4)
    scans = band(Y[:25], 3)[groups] + band(np.zeros(100), 0.01, seed=5)
    grouped = bc.StackedCalibration().fit(scans, Y[groups], groups=groups)
    assert grouped.members_["cv_rmse"].min() > 0.8
    assert covered(grouped.predict_interval(band(NEW_Y, 3, seed=1), 0.9), NEW_Y) > 0.8


def test_failing_members_are_reported_and_left_out():
    with pytest.warns(BayescalWarning, match=r"(?s)left out.*Ridge: .*alpha.*Blank: .*not finite"):
        fitted = bc.StackedCalibration([Ridge(-1), Blank(), Ridge()]).fit(X, Y)
    assert fitted.members_["weight"].to_dict() == {"Ridge-2": 1, "Ridge": 0, "Blank": 0}
    assert "alpha" in fitted.members_.loc["Ridge", "failure"]


def test_a_saved_stack_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "stack.nc")
    loaded = bc.load(tmp_path / "stack.nc")
    np.testing.assert_allclose(loaded.predict_interval(NEW), model.predict_interval(NEW))
    pd.testing.assert_frame_equal(loaded.members_, model.members_)


def test_a_few_channels_need_no_derivatives():
    fitted = bc.StackedCalibration().fit(X[:, 8:11], Y)
    assert set(fitted.members_.index) == {"inverse", "gp_linear", "gp", "gp_components"}
    assert rmse(fitted.predict(NEW[:, 8:11]), NEW_Y) < 0.25


def test_each_analyte_has_its_own_members():
    fitted = bc.StackedCalibration(["ridge"]).fit(X, pd.DataFrame({"a": Y, "b": 100 * Y}))
    errors = fitted.members_["cv_rmse"]
    assert errors["b", "ridge"] == pytest.approx(100 * errors["a", "ridge"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"library": "quick"}, "no learner 'quick'"),
        ({"library": []}, "library is empty"),
        ({"library": [Ridge]}, r"such as Ridge\(\)"),
        ({"library": [Ridge(-1)]}, "Every member failed"),
        ({"combine": "mean"}, '"stack" or "select"'),
        ({"cv": 1}, "cv must be"),
    ],
)
def test_errors_say_what_to_do(settings, message):
    with pytest.raises(ValueError, match=message):
        bc.StackedCalibration(**settings).fit(X, Y)


def test_tecator_fat_on_its_standard_split():
    data = bc.datasets.load_tecator()
    train, test = (data.sel(specimen=data["set"] == part) for part in ("train", "test"))
    fitted = bc.StackedCalibration().fit(train["spectra"], train["fat"])
    assert rmse(fitted.predict(test["spectra"]), test["fat"].values) < 0.40


def test_intervals_between_a_few_repeated_standards_are_honest():
    standards, y, coverage = np.repeat([0.0, 5, 10, 15, 20], 3), np.linspace(1, 19, 30), []
    for seed in range(8):
        fitted = bc.StackedCalibration().fit(band(saturating(standards), seed=seed), standards)
        posterior = fitted.predict_posterior(band(saturating(y), seed=seed + 99))
        coverage.append(covered(posterior.interval(0.9).values, y))
    assert np.mean(coverage) >= 0.86
