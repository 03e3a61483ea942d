"""What every format's reader is given, and what it returns."""

from dataclasses import dataclass, field

import numpy as np

from bayescal.readers.variables import Column


@dataclass(frozen=True)
class Choices:
    """The arguments of `read_spectra` that settle what a file leaves open."""

    layout: str | None = None
    signal: str | None = None
    sheet: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.layout not in (None, "rows", "columns"):
            raise ValueError(f'layout must be "rows" or "columns", not {self.layout!r}.')
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}.')


@dataclass
class Block:
    """Spectra on one axis: `values` is (spectra, channels), with a cell each in every column."""

    source: str
    axis: np.ndarray
    values: np.ndarray
    axis_units: str | None = None
    units: str | None = None
    ids: Column | None = None
    columns: list[Column] = field(default_factory=list)
