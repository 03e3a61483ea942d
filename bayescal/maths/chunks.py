"""Work through many rows a few at a time, so that memory stays bounded."""

from collections.abc import Callable, Iterator

import numpy as np

from bayescal.maths import Array


def row_slices(n: int, row_size: int, budget: int = 2**21) -> Iterator[slice]:
    """Slices of n rows that each hold about `budget` numbers. No rows give one empty slice."""
    step = max(1, budget // max(1, row_size))
    return (slice(start, start + step) for start in range(0, max(n, 1), step))


def map_rows(function: Callable[..., Array], row_size: int, *arrays: Array) -> Array:
    """`function(*arrays)` for a function that treats rows independently.

    `row_size` is about how many numbers its largest temporary holds for each row.
    """
    n = len(arrays[0])
    first, *others = row_slices(n, row_size, 2**17 if row_size <= 512 else 2**21)
    head = function(*(array[first] for array in arrays))
    if not others:
        return head
    result = np.empty((n, *head.shape[1:]), dtype=head.dtype)
    result[first] = head
    for rows in others:
        result[rows] = function(*(array[rows] for array in arrays))
    return result
