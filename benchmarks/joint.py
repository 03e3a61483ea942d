"""The joint posterior against analytes calibrated one at a time.

python benchmarks/joint.py [real] [sums] [borrowing] [simulated] [speed] [plugin] [--stacked]
"""

import copy
import sys
import time
import warnings

import numpy as np
import pandas as pd
from suite import DATA, channels

import bayescal as bc

ESTIMATOR = bc.StackedCalibration if "--stacked" in sys.argv else bc.InverseCalibration
MANURE = ["ph", "dm", "om", "total_n", "ammonium_n", "p", "k", "na", "ca", "mg"]
SETS = {
    "cookie": ["fat", "sucrose", "flour", "water"],
    "wulfert": ["ethanol", "water", "isopropanol"],
    "tecator": ["fat", "water", "protein"],
    "manure": MANURE,
    "nirsoil": ["nitrogen", "carbon", "cec"],
}
DERIVED = {
    "cookie": {"sucrose + flour": lambda d: d["sucrose"] + d["flour"]},
    "wulfert": {"ethanol + isopropanol": lambda d: d["ethanol"] + d["isopropanol"]},
    "tecator": {"protein, dry basis": lambda d: 100 * d["protein"] / (100 - d["water"])},
    "manure": {
        "ammonium_n / total_n": lambda d: d["ammonium_n"] / d["total_n"],
        "om / dm": lambda d: d["om"] / d["dm"],
    },
    "nirsoil": {},
}


def load(name, seed=1):
    table = pd.read_csv(DATA / f"{name}.csv")
    groups = table["group"].to_numpy() if "group" in table else None
    units = np.arange(len(table)) if groups is None else pd.factorize(groups)[0]
    folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % 4
    return channels(table).to_numpy(), table[SETS[name]], groups, folds


def alone(model):
    """The same fit, with no constraint and no borrowing."""
    separate = copy.copy(model)
    separate.dependence_ = None
    return separate


def scored(interval, truth):
    low, high, truth = interval[..., 0], interval[..., 1], np.asarray(truth)
    return np.where(np.isnan(truth), np.nan, (low <= truth) & (truth <= high)), high - low


def results(model, X, y):
    """The squared errors and the hits of 90% intervals, joint and then alone."""
    columns = []
    for each in (model, alone(model)):
        posterior = each.predict_posterior(X)
        interval = posterior.interval(0.9).transpose(..., "ci_bound").values
        columns += [(posterior.mean().values - y) ** 2, scored(interval, y)[0]]
    return np.array(columns)


def real():
    analytes, quantities = {}, {}
    for name in SETS:
        X, y, groups, folds = load(name)
        own, derived = [], {label: [] for label in DERIVED[name]}
        for fold in range(4):
            train, test = folds != fold, folds == fold
            grouping = None if groups is None else groups[train]
            model = ESTIMATOR().fit(X[train], y[train], grouping)
            own.append(results(model, X[test], y[test].to_numpy()))
            for label, function in DERIVED[name].items():
                truth = function(y).to_numpy()
                direct = ESTIMATOR().fit(X[train], truth[train], grouping)
                intervals = [
                    model.predict_posterior(X[test]).derived(function).interval(0.9).values,
                    direct.predict_interval(X[test], 0.9),
                ]
                derived[label].append([v for i in intervals for v in scored(i, truth[test])])
        print(name, model.dependence_.relations, model.dependence_.lenders)
        error, covers, error_alone, covers_alone = np.nanmean(np.hstack(own), axis=1)
        for analyte, *row in zip(
            y, np.sqrt(error / error_alone), covers, covers_alone, strict=True
        ):
            analytes[name, analyte] = row
        for label, rows in derived.items():
            hits, width, hits_direct, direct = np.hstack(rows)
            ratios = (average(width) / average(direct) for average in (np.mean, np.median))
            quantities[name, label] = hits.mean(), hits_direct.mean(), *ratios
    print(pd.DataFrame(analytes, ["RMSEP / alone", "covers", "alone covers"]).T.round(3))
    columns = ["covers", "direct covers", "mean width / direct", "median width / direct"]
    print(pd.DataFrame(quantities, columns).T.round(3).to_string())


def sums():
    """What keeping a fixed sum does to each analyte. These sets are small, so over ten splits."""
    for name in ("cookie", "wulfert"):
        parts = []
        for X, y, groups, folds in (load(name, seed) for seed in range(10)):
            for test in (folds == fold for fold in range(4)):
                model = ESTIMATOR().fit(
                    X[~test], y[~test], None if groups is None else groups[~test]
                )
                parts.append(results(model, X[test], y[test].to_numpy()))
        error, covers, error_alone, covers_alone = np.hstack(parts).mean(axis=1)
        columns = {"RMSEP / alone": np.sqrt(error / error_alone), "covers": covers}
        print(pd.DataFrame(columns | {"alone covers": covers_alone}, SETS[name]).round(3))


def borrowing():
    """Each analyte in turn keeps only a few of its references."""
    rows = []
    for name, scarce in (("manure", MANURE[2:8]), ("nirsoil", SETS["nirsoil"])):
        X, y, _, folds = load(name)
        X = X[:, :: 1 + X.shape[1] // 200]
        for fold, count in ((0, 20), (1, 20), (2, 40), (3, 40)):
            train, test = np.flatnonzero(folds != fold), folds == fold
            for analyte in scarce:
                plentiful = ["dm", "total_n"] if name == "manure" else SETS[name]
                given = y[[analyte, *(other for other in plentiful if other != analyte)]]
                few, known = given.iloc[train].copy(), np.flatnonzero(y[analyte][train].notna())
                few.iloc[np.random.default_rng(fold).permutation(known)[count:], 0] = np.nan
                model = ESTIMATOR().fit(X[train], few)
                scores = results(model, X[test], given[test].to_numpy())
                error, covers, error_alone, covers_alone = np.nanmean(scores[..., 0], axis=1)
                borrows = analyte in model.dependence_.lenders
                ratio = np.sqrt(error / error_alone)
                rows.append([name, analyte, count, borrows, ratio, covers, covers_alone])
    names = ["set", "analyte", "references", "borrows", "RMSEP / alone", "covers", "alone covers"]
    table = pd.DataFrame(rows, columns=names)
    print(table[table["borrows"]].round(3).to_string(index=False))
    print(table.drop(columns="analyte").groupby(["set", "references"]).mean().round(3))


def mixtures(n, k, seed, closed):
    """Overlapping bands, and an interferent that the errors of all the analytes share."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, 60)
    bands = np.exp(-0.5 * ((axis - np.linspace(0.1, 0.9, k)[:, None]) / (0.7 / k)) ** 2)
    y = 100 * rng.dirichlet(np.full(k, 8), n) if closed else rng.uniform(20, 40, (n, k))
    X = (y + rng.normal(0, 0.4, (n, 1))) @ bands + rng.normal(0, 0.7, (n, 60))
    return X, pd.DataFrame(y, columns=list("abcdefghij"[:k]))


def simulated():
    functions = {
        "a + b": lambda d: d["a"] + d["b"],
        "a / b": lambda d: d["a"] / d["b"],
        "a + b - c": lambda d: d["a"] + d["b"] - d["c"],
    }
    rows, decisions = [], []
    for k, n, closed in ((3, 60, False), (3, 60, True), (10, 40, False), (10, 40, True)):
        for seed in range(8):
            (X, y), (new, truth) = mixtures(n, k, seed, closed), mixtures(300, k, seed + 99, closed)
            model, case = ESTIMATOR().fit(X, y), f"{k} from {n}{', fixed sum' * closed}"
            posterior = model.predict_posterior(new)
            error, _, error_alone, _ = results(model, new, truth.to_numpy()).mean(axis=1)
            for label, function in functions.items():
                hits, width = scored(
                    posterior.derived(function).interval(0.9).values, function(truth)
                )
                direct = np.diff(ESTIMATOR().fit(X, function(y)).predict_interval(new, 0.9))
                ratios = width.mean() / direct.mean(), np.sqrt(error / error_alone).mean()
                rows.append([case, label, hits.mean(), *ratios])
            upper = truth.quantile(0.5 ** (1 / k))
            table = posterior.decide(upper=upper, risk=0.1, joint=True)
            decisions.append(table.assign(conforms=(truth < upper).all(axis=1)))
    table = pd.DataFrame(rows, columns=["case", "quantity", "covers", "width / direct", "RMSEP"])
    print(table.groupby(["case", "quantity"]).mean().round(3))
    table = pd.concat(decisions)
    bins = pd.cut(table["probability"], [0, 0.05, 0.15, 0.5, 0.85, 0.95, 1], include_lowest=True)
    for by in (bins, "decision"):
        print(table.groupby(by)[["probability", "conforms"]].mean().round(3))


def speed():
    for closed in (False, True):
        model, X = ESTIMATOR().fit(*mixtures(100, 4, 0, closed)), mixtures(10_000, 4, 1, closed)[0]
        ratio, limits = (lambda d: d["a"] / d["b"]), dict.fromkeys("abcd", 30)
        for label, job in {
            "summary": lambda p: p.summary(),
            "derived summary": lambda p: p.derived(ratio).summary(),  # noqa: B023
            "joint decision": lambda p: p.decide(upper=limits, joint=True),  # noqa: B023
        }.items():
            job(model.predict_posterior(X[:5]))
            start = time.process_time()
            job(model.predict_posterior(X))
            seconds = time.process_time() - start
            print(f"10,000 specimens, 4 analytes, {closed=}: {label} {seconds:.2f} CPU s")


def plugin():
    X = mixtures(20_000, 3, 1, False)[0]
    for n in (500, 10_000, 60_000):
        known, y = mixtures(n, 3, 0, False)
        posterior = ESTIMATOR().fit(known, y["a"]).predict_posterior(X)
        start = time.process_time()
        posterior.summary()
        print(f"20,000 summaries with {n:,} standards: {time.process_time() - start:.2f} CPU s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.notices.BayescalWarning)
    jobs = {job.__name__: job for job in (real, sums, borrowing, simulated, speed, plugin)}
    for name in [name for name in sys.argv[1:] if name in jobs] or jobs:
        jobs[name]()
