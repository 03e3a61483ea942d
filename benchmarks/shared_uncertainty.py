"""Whether `add_likelihood` carries the calibration's uncertainty into the mean of a batch.

Each repeat calibrates on 60 new standards, and asks for the mean of 200 new unknowns.

python benchmarks/shared_uncertainty.py [--repeats 200]
"""

import argparse
import warnings

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
from bayesian_coverage import PROB, UNKNOWNS, fit, scan
from pymc.model.fgraph import fgraph_from_model, model_from_fgraph
from scipy.stats import norm

import bayescal as bc

compiled_by_shapes = {}


def compiled(model: pm.Model):
    """Compile once for all the repeats, whose models differ only in their constants."""
    graph, _ = fgraph_from_model(model)
    inputs = dict.fromkeys(value for node in graph.toposort() for value in node.inputs)
    constants = [v for v in inputs if hasattr(v, "data") and getattr(v, "dtype", "") == "float64"]
    shapes = tuple(constant.type.shape for constant in constants)
    values = {f"constant{index}": constant.data for index, constant in enumerate(constants)}
    if shapes not in compiled_by_shapes:
        shared = [pytensor.shared(v, name, shape=v.shape) for name, v in values.items()]
        graph.replace_all(zip(constants, shared, strict=True), import_missing=True)
        compiled_by_shapes[shapes] = nutpie.compile_pymc_model(model_from_fgraph(graph))
    known = compiled_by_shapes[shapes]
    return known.with_data(**{v.name: values[v.name] for v in known.shared_var_keys})


def repeat(seed: int) -> dict[str, float]:
    generator = np.random.default_rng(seed)
    standards, batch = generator.uniform(0, 10, 60), generator.normal(5, 1, UNKNOWNS)
    calibration, X = fit(scan(standards, generator), standards), scan(batch, generator)
    with pm.Model() as model:
        y = pm.Normal("y", pm.Normal("centre", 5, 5), pm.HalfNormal("spread", 3), shape=UNKNOWNS)
        calibration.add_likelihood(y, X)
    tree = nutpie.sample(compiled(model), draws=600, chains=1, seed=seed, progress_bar=False)
    levels = np.array([1 - PROB, 1 + PROB]) / 2
    shared = np.quantile(tree["posterior"]["y"].values.mean(axis=-1), levels)
    means, sds = calibration.predict(X, return_std=True)
    independent = norm.ppf(levels, means.mean(), np.linalg.norm(sds) / UNKNOWNS)
    return {
        "shared, coverage": shared[0] <= batch.mean() <= shared[1],
        "shared, width": np.ptp(shared),
        "independent, coverage": independent[0] <= batch.mean() <= independent[1],
        "independent, width": np.ptp(independent),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    warnings.simplefilter("ignore", bc.notices.BayescalWarning)
    table = pd.DataFrame(map(repeat, range(parser.parse_args().repeats)))
    print(table.astype(float).agg(["mean", "sem"]).T.round(3).to_string())
