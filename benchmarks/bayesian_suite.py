"""BayesianCalibration on the accuracy suite, beside the estimator that it builds on.

python benchmarks/bayesian_suite.py [--estimator stacked] [--only tecator]
"""

import argparse

import arviz_stats
import pandas as pd
from accuracy import ESTIMATORS, report
from scipy.stats import gmean
from suite import load_tasks

import bayescal as bc

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estimator", default="inverse", choices=["inverse", "stacked"])
    parser.add_argument("--only", default="", help="run the tasks whose name holds this")
    arguments = parser.parse_args()
    tasks = [task for task in load_tasks() if arguments.only in task.name]
    make_estimator, models = ESTIMATORS[arguments.estimator], []

    def make_model():
        models.append(bc.BayesianCalibration(make_estimator(), progressbar=False))
        return models[-1]

    base, bayesian = report(make_estimator, tasks), report(make_model, tasks)
    ratios = (bayesian / base)[["rmsep", "score_ratio"]].rename(columns={"score_ratio": "score"})
    print(f"\nAs ratios to the estimator:\n{ratios.round(3).to_string()}")
    print(f"RMSEP {gmean(ratios['rmsep']):.3f}, interval score {gmean(ratios['score']):.3f}")
    traces = [model.analytes_[0].model.trace for model in models]
    checks = pd.concat(arviz_stats.summary(trace, kind="diagnostics") for trace in traces)
    print(
        f"{len(traces)} fits: highest R-hat {checks['r_hat'].max():.4f}, "
        f"least bulk ESS {checks['ess_bulk'].min():.0f}, "
        f"divergences {sum(int(trace['sample_stats']['diverging'].sum()) for trace in traces)}"
    )
