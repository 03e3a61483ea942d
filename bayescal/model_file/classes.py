"""The only classes that a model file can hold. The file gives a name; this table gives its home.

A stored class's name and fields are part of the format: changing them needs a migration.
"""

from importlib import import_module

_BY_MODULE = {
    "analyte": ["Analyte"],
    "bayesian.estimator": ["BayesianCalibration", "SampledModel"],
    "bayesian.scored": ["ScoreStatistics", "ScoredStandards", "VaguePrior"],
    "calibration_set": ["CalibrationSet"],
    "inverse": ["InverseCalibration"],
    "labels.references": ["Reference"],
    "labels.spectra": ["Axis"],
    "maths.curves": ["Curve"],
    "maths.distance": ["Distance"],
    "maths.fitted": ["Surface"],
    "maths.likelihood": ["DistanceLikelihood", "NoiseScale"],
    "maths.mixture": ["MixtureLikelihood", "Noise"],
    "maths.model": ["Model"],
    "maths.priors": ["SmoothPrior"],
    "maths.projection": ["Projection", "Projections", "View"],
    "maths.score_design": ["ScoreDesign", "Specimens"],
    "maths.scores": ["ModelScores", "ScoreReader"],
}
_HOMES = {name: f"bayescal.{module}" for module, names in _BY_MODULE.items() for name in names}


def class_named(name: str) -> type:
    return getattr(import_module(_HOMES[name]), name)


def is_storable(kind: type) -> bool:
    return _HOMES.get(kind.__name__) == kind.__module__
