"""A Savitzky-Golay derivative is smooth, so far fewer numbers than channels describe it."""

from functools import lru_cache

import numpy as np

from bayescal._util.arrays import Array
from bayescal.pretreatments.derivatives import default_window, runs_between
from bayescal.pretreatments.protocol import BuiltIn
from bayescal.pretreatments.steps import DERIVATIVES
from bayescal.pretreatments.view import FocusedView, View

# The filters' main lobes end at 1.4 and 1.8 cycles a window. Five cosines reach 2.5.
_COSINES_PER_WINDOW = 5


def cosines_of(view: View, n: int, d: int) -> Array | None:
    """Orthonormal columns that hold the view, if they halve the rank of n spectra of d channels."""
    steps = view.pretreatment
    if not isinstance(steps, BuiltIn):
        return None
    if DERIVATIVES.isdisjoint(steps.steps.split("+")) and not isinstance(view, FocusedView):
        return None
    share = _COSINES_PER_WINDOW / (steps.window or default_window(d))
    return _cosines(d, share, steps.gaps) if 2 * share * d <= min(n, d) else None


@lru_cache(maxsize=1)
def _cosines(d: int, share: float, gaps: tuple[int, ...]) -> Array:
    """The slowest `share` of the cosines along each run of channels."""
    from scipy.fft import idct
    from scipy.linalg import block_diag

    lengths = [run.stop - run.start for run in runs_between(gaps, d)]
    counts = [min(length, int(share * length) + _COSINES_PER_WINDOW) for length in lengths]
    return block_diag(
        *(idct(np.eye(*shape), norm="ortho", axis=0) for shape in zip(lengths, counts, strict=True))
    )
