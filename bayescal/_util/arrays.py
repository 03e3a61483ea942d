"""The type that array code is written in, and two small operations along the channels."""

import numpy as np

type Array = np.ndarray


def pooled(values: Array, reach: int) -> Array:
    """Triangular moving sums along the first axis, as two passes of a box."""
    if reach == 0:
        return values
    margin = np.zeros((reach + 1, *values.shape[1:]))
    for _ in range(2):
        totals = np.concatenate([margin, values, margin[1:]]).cumsum(axis=0)
        values = totals[2 * reach + 1 :] - totals[: len(values)]
    return values


def levelling(spreads: Array) -> Array:
    """Factors that autoscale columns with these spreads, and leave a flat one small."""
    return 1 / (spreads + 1e-3 * (spreads.mean() or 1.0))
