"""A view as a linear map, so that it can be folded into the coefficients that follow it.

view(x) @ columns = start(x) @ transposed(columns) / divisor(x)
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescal._util.arrays import Array
from bayescal.pretreatments.corrections import centred_and_spread, detrended
from bayescal.pretreatments.derivatives import default_window, derivative_transposed
from bayescal.pretreatments.protocol import BuiltIn, Done
from bayescal.pretreatments.steps import chained
from bayescal.pretreatments.view import View

_LINEAR = ("raw", "d1", "d2", "detrend")


@dataclass
class LinearForm:
    view: View
    whole: BuiltIn
    n_start: int
    """How many of the first steps are not linear."""

    @classmethod
    def of(cls, view: View) -> "LinearForm | None":
        """None for a user's transformer, and for blocks."""
        if not isinstance(view.pretreatment, BuiltIn):
            return None
        steps = view.pretreatment.steps.split("+")
        others = [index for index, step in enumerate(steps) if step not in _LINEAR]
        # One SNV is linear but for a divisor.
        if others and steps[others[-1]] == "snv":
            others.pop()
        return cls(view, view.pretreatment, others[-1] + 1 if others else 0)

    @cached_property
    def _steps(self) -> list[str]:
        return self.whole.steps.split("+")

    def _first(self, count: int) -> BuiltIn:
        return replace(self.whole, steps=chained(*self._steps[:count]), damping=None)

    @property
    def start(self) -> BuiltIn:
        """The part that is not linear, often "raw". Views of one fit share it by its name."""
        return self._first(self.n_start)

    def transposed(self, columns: Array) -> Array:
        """Coefficients (d, k) on the view, as coefficients on what `start` gives."""
        whole, d = self.whole, len(columns)
        factors = self.view.root_weights(d) * (1 if whole.damping is None else whole.damping)
        columns = columns * factors[:, None]
        for index, step in reversed(list(enumerate(self._steps))[self.n_start :]):
            if step == "snv":
                columns = columns - columns.mean(axis=0)
            elif step == "detrend":
                columns = detrended(columns.T, whole.learned[self._first(index + 1).steps]).T
            elif step != "raw":
                window = whole.window or default_window(d)
                columns = derivative_transposed(columns, int(step[1]), window, whole.gaps)
        return columns

    def divisor(self, spectra: Array, done: Done | None = None) -> Array:
        """A column with SNV's divisor for each row, or ones. It is infinite for a flat row."""
        if "snv" not in self._steps[self.n_start :]:
            return np.ones((len(spectra), 1))
        before = self._first(self._steps.index("snv", self.n_start))
        done, name = {} if done is None else done, f"spread of {before.steps}"
        if name not in done:
            done[name] = centred_and_spread(before(spectra, done))[1]
        return done[name]


@dataclass
class Term:
    view: View
    mean: Array
    columns: Array
    needs_length: bool = False
    """Whether |view(x) - mean|^2 is wanted too, for which the view has to be applied."""


class Products:
    """(view(x) - mean) @ columns for several views. Those with one start take one product."""

    def __init__(self, terms: list[Term]) -> None:
        self._terms, self._direct = terms, []
        by_start: dict[str, dict[int, LinearForm]] = {}
        for index, term in enumerate(terms):
            if not term.needs_length and (form := LinearForm.of(term.view)):
                by_start.setdefault(form.start.steps, {})[index] = form
            else:
                self._direct.append(index)
        self._folded = [
            (forms, np.hstack([form.transposed(terms[at].columns) for at, form in forms.items()]))
            for forms in by_start.values()
        ]
        self._offsets = [term.mean @ term.columns for term in terms]

    def __call__(self, spectra: Array) -> list[tuple[Array, Array | float]]:
        """For each term, the products, and the squared lengths if it needs them."""
        done: Done = {}
        found: dict[int, tuple[Array, Array | float]] = {}
        for index in self._direct:
            term = self._terms[index]
            centred = term.view(spectra, done) - term.mean
            found[index] = centred @ term.columns, np.vecdot(centred, centred)
        for forms, columns in self._folded:
            products = next(iter(forms.values())).start(spectra, done) @ columns
            for index, form in forms.items():
                own, products = np.hsplit(products, [len(self._offsets[index])])
                found[index] = own / form.divisor(spectra, done) - self._offsets[index], 0.0
        return [found[index] for index in range(len(self._terms))]
