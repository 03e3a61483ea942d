import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from spectra import band, uniform
from upkeep_samples import AXIS, amounts, fat, other, rmse, scan

import bayescal as bc
from bayescal.notices import ReferenceWarning, SamplingWarning

NEW, LATER = amounts(15, 1), amounts(200, 2)


@pytest.fixture(scope="module")
def updated(first):
    return first.update(other(NEW, 1), fat(NEW))


@pytest.fixture(scope="module")
def attainable(first):
    return rmse(first, scan(LATER, 2), fat(LATER))


@pytest.mark.parametrize("source", ["references", "pairs", "references and pairs"])
def test_another_instrument_is_read_as_well_as_the_first(first, attainable, source):
    y = {"references": fat(NEW), "pairs": None}.get(
        source, np.where(NEW[:, 0] < 0.5, fat(NEW), np.nan)
    )
    fingerprint = first.fingerprint_
    model = first.update(other(NEW, 1), y, scan(NEW, 3) if "pairs" in source else None)
    assert rmse(first, other(LATER, 2), fat(LATER)) > 5 * attainable
    assert rmse(model, other(LATER, 2), fat(LATER)) < 1.7 * attainable
    assert (model.update_.source, model.update_.parent) == (source, fingerprint)
    assert first.fingerprint_ == fingerprint != model.fingerprint_


def test_new_spectra_are_ok_again_and_strange_ones_are_not(first, updated):
    X = other(LATER, 2, noise=0.015)
    assert (first.screen(X)["misfit"] > 1).mean() > 0.9
    model = first.update(other(NEW[:5], 1, noise=0.015), fat(NEW[:5]))
    assert (model.screen(X)["misfit"] <= 1).mean() >= 0.9
    foreign = 0.25 * np.exp(-0.5 * ((AXIS - 1700) / 15) ** 2)
    assert (model.screen(X + foreign)["misfit"] > 1).mean() > 0.95


def test_intervals_hold_over_many_updates(first):
    covered = []
    for seed in range(10, 18):
        new = amounts(5, seed)
        model = first.update(other(new, seed, noise=0.015), fat(new))
        ends = model.predict_posterior(other(LATER, seed + 50, noise=0.015)).interval(0.9).values
        covered.append(np.mean((ends[:, 0] <= fat(LATER)) & (fat(LATER) <= ends[:, 1])))
    assert 0.84 <= np.mean(covered) <= 0.96


def test_a_needless_update_costs_little(first, attainable):
    errors = [
        rmse(first.update(scan(new, seed), fat(new)), scan(LATER, 2), fat(LATER))
        for seed in range(10, 60)
        for new in [amounts(5, seed)]
    ]
    assert np.mean(errors) < 1.03 * attainable


@pytest.mark.parametrize("fault", ["reference", "spike", "pair"])
def test_one_bad_standard_is_named_and_costs_no_more_than_its_absence(first, fault):
    names = [f"s{row}" for row in range(15)]
    X, y, old = other(NEW, 1).set_axis(names), fat(NEW), None
    if fault == "reference":
        y[4] += 3
    elif fault == "spike":
        X.iloc[4, 25] += 2
    else:
        y, old = None, scan(NEW, 3).set_axis(names)
        old.iloc[4] = scan(1 - NEW[[4]], 9).iloc[0]
    with pytest.warns(ReferenceWarning, match="Sample s4 was set aside"):
        model = first.update(X, y, old)
    assert list(model.update_.set_aside) == ["s4"]
    assert "Set aside: s4" in repr(model)
    later = other(LATER, 2), fat(LATER)
    rest = np.arange(15) != 4
    without = first.update(*(each if each is None else each[rest] for each in (X, y, old)))
    assert rmse(model, *later) == pytest.approx(rmse(without, *later))


@pytest.mark.parametrize(
    "axis",
    [np.linspace(900, 2100, 50), np.linspace(2000, 1000, 140), np.linspace(1150, 2300, 70)],
    ids=["wider and coarser", "finer and falling", "part of the range"],
)
@pytest.mark.parametrize("paired", [False, True])
def test_the_result_takes_spectra_on_the_new_axis(first, attainable, axis, paired):
    known = {"paired_with": scan(NEW, 3)} if paired else {"y": fat(NEW)}
    model = first.update(other(NEW, 1, axis=axis), **known)
    later = other(LATER, 2, axis=axis)
    assert rmse(model, later, fat(LATER)) < 2.5 * attainable
    assert (model.screen(later)["misfit"] <= 1).mean() >= 0.9
    np.testing.assert_array_equal(
        model.predict_plugin(later[:3]), model.predict_plugin(later.values[:3])
    )


def test_a_signal_in_other_units_is_rescaled(first, attainable):
    errors = []
    for seed in (1, 3, 4, 5, 6, 7):
        new = amounts(15, seed)[:8]
        model = first.update(other(new, seed, gain=4000), fat(new))
        errors.append(rmse(model, other(LATER, 2, gain=4000), fat(LATER)))
    assert np.mean(errors) < 1.8 * attainable


@pytest.mark.parametrize("paired", [False, True])
def test_a_gain_far_beyond_the_noise_is_undone_by_five_samples(paired):
    own, new, later = uniform(60), uniform(5, 1), uniform(200, 2)
    model = bc.InverseCalibration(pretreatments="raw").fit(band(own), own)
    known = {"paired_with": band(new, seed=3)} if paired else {"y": new}
    updated = model.update(1.1 * band(new, seed=1) + 0.3, **known)
    X = band(later, seed=2)
    assert rmse(updated, 1.1 * X + 0.3, later) < 1.4 * rmse(model, X, later)


def test_labelled_pairs_are_matched_in_any_order(first):
    names = list("abcdef")
    X, old = other(NEW[:6], 1).set_axis(names), scan(NEW[:6], 3).set_axis(names)
    in_order, reversed_ = (first.update(X, paired_with=each) for each in (old, old[::-1]))
    assert in_order.fingerprint_ == reversed_.fingerprint_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((other(NEW, 1),), "needs the reference values"),
        ((other(NEW[:2], 1), fat(NEW[:2])), "Too few samples to update y: 2"),
        ((other(NEW[:2], 1).iloc[[0, 1, 0, 1]], fat(NEW)[[0, 1, 0, 1]]), "Too few samples"),
        ((other(NEW, 1), None, scan(NEW[:9], 3).values), "X has 15 spectra and paired_with has 9"),
        ((other(NEW, 1), None, scan(np.roll(NEW, 1, 0), 3)), "The pairs do not match"),
        ((other(NEW, 1), None, scan(LATER[:15], 3)), "The pairs do not match"),
        ((other(NEW, 1, axis=AXIS + 700), fat(NEW)), "shares too little"),
        ((other(NEW, 1).values[:, :50], fat(NEW)), "labelled by wavelength"),
        ((other(NEW, 1), pd.DataFrame({"ash": fat(NEW)})), r"y has \['ash'\]"),
    ],
)
def test_what_cannot_be_used_is_refused(first, arguments, message):
    with pytest.raises(ValueError, match=message):
        first.update(*arguments)


def test_the_result_is_an_ordinary_calibration(updated, attainable, tmp_path):
    updated.save(tmp_path / "updated.nc")
    loaded, X = bc.load(tmp_path / "updated.nc"), other(LATER[:40], 2)
    pd.testing.assert_frame_equal(
        loaded.predict_posterior(X).summary(), updated.predict_posterior(X).summary()
    )
    assert repr(loaded) == repr(updated)
    assert loaded.fingerprint_ == updated.fingerprint_
    assert bc.validate(loaded, X, fat(LATER[:40])).passed

    again = loaded.update(other(LATER[:10], 5, hump=0.4), fat(LATER[:10]))
    assert again.update_.earlier.parent == updated.update_.parent
    assert rmse(again, other(LATER, 2, hump=0.4), fat(LATER)) < 2 * attainable
    assert not hasattr(again.fit(scan(NEW, 0), fat(NEW)), "update_")


def test_a_second_update_keeps_what_the_first_learned(first):
    once = first.update(other(NEW, 1), fat(NEW))
    (part,) = once.update_.analytes
    part.correction = replace(part.correction, slope=0.1)
    few = other(0.45 + 0.1 * LATER[:4], 7)
    twice = once.update(few, once.predict(few))
    later = other(LATER, 2)
    assert rmse(twice, later, once.predict(later)) < 0.4 * 0.1 * fat(LATER).std()


def test_the_record_says_how_well_it_worked(first, updated):
    table, summary = updated.update_.samples(), updated.update_.summary().loc["y"]
    np.testing.assert_allclose(table["before"], first.predict_posterior(other(NEW, 1)).mean())
    actual = rmse(updated, other(LATER, 2), fat(LATER))
    assert 0.6 * actual < summary["rmse_after"] < 1.6 * actual < summary["rmse_before"]
    draws = updated.update_.to_datatree()["posterior"]
    assert draws["bias"].dims == ("chain", "draw")
    assert draws["slope"].mean() == pytest.approx(summary["slope"], abs=0.003)
    assert first.fingerprint_ in repr(updated)


def test_pymc_sees_the_corrected_likelihood(updated):
    X = other(LATER[:1], 2)
    posterior, logp = (
        updated.predict_posterior(X),
        updated.pymc_model(X).compile_logp(mode="FAST_COMPILE"),
    )
    values = posterior.mean().item() + np.array([0.0, 0.2])
    expected = np.diff(np.log(posterior.density(values).values[0])).item()
    assert logp({"y": values[1:]}) - logp({"y": values[:1]}) == pytest.approx(expected, abs=1e-6)


def test_several_analytes_blocks_and_replicates():
    def inputs(contents, spectra):
        X = {"nir": spectra, "temperature": 20 + contents[:, 5]}
        return X, pd.DataFrame({"fat": fat(contents), "water": 5 * contents[:, 3]})

    old = amounts(50, 0)
    model = bc.InverseCalibration(pretreatments="raw").fit(*inputs(old, scan(old, 0)))
    twice, axis = np.repeat(NEW[:8], 2, axis=0), np.linspace(950, 2050, 55)
    X, y = inputs(twice, other(twice, 1, axis=axis))
    y.loc[:3, "water"] = np.nan
    updated = model.update(X, y[["water", "fat"]], replicates=np.repeat(range(8), 2))
    assert updated.update_.summary()["samples"].to_dict() == {"fat": 8, "water": 6}
    X, y = inputs(LATER, other(LATER, 2, axis=axis))
    assert rmse(updated, X, y.values) < 0.25


def test_a_stack_is_updated(attainable):
    old = amounts(50, 0)
    stack = bc.StackedCalibration(["inverse", "pls"], progress=False).fit(scan(old, 0), fat(old))
    samples = {seed: amounts(15, seed)[:8] for seed in (1, 3, 4)}
    updates = [stack.update(other(new, seed), fat(new)) for seed, new in samples.items()]
    assert np.mean([rmse(each, other(LATER, 2), fat(LATER)) for each in updates]) < 2 * attainable
    assert updates[0].members_["weight"].sum() == pytest.approx(1)


def test_in_the_bayesian_calibration_the_bias_and_slope_are_pymc_variables(attainable):
    import pymc as pm

    old = amounts(40, 0)
    model = bc.BayesianCalibration(
        pretreatments="raw", reference_sd=np.full(40, 0.02), chains=2, draws=300, progressbar=False
    )
    with warnings.catch_warnings(action="ignore", category=SamplingWarning):
        updated = model.fit(scan(old, 0), fat(old)).update(other(NEW[:8], 1), fat(NEW[:8]))
    assert rmse(updated, other(LATER, 2), fat(LATER)) < 2 * attainable
    tree, on_grid = updated.update_.to_datatree(), updated.update_.summary().loc["y"]
    assert "diverging" in tree["sample_stats"]
    for name in ("bias", "slope"):
        draws = tree["posterior"][name].values
        assert draws.mean() == pytest.approx(on_grid[name], abs=0.3 * draws.std())
    with pm.Model() as own:
        updated.add_likelihood(pm.Normal("y", 5, 5, shape=3), other(LATER[:3], 2))
    assert {"spectra_bias", "spectra_slope"} <= set(own.named_vars)
