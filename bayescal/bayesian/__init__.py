"""The fully Bayesian calibration. Only fitting it and building PyMC models import PyMC."""

from bayescal.bayesian.estimator import BayesianCalibration

__all__ = ["BayesianCalibration"]
