"""Bad calibration spectra, the flag `unlike_calibration`, and scans that nobody declared."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from spectra import covered

import bayescal as bc

AXIS = np.arange(60)
BAND, INTERFERENT, OTHER = (np.exp(-0.5 * ((AXIS - at) / 5) ** 2) for at in (26, 34, 8))
PEAK = np.exp(-0.5 * ((AXIS - 50) / 0.7) ** 2)
quiet = pytest.mark.filterwarnings("error::bayescal.notices.SpectrumWarning")


def spectra(y, rng, others=1):
    amounts = others * rng.uniform(0, [5, 1], (len(y), 2))
    clean = y[:, None] * BAND + amounts[:, :1] * INTERFERENT + amounts[:, 1:]
    return clean + rng.normal(0, 0.05, clean.shape)


def base(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.uniform(0, 10, n)
    return spectra(y, rng), y


def labelled(X):
    return pd.DataFrame(X, [f"s{row}" for row in range(len(X))], 1000 + 2 * AXIS)


def rmsep(model):
    X, y = base(300, 99)
    return np.sqrt(np.mean((model.predict_posterior(X).mean().values - y) ** 2))


def flagged(model, X):
    return float((model.predict_posterior(X).misfit > 1).mean())


def real(folder, name):
    table = pd.read_csv(folder / f"{name}.csv")
    return table.loc[:, pd.to_numeric(table.columns, errors="coerce").notna()].to_numpy(), table


@pytest.mark.parametrize(
    ("rows", "cells", "value", "message"),
    [
        ([7], [30], -9999, r"s7 \(-9999 at channel 1060\)"),
        ([7], [0], 1e200, r"s7 \(1e\+200 at channel 1000\)"),
        ([3, 7, 20, 41], [30] * 4, -9999, r"4 of the 60 .* s41 \(-9999 at channel 1060\)"),
        ([3, 7, 20, 41, 50], [5, 24, 30, 44, 59], 25, r"5 of the 60 .* s20 \(25 at channel 1060\)"),
        ([3, 7, 20], [44] * 3, [25, 20, 30], r"3 of the 60 .* s20 \(30 at channel 1088\)"),
        ([7], slice(None), 0, r"set aside: specimen s7 \(flat\)"),
        ([7], slice(None), np.random.default_rng(0).normal(2, 2, 60), r"aside: specimen s7 \(unl"),
    ],
)
def test_a_bad_spectrum_is_named_and_costs_little(rows, cells, value, message):
    X, y = base(60)
    clean = bc.InverseCalibration().fit(X, y)
    X[rows, cells] = value
    given = labelled(X)
    with pytest.warns(bc.notices.BayescalWarning) as said:
        model = bc.InverseCalibration().fit(given, y)
    assert [warning.category for warning in said] == [bc.notices.SpectrumWarning]
    assert pd.Series(str(said[0].message)).str.contains(message).all()
    assert said[0].filename == __file__
    assert list(model.bad_spectra_.index) == [f"s{row}" for row in rows]
    assert 0.85 < rmsep(model) / rmsep(clean) < 1.15
    np.testing.assert_array_equal(given, X)


@pytest.mark.filterwarnings("ignore::bayescal.notices.SpectrumWarning")
def test_the_stack_is_screened_too_and_a_file_keeps_the_findings(tmp_path):
    X, y = base(60)
    stack = bc.StackedCalibration(["ridge", "inverse"])
    clean = rmsep(stack.fit(X, y))
    X[3], X[9, 20] = 0, 40
    assert 0.85 < rmsep(stack.fit(X, y)) / clean < 1.15
    stack.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert list(loaded.bad_spectra_["action"]) == ["set aside", "mended"]
    assert loaded.screen(X).identical(stack.screen(X))
    assert flagged(loaded, np.zeros((1, 60))) == 1


@quiet
def test_robust_false_takes_the_spectra_as_they_are():
    X, y = base(60)
    X[9, 20] = 40
    model = bc.InverseCalibration(robust=False).fit(X, y)
    assert model.data_.spectra[9, 20] == 40
    assert model.screen()["misfit"][9] > 10


def sound_but_odd(kind, rng):
    y = rng.uniform(0, 10, 60)
    if kind == "lone high standard":
        y[0] = 300
        return 400 * np.tanh(spectra(y, rng) / 400) + y[:, None] * PEAK, y
    if kind == "noise grows with content":
        y = 10 ** rng.uniform(-1, 2, 60)
        return spectra(y, rng) * rng.normal(1, 0.03, (60, 60)), y
    if kind == "blanks and a narrow band":
        y[:55] = 0
        return spectra(0 * y, rng) + y[:, None] * PEAK, y
    if kind == "blanks and a line of one channel":
        y[:55] = 0
        return spectra(0 * y, rng) + y[:, None] * (AXIS == 50), y
    if kind == "fewer blanks and a line of one channel":
        y[:48] = 0
        return spectra(0 * y, rng) + y[:, None] * (AXIS == 50), y
    if kind == "rare narrow band":
        return spectra(y, rng) + 5 * PEAK * (np.arange(60) < 3)[:, None], y
    if kind == "rare product in a large set":
        y = rng.uniform(0, 10, 1000)
    return spectra(y, rng) + 5 * OTHER * (np.arange(len(y)) < 4)[:, None], y


@quiet
@pytest.mark.filterwarnings("ignore::bayescal.notices.ReferenceWarning")
@pytest.mark.parametrize(
    "kind",
    [
        "lone high standard",
        "noise grows with content",
        "blanks and a narrow band",
        "blanks and a line of one channel",
        "fewer blanks and a line of one channel",
        "rare narrow band",
        "minority product",
        "rare product in a large set",
    ],
)
def test_sound_spectra_are_left_alone(kind):
    for seed in range(3):
        X, y = sound_but_odd(kind, np.random.default_rng(seed))
        model = bc.InverseCalibration(pretreatments="raw").fit(X, y)
        assert model.bad_spectra_.empty
        np.testing.assert_array_equal(model.data_.spectra, X)


def test_about_one_clean_spectrum_in_a_hundred_is_flagged_and_noisy_ones_are():
    clean, noisy, new = [], [], base(500, 99)[0]
    for seed in range(10):
        model = bc.InverseCalibration(pretreatments="raw").fit(*base(60, seed))
        clean.append(flagged(model, new))
        noisy.append(flagged(model, new + np.random.default_rng(0).normal(0, 0.14, new.shape)))
    assert 0.001 < np.mean(clean) < 0.02
    assert min(noisy) > 0.95


def test_more_analyte_than_any_standard_is_only_outside_the_range():
    model = bc.InverseCalibration().fit(*base(60))
    high = spectra(np.full(50, 20.0), np.random.default_rng(1))
    assert (model.predict_posterior(high).summary()["flag"] == "outside_range").mean() > 0.9


def test_three_strays_cannot_vouch_for_their_like_but_a_second_product_can():
    for seed in range(3):
        X, y = base(60, seed)
        new, rows = base(200, 99)[0], np.arange(60)[:, None]
        strays, product = (bc.InverseCalibration().fit(X + OTHER * (rows < n), y) for n in (3, 9))
        assert flagged(strays, new + OTHER) > 0.95
        assert flagged(strays, new) < 0.05
        assert flagged(product, new + OTHER) < 0.05
        assert strays.bad_spectra_.empty


@pytest.mark.parametrize("count", [2, 3])
def test_nor_can_a_few_scans_from_another_instrument(shared_data, count):
    (ours, table), (theirs, _) = real(shared_data, "corn_m5"), real(shared_data, "corn_mp5")
    test = np.arange(80) % 4 == 0
    X = np.vstack([theirs[~test][:count], ours[~test][count:]])
    model = bc.InverseCalibration().fit(X, table["oil"][~test].to_numpy())
    assert flagged(model, theirs[test]) > 0.9
    assert flagged(model, ours[test]) <= 0.1
    assert model.screen()["misfit"][:count].min() > 1


def test_a_stray_scan_does_not_disarm_the_flag(shared_data):
    (ours, table), (theirs, _) = real(shared_data, "corn_m5"), real(shared_data, "corn_mp5")
    X = np.vstack([theirs[:1], ours[1:60]])
    model = bc.InverseCalibration().fit(X, table["oil"][:60].to_numpy())
    assert flagged(model, theirs[60:]) > 0.9
    assert flagged(model, ours[60:]) <= 0.1
    assert model.screen()["misfit"][0] > 1


@pytest.mark.parametrize(
    ("name", "analyte", "by"), [("corn_m5", "moisture", 0.1), ("gasoline", "octane", -0.3)]
)
def test_a_wavelength_shift_is_flagged_and_measured(shared_data, name, analyte, by):
    X, table = real(shared_data, name)
    test, axis = np.arange(len(X)) % 4 == 0, np.arange(X.shape[1])
    model = bc.InverseCalibration().fit(X[~test], table[analyte].to_numpy()[~test])
    shifted = CubicSpline(axis, X[test], axis=1)(axis - by)
    assert flagged(model, shifted) > 0.9
    assert flagged(model, X[test]) <= 0.1
    assert model.screen(shifted)["shift"].median() == pytest.approx(by, rel=0.2)


def test_the_misfit_is_the_same_for_every_analyte():
    data = bc.datasets.load_tecator()
    train, new = data.isel(specimen=slice(100)), data["spectra"][100:]
    analytes = train["fat"], train["spectra"][:, 20] - train["spectra"][:, 70]
    fat, other = (bc.InverseCalibration().fit(train["spectra"], y.values) for y in analytes)
    misfit = fat.predict_posterior(new).misfit
    np.testing.assert_array_equal(misfit, other.predict_posterior(new).misfit)
    np.testing.assert_allclose(misfit, fat.screen(new)["misfit"])
    np.testing.assert_array_equal(fat.held_out()[0].misfit, other.screen()["misfit"])


def test_a_file_of_format_1_gains_the_screen():
    model = bc.load(Path(__file__).parents[1] / "model_file/released/version-1-inverse.nc")
    X = model.data_.spectra[:2].copy()
    X[1, X.shape[1] // 2] += np.ptp(model.data_.spectra)
    assert (model.screen(model.data_.axis.wrap(X))["misfit"] > 1).values.tolist() == [False, True]
    assert model.bad_spectra_.empty


def test_undeclared_scans_are_kept_together():
    new, truth = base(300, 99)
    coverage = []
    for seed in range(6):
        X, y = base(25, seed)
        specimen = np.random.default_rng(seed).permutation(75) // 3
        scans = X[specimen] + np.random.default_rng(seed).normal(0, 0.005, (75, 60))
        with pytest.warns(bc.notices.SpectrumWarning, match="leaves 25 groups of the 75 spectra"):
            model = bc.InverseCalibration().fit(scans, y[specimen])
        np.testing.assert_array_equal(model.data_.blocks, pd.factorize(specimen)[0])
        coverage.append(covered(model.predict_posterior(new).interval().values, truth))
        assert flagged(model, new) < 0.1
    assert 0.9 < np.mean(coverage) < 0.99


@quiet
@pytest.mark.parametrize("others", [0, 1])
@pytest.mark.parametrize(
    "y",
    [
        np.repeat(np.linspace(0, 10, 5), 3),
        np.repeat(np.linspace(0, 10, 12), 3),
        np.append(np.zeros(45), np.linspace(1, 10, 15)),
        np.arange(120) % 11.0,
    ],
)
def test_standards_that_only_share_a_nominal_value_stay_apart(y, others):
    for seed in range(3):
        X = spectra(20 * np.tanh(y / 20), np.random.default_rng(seed), others)
        model = bc.InverseCalibration(pretreatments="raw").fit(X, y)
        assert model.data_.blocks.max() + 1 == len(y)


def test_the_scans_of_each_fish_oil_are_found(shared_data):
    X, table = real(shared_data, "raman_fishoil")
    with warnings.catch_warnings(action="ignore"):
        model = bc.InverseCalibration(pretreatments="snv").fit(X, table["iodine"].to_numpy())
    np.testing.assert_array_equal(model.data_.blocks, pd.factorize(table["group"])[0])


def test_spectra_with_gaps_of_their_own_read_together_as_they_do_alone():
    X, y = base(60)
    model, rng = bc.InverseCalibration().fit(X, y), np.random.default_rng(0)
    new = np.where(rng.random((300, 60)) < 0.3, np.nan, np.tile(X, (5, 1)))
    together = model.predict_posterior(np.vstack([new, new[:1]])).moments().to_array()
    for place, row in ((0, 0), (150, 150), (299, 299), (300, 0)):
        alone = model.predict_posterior(new[row, None]).moments().to_array()
        np.testing.assert_allclose(together[:, place], alone[:, 0], rtol=1e-5)
