"""From fitted members to a model: blend them into a score, and fit the inverse model to that."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescal.learners.members import Member
from bayescal.maths import Array
from bayescal.maths.folds import assign_folds
from bayescal.maths.model import Model
from bayescal.maths.scores import ModelScores, Scores, fit_score_model
from bayescal.maths.stacking import Blend, fit_blend
from bayescal.maths.standards import Standards


@dataclass
class StackScores:
    """The scores of new spectra. In `members`, None stands for the inverse model."""

    members: dict[str, Member | None]
    blend: Blend
    inverse: ModelScores

    def __call__(self, spectra: Array) -> Scores:
        own = self.inverse(spectra)
        answers = np.empty((2, len(spectra), len(self.members)))
        for column, member in enumerate(self.members.values()):
            if member is not None:
                answers[..., column] = member(spectra).T
            else:
                point = _as_point(self.inverse)(spectra) if self.inverse.folded else own
                answers[..., column] = _answer(point).T
        return _joined(*self.blend(*answers), own, self.inverse.folded)


@dataclass(kw_only=True)
class StackedModel(Model):
    """A model, with how each member fared. Errors are root mean squares in standard units."""

    source: StackScores
    errors: dict[str, float]
    failures: dict[str, str]


def fit_stack(
    inverse: Model,
    fits: dict[str, tuple[Member, Array] | None],
    failures: dict[str, str],
    standards: Standards,
    weigh: Callable[[Array], Array],
) -> StackedModel:
    """`fits` has each member with its held-out answers, and None for the `inverse` model."""
    scores = ModelScores.of(inverse, standards.y)
    own, rows = scores.held_out(), inverse.held_out_rows
    point = _answer(_as_point(scores).held_out() if scores.folded else own)
    means, log_variances = np.transpose([fit[1][rows] if fit else point for fit in fits.values()])
    part = standards if len(rows) == len(standards.y) else standards.subset(rows)
    folds = assign_folds(part.blocks, part.y, 10)
    blend, values, covariates = fit_blend(means, log_variances, part.y, folds, weigh)

    members = {
        name: fit[0] if fit else None
        for (name, fit), weight in zip(fits.items(), blend.weights, strict=True)
        if weight > 0
    }
    source = StackScores(members, blend.of(blend.weights > 0), scores)
    # Held-out predictions with no skill fall as y rises, because each leaves its own y out of
    # the mean. The score model would take that for a precise signal.
    if np.mean((values - part.y) ** 2) >= np.var(part.y):
        model = inverse
    else:
        model = fit_score_model(source, _joined(values, covariates, own, scores.folded), part)
        model = replace(
            model, held_out_rows=rows[model.held_out_rows], set_aside=rows[model.set_aside]
        )
    errors = np.sqrt(np.mean((means - part.y[:, None]) ** 2, axis=0))
    by_name = dict(zip(fits, errors.tolist(), strict=True))
    return StackedModel(**vars(model), source=source, errors=by_name, failures=failures)


def _as_point(scores: ModelScores) -> ModelScores:
    """The same model condensed to its posterior mean, whether or not r folds back."""
    return replace(scores, directions=None)


def _answer(point: Scores) -> Array:
    return np.hstack([point.values, point.covariates])


def _joined(blend: Array, covariates: Array, own: Scores, folded: bool) -> Scores:
    """One score cannot show two modes, so where r folds back the inverse model's join it."""
    values = np.column_stack([blend, own.values]) if folded else blend[:, None]
    return Scores(values, covariates, own.misfit)
