"""Predict a concentration from a spectrum, with an uncertainty a laboratory can act on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayescal._version import __version__ as __version__

if TYPE_CHECKING:
    from bayescal import datasets as datasets
    from bayescal.inverse import InverseCalibration as InverseCalibration
    from bayescal.posterior import Posterior as Posterior

# Names load on first use, so that the command line starts quickly.
_HOMES = {
    "BayesianCalibration": "bayesian",
    "InverseCalibration": "inverse",
    "Posterior": "posterior",
    "StackedCalibration": "stacked",
    "compare": "comparison",
    "load": "model_file",
    "read_spectra": "readers",
    "validate": "validation",
}
_MODULES = ("datasets", "learners", "notices", "plots")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"bayescal.{name}")
    if name in _HOMES:
        return getattr(import_module(f"bayescal.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bayescal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
