"""The candidate that favours the telling regions of the axis."""

from dataclasses import replace

import numpy as np
import pytest

import bayescal as bc
from bayescal._util.arrays import pooled
from bayescal.core.decomposition import Decomposition
from bayescal.inputs.folds import assign_folds
from bayescal.inputs.standards import Standards
from bayescal.inverse import focusing
from bayescal.inverse.holding_out import Design
from bayescal.pretreatments.view import FocusedView


def one_clear_band(n, seed, d=200):
    """The analyte's band stands alone. The rest of the axis holds a hundred others."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, d)
    places = np.append(0.1, np.linspace(0.3, 1, 100))[:, None]
    amounts = rng.uniform(0, 1, (n, 101))
    spectra = amounts @ np.exp(-0.5 * ((axis - places) / 0.008) ** 2)
    return rng.normal(spectra, 0.02), amounts[:, 0]


def design_of(X, y):
    rows, z = np.arange(len(y)), (y - y.mean()) / y.std()
    weights, folds = np.exp(z) / np.exp(z).mean(), assign_folds(rows, z, 6)
    return Design.of(Standards(X, z, rows, rows), weights, z[:, None], folds, np.array([3]))


@pytest.mark.parametrize(("n", "d", "most"), [(60, 200, 0.8), (260, 500, 0.9)])
def test_it_finds_the_band_and_its_intervals_hold(n, d, most):
    errors, covered = [], []
    for seed in range(4):
        (X, y), (new, truth) = one_clear_band(n, seed, d), one_clear_band(500, 99, d)
        model, plain = (bc.InverseCalibration(pretreatments=each) for each in (None, "raw"))
        assert model.fit(X, y).pretreatment_.endswith("+focused")
        table = model.predict_posterior(new).summary(0.9)
        others = plain.fit(X, y).predict_posterior(new).mean()
        errors.append(np.std(table["mean"] - truth) / float(np.std(others - truth)))
        covered.append(np.mean((table["lower"] < truth) & (truth < table["upper"])))
    assert np.mean(errors) < most
    assert 0.86 < np.mean(covered) < 0.96


def test_a_folds_own_references_do_not_move_its_readings():
    design = design_of(*one_clear_band(48, 0))
    spoilt = design.basis.copy()
    spoilt[design.folds[4]] *= -1
    before, after = (
        focusing.focused(FocusedView(), each).held_out
        for each in (design, replace(design, basis=spoilt))
    )
    np.testing.assert_allclose(before[4].predicted, after[4].predicted, atol=1e-8)
    assert not np.allclose(before[0].predicted, after[0].predicted, atol=0.01)


def test_relevance_is_that_of_a_refit_without_the_part():
    design = design_of(*one_clear_band(48, 0))
    X, y, weights, part = design.spectra, design.y, design.weights, design.folds[0]
    whole = Decomposition.of_rows(X, design.basis, weights)
    (fast,) = focusing._relevance(whole, design, [part])

    def scatter(rows):
        centred = X[rows] - np.average(X[rows], 0, weights[rows])
        return centred.T * weights[rows] @ centred, centred.T * weights[rows] @ y[rows]

    floor = whole.floors(design.n_components)[0] * np.eye(200)
    (rest, cross), (total, _) = scatter(np.delete(np.arange(48), part)), scatter(slice(None))
    found = np.linalg.solve(rest + floor, cross) ** 2
    expected = np.linalg.solve(total + floor, total).diagonal()
    slow = pooled(found / found.sum(), 2) / pooled(expected / expected.sum(), 2)
    np.testing.assert_allclose(fast, slow.clip(0.01, 10), rtol=1e-6)


def test_it_can_be_asked_for_and_saved_and_shows_plain_spectra(tmp_path):
    X, y = one_clear_band(60, 0)
    model = bc.InverseCalibration(pretreatments="raw+focused").fit(X, y)
    model.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert loaded.pretreatment_ == "raw+focused"
    np.testing.assert_allclose(loaded.predict(X), model.predict(X))
    np.testing.assert_array_equal(loaded.pretreated(X), X)
    np.testing.assert_allclose(loaded.regression_curve(y.mean())[0], X.mean(axis=0), atol=0.1)


def test_too_many_samples_are_refused():
    with pytest.raises(ValueError, match=r"up to 5,000 samples, not 5,001\. Use 'snv'"):
        bc.InverseCalibration(pretreatments="snv+focused").fit(*one_clear_band(5001, 0, 20))
