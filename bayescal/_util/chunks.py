"""Work through many rows a few at a time, so that memory stays bounded and every core is used."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal._util.arrays import Array
from bayescal._util.records import Rows

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_MOST_THREADS = 8
_threads_in_use = Lock()
_spare = ContextVar("spare_threads", default=1)


@cache
def _blas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system, and pays to fault it in for the next chunk.

    It keeps up to twice the largest block under 32 MiB that it has seen freed (see mallopt).
    """
    np.empty(31 * 2**20, dtype=np.uint8)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Hold BLAS to one thread, and keep its others for `in_threads`.

    NumPy's BLAS and SciPy's each have threads that spin while they wait, which can slow a run
    of small products tenfold. If another thread already holds them, this changes nothing.
    """
    if not _threads_in_use.acquire(blocking=False):
        yield
        return
    _keep_freed_memory()
    token = _spare.set(min((library["num_threads"] for library in _blas().info()), default=1))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _spare.reset(token)
        _threads_in_use.release()


def in_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`[function(item) for item in items]`, on the threads that BLAS would otherwise use.

    Jobs this small keep cores busier side by side than BLAS can within one. Whatever limits
    BLAS, such as joblib or OMP_NUM_THREADS, limits this too.
    """
    with on_one_thread():
        workers = min(_spare.get(), len(items), _MOST_THREADS)
        if workers <= 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(function, items))


def row_slices(n: int, row_size: int, budget: int = 2**21) -> Iterator[slice]:
    """Slices of n rows that each hold about `budget` numbers. No rows give one empty slice."""
    step = max(1, budget // max(1, row_size))
    return (slice(start, start + step) for start in range(0, max(n, 1), step))


@on_one_thread()
def map_rows[R: Array | Rows](
    function: Callable[..., R], row_size: int, *arrays: Array | Rows
) -> R:
    """`function(*arrays)` for a function that treats rows independently.

    `row_size` is about how many numbers its largest temporary holds for each row.
    """
    n = len(arrays[0])
    # Chunks fit in the processor's cache, unless that leaves too few rows for a matrix product.
    first, *others = row_slices(n, row_size, int(np.clip(128 * row_size, 2**18, 2**21)))
    head = function(*(array[first] for array in arrays))
    if not others:
        return head

    def allocate(column: Array) -> Array:
        return np.empty((n, *column.shape[1:]), dtype=column.dtype)

    result: Any = head.map(allocate) if isinstance(head, Rows) else allocate(head)
    result[first] = head

    def fill(rows: slice) -> None:
        result[rows] = function(*(array[rows] for array in arrays))

    in_threads(fill, others)
    return result
