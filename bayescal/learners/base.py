"""What every learner shares: input checks, units, pretreatment, chunks and tuning."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bayescal._util.arrays import Array, levelling
from bayescal._util.chunks import map_rows, on_one_thread
from bayescal._util.stored import stored
from bayescal.inputs.folds import assign_folds, linked_blocks, splits
from bayescal.inputs.scale import YScale
from bayescal.pretreatments.by_block import ByBlock
from bayescal.pretreatments.protocol import BuiltIn
from bayescal.pretreatments.steps import STEPS, is_defined, is_pretreatment

type Model = Callable[[Array], Array]

# About the most training rows, or tree nodes, that a model sets against each new row.
_WIDEST_TEMPORARY = 2048
_MOST_ROWS_ON_ONE_THREAD = 2000


def in_chunks(function: Model, rows: Array) -> Array:
    """`function(rows)`, a few rows at a time so that its temporaries stay small."""
    return map_rows(function, max(rows.shape[1], _WIDEST_TEMPORARY), rows)


@stored("standardiser")
@dataclass
class Standardiser:
    """Pretreats and centres spectra, and gives them a mean squared length of one."""

    pretreatment: BuiltIn | ByBlock
    mean: Array
    scale: float

    def __call__(self, spectra: Array) -> Array:
        return (self.pretreatment(spectra) - self.mean) / self.scale

    def autoscaling(self, spreads: Array) -> Array:
        """Factors that level columns with these spreads, and keep each block's share of them."""
        if not isinstance(self.pretreatment, ByBlock):
            return levelling(spreads)
        factors = np.zeros(len(spreads))
        for columns in self.pretreatment.places:
            own, level = spreads[columns], levelling(spreads[columns])
            factors[columns] = level * np.linalg.norm(own) / (np.linalg.norm(level * own) or 1.0)
        return factors


class Learner(RegressorMixin, BaseEstimator):
    """A self-tuning regressor. Subclasses see standardised spectra and a standardised y.

    Parameters
    ----------
    pretreatment
        A built-in name such as "snv" or "d1", or several joined by "+". A stack puts in its place
        one that knows the gaps and blocks of X.
    """

    def __init__(self, pretreatment: str | BuiltIn | ByBlock = "raw") -> None:
        self.pretreatment = pretreatment

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Tune and fit. Rows with the same group or the same spectrum are held out together.

        Returns
        -------
        self

        Examples
        --------
        >>> import bayescal as bc
        >>> meat = bc.datasets.load_tecator()
        >>> bc.learners.named("pls").fit(meat["spectra"], meat["fat"])
        PartialLeastSquares()
        """
        spectra, values = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        with on_one_thread() if len(spectra) <= _MOST_ROWS_ON_ONE_THREAD else nullcontext():
            self._standardise_and_fit(spectra, values.astype(float), _blocks(spectra, groups))
        return self

    def _standardise_and_fit(self, spectra: Array, values: Array, blocks: Array) -> None:
        pretreatment = self._pretreatment_for(spectra)
        treated = pretreatment(spectra)
        mean = treated.mean(axis=0)
        centred = treated - mean
        scale = float(np.linalg.norm(centred) / np.sqrt(len(centred))) or 1.0
        centred /= scale
        self.standardiser_ = Standardiser(pretreatment, mean, scale)
        self.y_scale_ = YScale.over(values)
        self._fit(centred, self.y_scale_.forward(values), blocks, spectra)

    def predict(self, X: ArrayLike) -> Array:
        """The prediction for each row of X.

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> import bayescal as bc
        >>> meat = bc.datasets.load_tecator()
        >>> learner = bc.learners.named("pls").fit(meat["spectra"][3:], meat["fat"][3:])
        >>> learner.predict(meat["spectra"][:3]).shape
        (3,)
        """
        spectra = self._checked(X)
        return self.y_scale_.inverse(in_chunks(self._predict, spectra))

    def _fit(self, curves: Array, y: Array, blocks: Array, spectra: Array) -> None:
        """Fit standardised `curves` and `y`. `spectra` are the curves as they were given."""
        raise NotImplementedError

    def _predict(self, spectra: Array) -> Array:
        raise NotImplementedError

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _pretreatment_for(self, spectra: Array) -> BuiltIn | ByBlock:
        if isinstance(self.pretreatment, BuiltIn | ByBlock):
            return self.pretreatment
        n_channels = spectra.shape[1]
        if not isinstance(self.pretreatment, str) or not is_pretreatment(self.pretreatment):
            raise ValueError(
                f"pretreatment is {self.pretreatment!r}; use one or more of {', '.join(STEPS)}."
            )
        if not is_defined(self.pretreatment, n_channels):
            raise ValueError(
                f"Pretreatment {self.pretreatment!r} needs more than {n_channels} channels; "
                'use "raw".'
            )
        return BuiltIn.over(spectra, self.pretreatment)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's test problem has unrelated columns, which no curve model suits.
        tags.regressor_tags.poor_score = True
        return tags


class TunedLearner(Learner):
    """Keeps whichever of a sequence of candidate models cross-validates best."""

    _n_folds = 5

    def _candidates(self, curves: Array, y: Array) -> Sequence[Model]:
        """A fitted model for each setting. With few rows, the sequence may stop early."""
        raise NotImplementedError

    def _fit(self, curves: Array, y: Array, blocks: Array, spectra: Array) -> None:
        candidates = self._candidates(curves, y)
        errors = np.zeros(len(candidates))
        for train, held in splits(assign_folds(blocks, y, self._n_folds)):
            losses = [
                np.sum((in_chunks(model, curves[held]) - y[held]) ** 2)
                for model in self._candidates(curves[train], y[train])
            ]
            errors += np.take(losses, np.arange(len(errors)), mode="clip")
        # Rounding must not decide between equal candidates, or units would matter.
        self.model_ = candidates[int(np.argmax(errors <= np.nanmin(errors) * (1 + 1e-9)))]

    def _predict(self, spectra: Array) -> Array:
        return self.model_(self.standardiser_(spectra))


def _blocks(spectra: Array, groups: ArrayLike | None) -> Array:
    labels = None if groups is None else np.asarray(groups)
    if labels is not None and labels.shape != (len(spectra),):
        raise ValueError(
            f"groups has shape {labels.shape}; give one label for each of {len(spectra)} spectra."
        )
    blocks = linked_blocks(spectra, labels)
    if blocks.max() == 0:
        raise ValueError(
            "Every row shares a group or a spectrum with the others, so none can be held out; "
            "give at least two independent groups."
        )
    return blocks
