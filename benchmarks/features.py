"""Time upkeep, gaps, blocks, several analytes and the readers, in Python and on the command line.

python benchmarks/features.py [api | cli] [--only WORD]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import bayescal as bc

SIZES = {"small": (80, 150, 50), "large": (1200, 600, 10_000)}
"""Standards, channels and unknowns."""
ANALYTES = ["a", "b", "c"]
COMMANDS = {
    "fit": "fit cal.csv -t a -o out.nc",
    "fit, with a range left out": "fit cal.csv -t a --exclude 1140 1180 -o out.nc",
    "fit, two blocks and a covariate": "fit cal.csv -t a --block raman=raman.csv "
    "--covariate temperature -o out.nc",
    "fit, three analytes": "fit cal.csv -t a -t b -t c -o out.nc",
    "predict": "predict one.nc new.csv -o out.csv",
    "predict, a shared gap": "predict one.nc gap.csv -o out.csv",
    "predict, a cell missing from each": "predict one.nc holes.csv -o out.csv",
    "predict, three analytes": "predict three.nc new.csv -o out.csv",
    "a derived ratio": "predict three.nc new.csv --derive r=a/b -o out.csv",
    "a joint decision": "predict three.nc new.csv --upper-limit a=30 --upper-limit b=40 -o out.csv",
    "importance": "importance one.nc -o out.csv",
    "suspects": "suspects one.nc -o out.csv",
    "update from 10 references": "update one.nc moved.csv -o out.nc",
    "update from 10 pairs": "update one.nc bare.csv --paired-with partners.csv -o out.nc",
    "monitor": "monitor one.nc new.csv",
    "select 20": "select new.csv -n 20 -o out.csv",
}


def simulated(n, d, seed):
    """Three of six constituents, which add up to 100, and their spectra."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, d)
    bands = np.exp(-0.5 * ((axis - np.linspace(0.1, 0.9, 6)[:, None]) / 0.07) ** 2)
    amounts, ids = 100 * rng.dirichlet(np.full(6, 4), n), [f"s{seed}-{row}" for row in range(n)]
    spectra = (0.4 + amounts @ bands / 100) * rng.normal(1, 0.03, (n, 1))
    X = pd.DataFrame(rng.normal(spectra, 0.003).round(6), ids, 1100 + 2 * np.arange(d))
    return X.rename_axis("id"), pd.DataFrame(amounts[:, :3].round(2), X.index, ANALYTES)


def prepared(n, d, unknowns):
    """The jobs for Python. It leaves the command line's files in the working folder."""
    (X, y), (new, new_y), (partners, moved_y) = (
        simulated(count, d, seed) for seed, count in enumerate((n, unknowns, 10))
    )
    rng, moved = np.random.default_rng(0), 1.05 * partners + 0.02
    raman, temperature = X.iloc[:, ::2] + rng.normal(0, 0.01, (n, d // 2)), y["b"] + rng.random(n)
    gap = new.mask(np.broadcast_to(np.arange(d) < d // 10, new.shape))
    holes = new.mask(np.arange(d) == rng.integers(d, size=(unknowns, 1)))
    tables = {
        "cal": pd.concat([y, temperature.rename("temperature"), X], axis=1),
        "new": new_y.join(new),
        "moved": moved_y.join(moved),
        **{"raman": raman, "gap": gap, "holes": holes, "bare": moved, "partners": partners},
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv")
    tables["cal"].rename(columns=str).to_parquet("cal.parquet")
    tables["cal"].to_excel("cal.xlsx")
    one, three = bc.InverseCalibration().fit(X, y["a"]), bc.InverseCalibration().fit(X, y)
    one.save("one.nc")
    three.save("three.nc")
    blocks = {"nir": X, "raman": raman, "temperature": temperature}
    return {
        "read the standards, CSV": lambda: bc.read_spectra("cal.csv"),
        "read the standards, Parquet": lambda: bc.read_spectra("cal.parquet"),
        "read the standards, Excel": lambda: bc.read_spectra("cal.xlsx"),
        "fit": lambda: bc.InverseCalibration().fit(X, y["a"]),
        "fit, with a range left out": lambda: bc.InverseCalibration(exclude=[(1140, 1180)]).fit(
            X, y["a"]
        ),
        "fit, two blocks and a covariate": lambda: bc.InverseCalibration().fit(blocks, y["a"]),
        "fit, three analytes": lambda: bc.InverseCalibration().fit(X, y),
        "predict": lambda: one.predict_posterior(new).summary(),
        "predict, a shared gap": lambda: one.predict_posterior(gap).summary(),
        "predict, a cell missing from each": lambda: one.predict_posterior(holes).summary(),
        "predict, three analytes": lambda: three.predict_posterior(new).summary(),
        "a derived ratio": lambda: (
            three.predict_posterior(new).derived(lambda d: d["a"] / d["b"]).summary()
        ),
        "a joint decision": lambda: three.predict_posterior(new).decide(
            upper={"a": 30, "b": 40}, joint=True
        ),
        "importance": one.importance,
        "suspects": one.suspect_references,
        "update from 10 references": lambda: one.update(moved, moved_y["a"]),
        "update from 10 pairs": lambda: one.update(moved, paired_with=partners),
        "monitor": lambda: bc.monitor(one, new, new_y["a"]),
        "select 20": lambda: bc.select_samples(new, 20),
    }


def seconds(job):
    """The quickest of up to three runs."""
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def command(line):
    program = Path(sys.executable).with_name("bayescal")
    done = subprocess.run([program, *line.split()], capture_output=True, text=True)
    # Status 3 is an alarm from `monitor`.
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", nargs="?", choices=["api", "cli"])
    parser.add_argument("--only", default="", help="the jobs whose name holds this")
    arguments, columns = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            commands = {name: lambda line=line: command(line) for name, line in COMMANDS.items()}
            for interface, jobs in {"api": prepared(*shape), "cli": commands}.items():
                if arguments.interface in (None, interface):
                    columns[interface, size] = {
                        name: seconds(job) for name, job in jobs.items() if arguments.only in name
                    }
    print(pd.DataFrame(columns).sort_index(axis=1, ascending=[True, False]).round(2).to_string())
