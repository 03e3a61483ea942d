"""The learners by name, and the libraries that a stack draws on."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

from sklearn.base import clone

from bayescal._util.arrays import Array
from bayescal.learners import additive, linear, local, trees
from bayescal.learners.base import Learner
from bayescal.learners.gaussian_process import GaussianProcess
from bayescal.learners.kernel_sums import AdaptiveKernels
from bayescal.pretreatments.steps import PRETREATMENTS, is_defined, is_pretreatment


class Regressor(Protocol):
    """Any scikit-learn regressor."""

    def fit(self, X: Array, y: Array, /) -> object: ...

    def predict(self, X: Array, /) -> Array: ...


type Entry = str | Regressor | tuple[str, str | Regressor]
type Library = Entry | Sequence[Entry] | Mapping[str, str | Regressor]

LEARNERS: dict[str, Callable[..., Learner]] = {
    "pcr": linear.PrincipalComponents,
    "pls": linear.PartialLeastSquares,
    "penalised_spline": linear.PenalisedSpline,
    "sparse_derivative": linear.SparseDerivative,
    "wavelet_lasso": linear.WaveletLasso,
    "component_lasso": linear.ComponentLasso,
    "functional_gam": additive.FunctionalGAM,
    "additive_components": additive.AdditiveComponents,
    "single_index": additive.SingleIndex,
    "point_impact": linear.PointImpact,
    "adaptive_kernels": AdaptiveKernels,
    "functional_kernel": local.FunctionalKernel,
    "local_pls": local.LocalPLS,
    "ridge": linear.Ridge,
    "lasso": linear.Lasso,
    "elastic_net": linear.ElasticNet,
    "tree": trees.RegressionTree,
    "boosting": trees.Boosting,
    "random_forest": trees.RandomForest,
    "svm": local.SupportVectors,
    "gp": GaussianProcess,
    "gp_linear": partial(GaussianProcess, kernel="linear"),
    "gp_components": partial(GaussianProcess, relevance="components"),
}
INVERSE = "inverse"
"""The member that stands for the stack's own inverse model."""

_FAST = (
    INVERSE,
    "gp_linear",
    "gp",
    "gp:d1",
    "gp:snv",
    "gp:d2+snv",
    "gp_components",
)
LIBRARIES = {"fast": _FAST, "full": tuple(dict.fromkeys([*_FAST, *LEARNERS]))}


def named(name: str) -> Learner:
    """An unfitted learner, such as "pls", or "pls:snv+d1" with a pretreatment.

    Returns
    -------
    Learner

    Examples
    --------
    >>> named("pls:snv+d1")
    PartialLeastSquares(pretreatment='snv+d1')
    """
    kind, _, pretreatment = name.partition(":")
    if kind not in LEARNERS or not is_pretreatment(pretreatment or "raw"):
        raise ValueError(
            f"There is no learner {name!r}. Use one of {', '.join(LEARNERS)}, and if you like "
            f"add a colon and a pretreatment such as {', '.join(PRETREATMENTS)}."
        )
    return LEARNERS[kind](pretreatment or "raw")


def members_of(library: Library, n_channels: int) -> dict[str, Regressor | None]:
    """Unfitted regressors by name, with None for the inverse model."""
    if isinstance(library, Mapping):
        library = list(library.items())
    members: dict[str, Regressor | None] = {}
    for entry in library if isinstance(library, list | tuple) else [library]:
        if isinstance(entry, str) and entry in LIBRARIES:
            for name in LIBRARIES[entry]:
                if is_defined(name.partition(":")[2] or "raw", n_channels):
                    members.setdefault(name, _regressor(name))
        elif isinstance(entry, str):
            members.setdefault(entry, _regressor(entry))
        else:
            given, regressor = (
                entry
                if isinstance(entry, tuple) and len(entry) == 2
                else (type(entry).__name__, entry)
            )
            label, number = str(given), 1
            while label in members:
                label = f"{given}-{(number := number + 1)}"
            members[label] = _regressor(regressor)
    if not members:
        raise ValueError(f"library is empty. Use one of {list(LIBRARIES)}, or list its members.")
    return members


def _regressor(entry: object) -> Regressor | None:
    if isinstance(entry, str):
        return None if entry == INVERSE else named(entry)
    if isinstance(entry, type) or not (hasattr(entry, "fit") and hasattr(entry, "predict")):
        raise ValueError(
            f"A member of the library is a learner's name or a scikit-learn regressor such as "
            f"Ridge(), not {entry!r}."
        )
    return clone(entry)
