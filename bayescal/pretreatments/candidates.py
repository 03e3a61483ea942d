"""The pretreatments that a fit tries: those asked for, or those that suit the spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from sklearn.base import clone

from bayescal._util.arrays import Array
from bayescal._util.chunks import on_one_thread
from bayescal._util.parameters import Rule
from bayescal.inputs.axis import Axis, Segment
from bayescal.inputs.standards import Standards
from bayescal.pretreatments.by_block import TreatedBlock
from bayescal.pretreatments.defaults import default_pretreatments
from bayescal.pretreatments.protocol import BuiltIn, Transformed, Transformer
from bayescal.pretreatments.steps import DAMPED, STEPS, damping, is_defined, is_pretreatment
from bayescal.pretreatments.trial import Trial
from bayescal.pretreatments.view import FOCUSED, FocusedView, View, channel_weights
from bayescal.pretreatments.weighing import weighed

type Listed = str | Transformer | Sequence[str | Transformer] | None
type Chosen = Listed | Mapping[str, Listed]
"""One pretreatment or the candidates for it; by name where X has several blocks."""

_MOST_ROWS_TO_WEIGH_BLOCKS = 200
# On the benchmarks, focusing won by luck among fewer specimens, and gained little among more rows.
_FEWEST_WORTH_FOCUSING = 20
_MOST_ROWS_WORTH_FOCUSING = 500
# Its time grows as the cube of their number.
_MOST_ROWS_TO_FOCUS = 5000
_WINDOW = Rule(
    "an odd number from 3", lambda v: isinstance(v, Integral) and int(v) >= 3 and v % 2 == 1
)


@on_one_thread()
def candidate_views(
    standards: Standards, axis: Axis, chosen: Chosen, window: int | None
) -> list[View]:
    _WINDOW.or_none().check(window=window)
    spectral = [each.name for each in axis.segments if each.kind == "spectrum"]
    if isinstance(chosen, Mapping) and not (spectral and set(chosen) <= set(spectral)):
        raise ValueError(
            f"pretreatments names the blocks {list(chosen)}, but the named blocks of spectra in X "
            f"are {spectral}. Use those names, or give a list."
        )
    if not axis.segments and not isinstance(chosen, Mapping):
        return _views(standards, axis, chosen, window, is_alone=True)
    options = [
        _ways_to_treat(
            each,
            standards,
            chosen.get(each.name) if isinstance(chosen, Mapping) else chosen,
            window,
        )
        for each in axis.segments
    ]
    trial = Trial.on(standards, _MOST_ROWS_TO_WEIGH_BLOCKS)
    return [View(candidate) for candidate in weighed(options, trial)]


def _views(
    standards: Standards, axis: Axis, chosen: Listed, window: int | None, is_alone: bool
) -> list[View]:
    """Of one block, which can be focused if it `is_alone`."""
    (n, n_channels), views = standards.spectra.shape, list[View]()
    weights = channel_weights(axis.labels, axis.gaps) if axis.numeric else None
    if window is not None and window > n_channels:
        raise ValueError(f"window is {window}, but X has only {n_channels} channels.")
    if chosen is None:
        views += [View(each, weights) for each in default_pretreatments(standards, axis, window)]
        pays = (
            standards.blocks.max() + 1 >= _FEWEST_WORTH_FOCUSING and n <= _MOST_ROWS_WORTH_FOCUSING
        )
        if pays and is_alone and len(views) > 1:
            views.append(FocusedView(views[0].pretreatment))
        return views
    for entry in chosen if isinstance(chosen, list | tuple) else [chosen]:
        if isinstance(entry, Transformer):
            views.append(View(Transformed(clone(entry)), weights))
            continue
        name = str(entry).removesuffix(FOCUSED if is_alone else "")
        if not is_pretreatment(name.removesuffix(DAMPED)):
            raise ValueError(
                f"A pretreatment is a scikit-learn transformer, or one or more of "
                f'{", ".join(STEPS)} joined by "+", not {entry!r}.'
            )
        if name != entry and n > _MOST_ROWS_TO_FOCUS:
            raise ValueError(
                f"{entry!r} takes up to {_MOST_ROWS_TO_FOCUS:,} samples, not {n:,}. Use {name!r}."
            )
        if is_defined(name, n_channels):
            steps = BuiltIn.over(standards.spectra, name.removesuffix(DAMPED), axis, window)
            if name.endswith(DAMPED):
                steps.damping = damping(standards.spectra, axis.gaps)[0]
            views.append(View(steps, weights) if name == entry else FocusedView(steps))
    if not views:
        raise ValueError(f'No pretreatment in {chosen!r} suits {n_channels} channels. Use "raw".')
    return views


def _ways_to_treat(
    segment: Segment, standards: Standards, chosen: Listed, window: int | None
) -> list[TreatedBlock]:
    values, axis = standards.spectra[:, segment.columns], segment.axis
    if segment.kind != "spectrum":
        factors = _covariate_factors(values, segment)
        return [TreatedBlock(segment.name, segment.start, BuiltIn(), factors, False)]
    ways = []
    for view in _views(replace(standards, spectra=values), axis, chosen, window, is_alone=False):
        each, factors = view.pretreatment, view.root_weights(len(axis.labels))
        if not isinstance(each, BuiltIn):
            raise ValueError(
                f"With blocks, a pretreatment must be a built-in name, not {each.name}. "
                f"Transform block {segment.name!r} before the fit."
            )
        ways.append(TreatedBlock(segment.name, segment.start, each, factors, True))
    return ways


def _covariate_factors(values: Array, segment: Segment) -> Array:
    """Numbers get unit variance. Indicators stay alike, so that a rare level counts little."""
    if segment.kind == "category":
        return np.ones(values.shape[1])
    spreads = values.std(axis=0)
    return 1 / np.where(spreads > 1e-12 * np.abs(values).max(axis=0), spreads, np.inf)
