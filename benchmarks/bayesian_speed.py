"""The time of a Bayesian fit, each in a new process, beside a three-parameter PyMC regression.

python benchmarks/bayesian_speed.py [--empty-cache]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

JOBS = {
    "three-parameter regression": """
import numpy as np, pymc as pm
x = np.linspace(0, 1, 172)
y = x + np.random.default_rng(0).normal(size=172)
with pm.Model():
    pm.Normal("y", pm.Normal("a") + pm.Normal("b") * x, pm.HalfNormal("sd"), observed=y)
    pm.sample(chains=4, nuts_sampler="nutpie", quiet=True)
""",
    "Tecator": """
import bayescal as bc
data = bc.datasets.load_tecator().isel(specimen=slice(172))
bc.BayesianCalibration(progressbar=False).fit(data["spectra"], data["fat"])
""",
}
LARGE = """
import numpy as np, bayescal as bc
generator = np.random.default_rng(0)
amounts = generator.uniform(0, 10, (5000, 6))
bands = np.exp(-0.5 * ((np.arange(700) - np.linspace(200, 500, 6)[:, None]) / 60) ** 2)
X = amounts @ bands + generator.normal(0, 0.3, (5000, 700))
bc.BayesianCalibration(progressbar=False).fit(X, amounts[:, 0])
"""


def run(code: str, empty_cache: bool) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as cache:
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}"} if empty_cache else {}
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-c", code], env=os.environ | flags)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed:\n{code}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--empty-cache", action="store_true", help="as in a first fit ever")
    empty = parser.parse_args().empty_cache
    jobs = JOBS if empty else JOBS | {"5,000 x 700": LARGE}
    for title, code in jobs.items():
        runs = [run(code, empty) for _ in range(1 if empty or code is LARGE else 3)]
        wall, cpu, memory = map(statistics.median, zip(*runs, strict=True))
        print(f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU, {memory:.0f} MB", flush=True)
