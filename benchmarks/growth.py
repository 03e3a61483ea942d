"""Time and peak memory on large inputs, each in a process of its own.

python benchmarks/growth.py [case ...]
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings

import numpy as np
import xarray as xr
from suite import mixtures

import bayescal as bc


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(job, X) -> str:
    before, start = peak_megabytes(), time.perf_counter()
    job()
    return (
        f"{time.perf_counter() - start:.1f} s, input {X.nbytes / 2**20:.0f} MB, "
        f"peak {peak_megabytes():.0f} MB, of which {peak_megabytes() - before:.0f} MB from the job"
    )


def fitting(estimator: str, n: int, d: int):
    def run() -> str:
        bc.InverseCalibration().fit(*mixtures(30, 30))
        X, y = mixtures(n, d)
        return measure(lambda: getattr(bc, estimator)().fit(X, y), X)

    return run


def million() -> str:
    model, X = bc.InverseCalibration().fit(*mixtures(1000, 100)), mixtures(10**6, 100, 1)[0]
    return measure(lambda: model.predict_posterior(X).summary(), X)


def cube() -> str:
    """3.3 GB of spectra, made block by block, on two workers that may hold 0.7 GB each."""
    import dask.array as da
    from dask.distributed import Client

    model, (side, d) = bc.InverseCalibration().fit(*mixtures(300, 400)), (1024, 400)

    def block(rows):
        return mixtures(len(rows) * side, d, int(rows[0]) + 1)[0].reshape(-1, side, d)

    rows = da.arange(side, chunks=8)
    lazy = rows.map_blocks(block, new_axis=(1, 2), chunks=(8, side, d), meta=np.empty((0, 0, 0)))
    image = xr.DataArray(lazy, dims=("row", "column", "wavelength"))
    with Client(n_workers=2, threads_per_worker=1, memory_limit="700MB", dashboard_address=None):
        return measure(model.predict(image).compute, image)


CASES = {
    "fit-10000x700": fitting("InverseCalibration", 10_000, 700),
    "fit-100000x700": fitting("InverseCalibration", 100_000, 700),
    "fit-200x50000": fitting("InverseCalibration", 200, 50_000),
    "stack-20000x700": fitting("StackedCalibration", 20_000, 700),
    "bayesian-5000x700": fitting("BayesianCalibration", 5000, 700),
    "summary-of-a-million": million,
    "dask-cube": cube,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    cases = parser.parse_args().cases or list(CASES)
    warnings.simplefilter("ignore")
    if len(cases) == 1:
        print(f"{cases[0]}: {CASES[cases[0]]()}", flush=True)
    else:
        for case in cases:
            subprocess.run([sys.executable, __file__, case], check=True)
