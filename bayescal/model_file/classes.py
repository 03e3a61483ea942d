"""The only classes that a model file can hold. The file gives a name; this table gives its home.

A stored class's name and fields are part of the format: changing them needs a migration.
"""

from importlib import import_module

_BY_MODULE = {
    "analyte": ["Analyte"],
    "bayesian.estimator": ["BayesianCalibration", "SampledModel"],
    "bayesian.scored": ["ScoreStatistics", "ScoredStandards"],
    "calibration_set": ["CalibrationSet"],
    "inverse": ["InverseCalibration"],
    "labels.references": ["Reference"],
    "labels.spectra": ["Axis"],
    "learners.additive": [
        "Additive",
        "AdditiveComponents",
        "FunctionalGAM",
        "SingleIndex",
        "Terms",
    ],
    "learners.base": ["Standardiser"],
    "learners.gaussian_process": ["GaussianProcess", "Process"],
    "learners.linear": [
        "ComponentLasso",
        "ElasticNet",
        "Lasso",
        "Linear",
        "PartialLeastSquares",
        "PenalisedSpline",
        "PointImpact",
        "PrincipalComponents",
        "Ridge",
        "SparseDerivative",
        "WaveletLasso",
    ],
    "learners.local": [
        "FunctionalKernel",
        "LocalPLS",
        "NeighbourAverage",
        "NeighbourPLS",
        "RadialExpansion",
        "SupportVectors",
    ],
    "learners.members": ["Member"],
    "learners.stack": ["StackScores", "StackedModel"],
    "learners.trees": ["Boosting", "RandomForest", "RegressionTree", "Trees"],
    "maths.curves": ["Curve"],
    "maths.distance": ["Distance"],
    "maths.fitted": ["Surface"],
    "maths.gaussian_process": ["BlockNoise"],
    "maths.handover": ["BothReaders", "Handover"],
    "maths.likelihood": ["DistanceLikelihood", "NoiseScale"],
    "maths.mixture": ["MixtureLikelihood", "Noise"],
    "maths.model": ["Model"],
    "maths.priors": ["SmoothPrior"],
    "maths.projection": ["Projection", "Projections", "View"],
    "maths.score_design": ["ScoreDesign", "Specimens"],
    "maths.scores": ["ModelScores", "ScoreReader"],
    "maths.stacking": ["Blend"],
    "stacked": ["StackedCalibration"],
}
_HOMES = {name: f"bayescal.{module}" for module, names in _BY_MODULE.items() for name in names}


def class_named(name: str) -> type:
    return getattr(import_module(_HOMES[name]), name)


def is_storable(kind: type) -> bool:
    return _HOMES.get(kind.__name__) == kind.__module__
