"""Whether BayesianCalibration's 90% intervals cover known truth, over repeated calibrations.

python benchmarks/bayesian_coverage.py [--repeats 100] [case ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from suite import DATA, channels

import bayescal as bc

PROB, UNKNOWNS, SPECTRAL_SD = 0.9, 200, 0.2
BAND = np.exp(-0.5 * ((np.arange(20) - 9.5) / 3) ** 2)


def scan(y, generator, sd=SPECTRAL_SD):
    """One band, whose height can be read with this standard deviation."""
    return np.outer(y, BAND) + generator.normal(0, sd * np.linalg.norm(BAND), (len(y), len(BAND)))


def fit(X, y, reference_sd=None, **labels):
    model = bc.BayesianCalibration(reference_sd=reference_sd, chains=2, draws=400)
    return model.set_params(progressbar=False).fit(X, y, **labels)


def judged(name, posterior, truth):
    lower, upper = posterior.interval(PROB).values.T
    covered = (lower <= truth) & (truth <= upper)
    return {f"{name}, coverage": covered.mean(), f"{name}, width": np.mean(upper - lower)}


def reference_error(generator, n=100):
    """The reference method's error is twice the spectrum's."""
    y, new = generator.uniform(0, 10, n), generator.uniform(0, 10, UNKNOWNS)
    results = [values + generator.normal(0, 2 * SPECTRAL_SD, len(values)) for values in (y, new)]
    model, X = fit(scan(y, generator), results[0], 2 * SPECTRAL_SD), scan(new, generator)
    true, reference = (model.predict_posterior(X, of=of) for of in ("true", "reference"))
    return judged("true", true, new) | judged("reference", reference, results[1])


def censored(generator):
    """The lowest 20 of 80 references are known only as below a limit."""
    y = np.sort(generator.uniform(0, 10, 80))
    limit, X = y[19:21].mean(), scan(y, generator)
    low = generator.uniform(0, limit, UNKNOWNS)
    spectra, stated = scan(low, generator), [f"<{limit}" if v < limit else v for v in y]
    halved = bc.InverseCalibration().fit(X, np.where(y < limit, limit / 2, y))
    posterior = fit(X, np.array(stated, dtype=object)).predict_posterior(spectra)
    substituted = halved.predict_posterior(spectra)
    return judged("below the limit", posterior, low) | judged("half the limit", substituted, low)


def wrong_references(generator):
    """Three of 100 references are off by ten times the spectral error."""
    y, new = generator.uniform(0, 10, 100), generator.uniform(0, 10, UNKNOWNS)
    X, spectra, wrong = scan(y, generator), scan(new, generator), y.copy()
    wrong[:3] += 10 * SPECTRAL_SD * generator.choice([-1, 1], 3)
    models = fit(X, y), fit(X, wrong)
    clean, planted = (np.sqrt(np.mean((m.predict(spectra) - new) ** 2)) for m in models)
    return {
        "lead the list": set(models[1].suspect_references().index[:3]) == {0, 1, 2},
        "RMSEP ratio": planted / clean,
        "RMSEP moved under 10%": abs(planted / clean - 1) < 0.1,
    }


def replicates(generator):
    """60 standards in triplicate. Half the error variance is shared by a specimen's scans."""

    def scans(y, count):
        labels = np.repeat(np.arange(len(y)), count)
        return scan((y + generator.normal(0, SPECTRAL_SD, len(y)))[labels], generator), labels

    y, new = generator.uniform(0, 10, 60), generator.uniform(0, 10, UNKNOWNS)
    X, labels = scans(y, 3)
    model, result = fit(X, y[labels], replicates=labels), {}
    for count in (1, 3, 10):
        X, labels = scans(new, count)
        result |= judged(f"{count} scans", model.predict_posterior(X, replicates=labels), new)
    return result


def small(generator):
    """20 standards."""
    y, new = generator.uniform(0, 10, 20), generator.uniform(0, 10, UNKNOWNS)
    model = fit(scan(y, generator), y)
    return judged("unknowns", model.predict_posterior(scan(new, generator)), new)


def fish_oil():
    """Each oil in turn is an unknown, in six folds."""
    table = pd.read_csv(DATA / "raman_fishoil.csv")
    oil, rows = pd.factorize(table["group"])[0], []
    for fold in range(6):
        train, test = table[oil % 6 != fold], table[oil % 6 == fold]
        model = fit(channels(train), train["iodine"], replicates=train["group"])
        single = model.predict_posterior(channels(test))
        joint = model.predict_posterior(channels(test), replicates=test["group"])
        truth = test.groupby("group", sort=False)["iodine"].first().to_numpy()
        rows.append(
            judged("1 scan", single, test["iodine"].to_numpy()) | judged("3 scans", joint, truth)
        )
    return pd.DataFrame(rows)


CASES = {f.__name__: f for f in (reference_error, censored, wrong_references, replicates, small)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "fish_oil"])
    parser.add_argument("--repeats", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bc.notices.BayescalWarning)
    for name in arguments.cases:
        generators = map(np.random.default_rng, range(arguments.repeats))
        table = fish_oil() if name == "fish_oil" else pd.DataFrame(map(CASES[name], generators))
        summary = table.astype(float).agg(["mean", "sem"]).T
        print(f"\n{name}\n{summary.round(3).to_string()}", flush=True)
