"""Imports point down only, and the heavy libraries load on first use."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bayescal

PACKAGE = Path(bayescal.__file__).parent
LAYERS = [
    "_version atomic limits maths notices wording",
    "datasets labels learners",
    "analyte convergence jumps",
    "posterior",
    "baseline calibration_set description detection diagnostics sampling unknowns",
    "calibration",
    "inverse",
    "bayesian stacked",
    "methods model_file readers regressors",
    "comparison plots",
    "validation",
    "cli demo",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def imported(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_down():
    upward = []
    for path in MODULES:
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, *names in imported(path):
            if package == "bayescal" and names and HEIGHT[names[0]] > HEIGHT[home]:
                upward.append(f"{path.name} imports {names[0]}")
            if home == "maths" and package in ("pandas", "xarray", "sklearn", "pymc"):
                upward.append(f"{path.name} imports {package}")
    assert upward == []


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import bayescal", {"numpy"}),
        ("from bayescal import *", {"pymc", "arviz", "pytensor"}),
        ("from bayescal import InverseCalibration, load", {"matplotlib"}),
    ],
)
def test_heavy_libraries_load_on_first_use(statement, absent):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert absent.isdisjoint(loaded)
