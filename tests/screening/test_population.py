"""The model of the spectra alone, against dense linear algebra."""

import numpy as np
import pytest

from bayescal.screening.channel_noise import ChannelNoise
from bayescal.screening.gaps import Filler
from bayescal.screening.population import Sample

RUNS = np.repeat([0, 1], [25, 15])


def covariance(noise):
    correlation = np.eye(len(noise.sd))
    for i, j in zip(*np.triu_indices(len(noise.sd), 1), strict=True):
        correlation[i, j] = correlation[j, i] = np.prod(noise.link[i + 1 : j + 1])
    return correlation * np.outer(noise.sd, noise.sd)


def spectra(n, seed):
    rng = np.random.default_rng(seed)
    bands = np.exp(-0.5 * ((np.arange(40) - np.array([[8], [15], [32]])) / 3) ** 2)
    noise = rng.normal(0, 0.01, (n, 41))
    return rng.uniform(1, 2, (n, 3)) @ bands + noise[:, 1:] + noise[:, :-1]


@pytest.mark.parametrize("seed", range(3))
def test_whitening_and_bridging_agree_with_the_dense_covariance(seed):
    rng = np.random.default_rng(seed)
    link = rng.uniform(0, 0.99, 40) * np.append(False, np.diff(RUNS) == 0)
    noise, missing = ChannelNoise(rng.uniform(0.1, 10, 40), link), rng.random(40) < 0.6
    dense, seen, gap = covariance(noise), np.flatnonzero(~missing), np.flatnonzero(missing)
    precision = noise.pull_back(noise.whiten(np.eye(40)))
    np.testing.assert_allclose(precision @ dense, np.eye(40), atol=1e-9)
    np.testing.assert_allclose(covariance(noise.at(seen)), dense[seen][:, seen], atol=1e-12)
    values = rng.normal(size=(2, len(seen)))
    expected = values @ np.linalg.solve(dense[seen][:, seen], dense[seen][:, gap])
    np.testing.assert_allclose(noise.bridge(values, seen, gap), expected, atol=1e-9)


def test_the_noise_of_a_known_chain_is_recovered():
    truth = ChannelNoise(np.where(RUNS, 5.0, 1.0), np.where(RUNS, 0, 0.8) * (np.arange(40) > 0))
    rows = np.random.default_rng(0).multivariate_normal(np.zeros(40), covariance(truth), 2000)
    found = ChannelNoise.of(rows, RUNS, np.zeros(40))
    np.testing.assert_allclose(found.sd, truth.sd, rtol=0.05)
    np.testing.assert_allclose(found.link, truth.link, atol=0.04)


@pytest.mark.parametrize("n", [20, 70])
def test_held_out_departures_are_those_of_a_model_of_the_other_rows(n):
    sample, folds = Sample.of(spectra(n, 0), RUNS), np.arange(n) % 3
    others = sample.population(np.flatnonzero(folds != 1))
    expected = others.departures(sample.spectra[folds == 1]).packed()
    np.testing.assert_allclose(sample.held_out(folds)[folds == 1].packed(), expected, rtol=1e-6)


def test_unexplained_is_each_cell_given_the_others():
    model, new = Sample.of(spectra(50, 0), RUNS).population(np.arange(50)), spectra(3, 1)
    whitener = model.noise.whiten(np.eye(40))
    white_covariance = np.eye(40) + model.axes * model.variances @ model.axes.T
    precision = whitener @ np.linalg.inv(white_covariance) @ whitener.T
    expected = (new - model.mean) @ precision / np.sqrt(precision.diagonal())
    np.testing.assert_allclose(model.unexplained(new), expected, atol=1e-6)


@pytest.mark.parametrize("n", [20, 70])
def test_filling_gives_the_conditional_mean_and_trials_leave_their_row_out(n):
    rows, missing = spectra(n, 0), np.random.default_rng(n).random(40) < 0.4
    filler = Filler.fit(rows, RUNS)

    def conditional(training, spectrum):
        centred = training - training.mean(axis=0)
        dense = centred.T @ centred / n + covariance(filler.noise)
        weights = np.linalg.solve(dense[~missing][:, ~missing], dense[~missing][:, missing])
        return (
            training.mean(axis=0)[missing] + (spectrum - training.mean(axis=0))[~missing] @ weights
        )

    gap, new = filler.gap(missing), spectra(1, 1)
    filled = gap.fill(np.where(missing, np.nan, new))[0]
    np.testing.assert_allclose(filled[missing], conditional(rows, new[0]), atol=1e-8)
    np.testing.assert_array_equal(filled[~missing], new[0, ~missing])
    np.testing.assert_allclose(gap.trials()[0, missing], conditional(rows[1:], rows[0]), atol=1e-8)


def test_spikes_are_found_worst_first_and_leave_what_least_squares_does():
    model = Sample.of(spectra(60, 0), RUNS).population(np.arange(60))
    new = spectra(3, 1)
    new[0, [5, 6, 30]] += [1, -3, 9]
    new[2, 17] += 2
    found = model.spikes(new, 4, 0)
    assert found.cells.tolist() == [[30, 6, 5, -1], [-1] * 4, [17, -1, -1, -1]]
    white, bumps = (model.noise.whiten(x) for x in (new[0] - model.mean, np.eye(40)[[5, 6, 30]]))
    inverse = np.linalg.inv(np.eye(40) + model.axes * model.variances @ model.axes.T)
    heights = np.linalg.solve(bumps @ inverse @ bumps.T, bumps @ inverse @ white)
    assert found.residual[0] == pytest.approx(np.sum((inverse @ (white - heights @ bumps)) ** 2))
