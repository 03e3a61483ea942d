"""A learner's own pretreatment, following on from the one that suited the inverse model."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from bayescal._util.arrays import Array
from bayescal.inputs.axis import Axis, Segment
from bayescal.pretreatments.by_block import ByBlock, TreatedBlock
from bayescal.pretreatments.protocol import BuiltIn
from bayescal.pretreatments.steps import DERIVATIVES, chained, is_defined

# These put a spectrum right. The other steps are one way among several of looking at it.
_CORRECTIONS = ("despike", "log")
# The starting variance of a block of covariates, where that of a block of spectra is one.
_COVARIATE_SHARE = 0.2


def continued(
    first: BuiltIn | ByBlock, steps: str, spectra: Array, axis: Axis, whole: bool
) -> BuiltIn | ByBlock:
    """`first`, or unless `whole` only its corrections, and then those of `steps` that it lacks."""
    if isinstance(first, BuiltIn):
        return _continued(first, steps, spectra, axis, whole)
    # Even columns of zeros would change a learner, whose smoothing goes by their number.
    pairs = [pair for pair in zip(first.blocks, axis.segments, strict=True) if pair[0].used]
    return ByBlock(
        [_block(block, segment, steps, spectra, whole) for block, segment in pairs] or first.blocks
    )


def _continued(first: BuiltIn, steps: str, spectra: Array, axis: Axis, whole: bool) -> BuiltIn:
    kept = list(takewhile(lambda step: whole or step in _CORRECTIONS, first.steps.split("+")))
    done = set(kept) | (set() if DERIVATIVES.isdisjoint(kept) else DERIVATIVES)
    name = chained(*kept, *(step for step in steps.split("+") if step not in done))
    result = BuiltIn.over(spectra, name, axis, first.window)
    return replace(result, damping=first.damping) if whole else result


def _block(
    block: TreatedBlock, segment: Segment, steps: str, spectra: Array, whole: bool
) -> TreatedBlock:
    """Weights that suit one pretreatment do not suit another, so used blocks start out level."""
    if block.is_spectrum and is_defined(steps, len(block.factors)):
        values = spectra[:, block.columns]
        block = replace(
            block, pretreatment=_continued(block.pretreatment, steps, values, segment.axis, whole)
        )
    variance = block(spectra).var(axis=0).sum()
    share = 1.0 if block.is_spectrum else _COVARIATE_SHARE
    return block.scaled(np.sqrt(share / variance)) if variance else block
