"""From fitted members to a model: blend them into a score, and fit the inverse model to that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.chunks import on_one_thread
from bayescal._util.stored import stored
from bayescal.core.model import AnyModel, Model
from bayescal.core.noise import robust_sd, uncrowded
from bayescal.core.priors import SmoothPrior
from bayescal.inputs.folds import assign_folds
from bayescal.inputs.standards import Standards
from bayescal.inverse.groups import unshifted
from bayescal.inverse.likelihood import DistanceFeatures, DistanceLikelihood
from bayescal.inverse.model import InverseModel
from bayescal.inverse.projection import Pulls
from bayescal.inverse.scores import ModelScores, ScoreReader, Scores, fit_score_model
from bayescal.stacked.blend import Blend, fit_blend
from bayescal.stacked.handover import with_handover
from bayescal.stacked.members import Member

_WEIGHT_FOLDS = 5
# A process's held-out predictions use weights learned on two thirds of the rows, and its final
# ones the average of three such. On the benchmarks, this much less variance covers as stated.
_VARIANCE_SAVED = 0.25


@stored("stack_scores")
@dataclass
class StackScores:
    """The scores of new spectra. In `members`, None stands for the inverse model."""

    members: dict[str, Member | None]
    blend: Blend
    inverse: ModelScores

    def __call__(self, spectra: Array, known: Pulls | None = None) -> Scores:
        model = self.inverse.model
        statistics = model.read(spectra) if known is None else known
        own, point = _own_scores(
            self.inverse,
            model.likelihood,
            model.likelihood.features(statistics, np.ones(len(spectra))),
        )
        answers = np.empty((2, len(spectra), len(self.members)))
        for column, member in enumerate(self.members.values()):
            if member is not None:
                answers[..., column] = member(spectra).T
            else:
                answers[..., column] = point.T
        return self.joined(*self.blend(*answers), own)

    def joined(self, blend: Array, doubts: Array, own: Scores) -> Scores:
        """The blend, with what only the inverse model knows, from its `own` scores."""
        # One score cannot show two modes.
        values = np.column_stack([blend, own.values]) if self.inverse.folded else blend[:, None]
        if np.isnan(self.blend.usual_log_variances).all():
            return Scores(values, own.covariates)
        logs = np.column_stack([doubts[:, 0], np.log1p(doubts[:, 1])])
        # An unsure member has already shrunk to the mean; at full strength the prior would again.
        return Scores(values, np.hstack([np.arcsinh(logs), own.covariates]))


@stored("stacked_model")
@dataclass(kw_only=True)
class StackedModel(Model[Any, Any]):
    """A model, with how each member fared. Errors are root mean squares in standard units."""

    source: StackScores
    errors: dict[str, float]
    failures: dict[str, str]
    group_shifts: Array | None = None

    def within_groups(self) -> Self:
        if self.group_shifts is None:
            return self
        return replace(
            self, held_out=unshifted(self.held_out, self.group_shifts), group_shifts=None
        )


@on_one_thread()
def fit_stack(
    inverse: InverseModel,
    fits: dict[str, tuple[Member, Array] | None],
    failures: dict[str, str],
    standards: Standards,
    weigh: Callable[[Array], Array],
) -> StackedModel:
    """`fits` has each member with its held-out answers, and None for the `inverse` model."""
    scores = ModelScores.of(inverse, standards.y)
    rows = inverse.held_out.rows
    # Members are held out within any large groups, so the inverse model is compared likewise.
    held_out = inverse.within_groups().held_out
    own, point = _own_scores(scores, held_out.likelihood, held_out.features)
    shifts = None if inverse.group_shifts is None else inverse.group_shifts[rows]
    answers = [fit[1][rows] if fit else point for fit in fits.values()]
    means, log_variances = np.transpose(answers)
    part = standards if len(rows) == len(standards.y) else standards.subset(rows)
    folds = assign_folds(part.within_groups().blocks, part.y, _WEIGHT_FOLDS)
    # Members are judged against the noise at each level, and a crowd of blanks counts as a few.
    sds = np.exp(0.5 * inverse.likelihood.level(part.y))
    error = robust_sd((point[:, 0] - part.y) / sds) * sds
    sds /= np.sqrt(uncrowded(part.y, error, np.exp(SmoothPrior.over(part.y).log_density(part.y))))
    blend, values, doubts = fit_blend(means, log_variances, part.y, sds, folds, weigh)

    members = {
        name: fit[0] if fit else None
        for (name, fit), weight in zip(fits.items(), blend.weights, strict=True)
        if weight > 0
    }
    for member in filter(None, members.values()):
        member.share_spectra(standards.spectra)
    source = StackScores(members, blend.without_unused(), scores)
    # Held-out predictions with no skill fall as y rises, because each leaves its own y out of
    # the mean. The score model would take that for a precise signal.
    if np.cov(values, part.y)[0, 1] <= 0:
        model: AnyModel = inverse
        widening = inverse.group_widening
        used = {name: None for name, fit in fits.items() if fit is None}
        source = StackScores(
            dict(used), Blend(np.ones(len(used)), np.full(len(used), np.nan)), scores
        )
    else:
        top = fit_score_model(source.joined(values, doubts, own), part, shifts)
        refitted = blend.weights[[fit is not None for fit in fits.values()]].sum()
        top.likelihood = top.likelihood.scaled(1 - _VARIANCE_SAVED * refitted)
        read, widening = ScoreReader(source, top.read), top.group_widening
        # Where r folds back, the scores already carry its bend.
        folded = ModelScores.of(top, part.y).folded
        model = replace(top, read=read) if folded else with_handover(top, read, inverse, standards)
        model.held_out.rows, model.set_aside = rows[model.held_out.rows], rows[model.set_aside]
    errors = np.sqrt(np.mean((means - part.y[:, None]) ** 2, axis=0))
    by_name = dict(zip(fits, errors.tolist(), strict=True))
    return StackedModel(
        model.read,
        model.likelihood,
        model.held_out,
        model.set_aside,
        source=source,
        errors=by_name,
        failures=failures,
        group_shifts=inverse.group_shifts,
        group_widening=widening,
    )


def _own_scores(
    scores: ModelScores, likelihood: DistanceLikelihood, features: DistanceFeatures
) -> tuple[Scores, Array]:
    """The inverse model's scores, and its answer as a member: columns of mean and log variance."""
    own = scores.of_features(likelihood, features)
    point = scores.moments(likelihood, features) if scores.folded else own
    return own, np.hstack([point.values, point.covariates])
