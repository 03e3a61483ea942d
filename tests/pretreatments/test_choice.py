"""What the estimators do with pretreatments, asked for or not."""

import numpy as np
import pytest
from mixtures import mixtures, rmsep
from sklearn.linear_model import Ridge
from sklearn.preprocessing import Normalizer

import bayescal as bc
from bayescal.inputs.standards import Standards
from bayescal.inverse.description import pretreatments_of
from bayescal.pretreatments.trial import Trial, gram

(X, Y), (NEW, TRUTH) = mixtures(60), mixtures(200, seed=1)
SMALL = ["inverse", "gp_linear", "gp:snv+d1"]


@pytest.mark.parametrize("blocks", [np.arange(30), np.arange(30) // 3, np.arange(30) ** 2 // 100])
def test_a_trial_gives_the_errors_of_refitted_ridge_regression(blocks):
    spectra, y = mixtures(30, noise=0.05)
    spectra = spectra.to_numpy()
    outcome = Trial(Standards(spectra, y, blocks, blocks))(gram(spectra))
    for block in np.unique(blocks):
        held = blocks == block
        predicted = Ridge(outcome.ridge).fit(spectra[~held], y[~held]).predict(spectra[held])
        np.testing.assert_allclose(outcome.errors[held], np.abs(predicted - y[held]), atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [bc.InverseCalibration(), bc.StackedCalibration(["gp_linear"])],
    ids=["inverse", "stack"],
)
def test_reflectance_does_as_well_as_absorbance_unasked(model):
    on_absorbance = rmsep(model.fit(X, Y), NEW, TRUTH)
    assert not pretreatments_of(model.analytes_[0].model)[0].startswith("log")
    assert rmsep(model.fit(10**-X, Y), 10**-NEW, TRUTH) < 1.1 * on_absorbance
    assert pretreatments_of(model.analytes_[0].model)[0].startswith("log")
    without = bc.InverseCalibration(pretreatments=["raw", "d1"]).fit(10**-X, Y)
    assert rmsep(without, 10**-NEW, TRUTH) > 3 * on_absorbance


def test_spikes_in_most_spectra_are_removed_unasked():
    def spiked(n, seed):
        rng, position = np.random.default_rng(seed), np.linspace(0, 1, 400)
        y = rng.uniform(0, 1, n)
        clean = np.outer(y, np.exp(-(((position - 0.5) / 0.03) ** 2))) + rng.normal(
            0, 0.02, (n, 400)
        )
        return clean, clean + rng.uniform(1, 5, (n, 400)) * (rng.random((n, 400)) < 0.008), y

    (clean, spiky, y), (new_clean, new_spiky, truth) = spiked(80, 0), spiked(200, 1)
    model = bc.InverseCalibration()
    without_spikes = rmsep(model.fit(clean, y), new_clean, truth)
    assert not model.pretreatment_.startswith("despike")
    assert rmsep(model.fit(spiky, y), new_spiky, truth) < 1.3 * without_spikes
    assert model.pretreatment_.startswith("despike")


def test_the_logarithm_adds_no_candidates():
    assert bc.InverseCalibration().fit(10**-X, Y).cv_surface_.sizes["pretreatment"] == 7


@pytest.mark.parametrize("name", ["log+msc", "despike+baseline+emsc", "detrend+d1+damped"])
def test_pretreatments_are_saved(name, tmp_path):
    for model in (bc.InverseCalibration(), bc.StackedCalibration(SMALL)):
        model.set_params(pretreatments=name).fit(X, Y).save(tmp_path / "model.nc")
        loaded = bc.load(tmp_path / "model.nc")
        assert pretreatments_of(loaded.analytes_[0].model) == [name]
        means = [each.predict_posterior(NEW[:5]).summary()["mean"] for each in (model, loaded)]
        np.testing.assert_allclose(*means)


@pytest.mark.parametrize("pretreatment", ["msc", Normalizer()], ids=str)
@pytest.mark.parametrize("member", ["gp_linear:d1", Ridge(1e-4)], ids=str)
def test_every_member_of_a_stack_starts_from_the_pretreatment_asked_for(pretreatment, member):
    stack = bc.StackedCalibration({"only": member}, pretreatments=pretreatment).fit(X, Y)
    predict, spectra = stack.member("only").predict, NEW.to_numpy()
    np.testing.assert_allclose(predict(3 * spectra), predict(spectra), atol=1e-8)


def test_a_member_takes_no_second_derivative_of_a_derivative():
    stack = bc.StackedCalibration(["gp_linear:d2+snv"], pretreatments="d1").fit(X, Y)
    assert stack.member("gp_linear:d2+snv").pretreatment.name == "d1+snv"


def test_an_unknown_step_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"msc, emsc.*not 'osc'"):
        bc.InverseCalibration(pretreatments="osc").fit(X, Y)
