"""Tables with one spectrum per column, of which a two-column file is the smallest."""

import re

import numpy as np

from bayescal import limits
from bayescal.readers.block import Block
from bayescal.readers.labels import (
    axis_units_in,
    is_unit,
    names_axis,
    names_id,
    quantity_in,
    unbracketed,
)
from bayescal.readers.layout import AxisColumn, stated_above
from bayescal.readers.messages import choose, warn
from bayescal.readers.notation import is_number
from bayescal.readers.sheet import Sheet, spread
from bayescal.readers.variables import Column

_BASELINE = re.compile(r"(dark|white|ref(erence)?|background)( ?(spectrum|counts))?", re.I)


def read_columns(sheet: Sheet, found: AxisColumn, signal: str | None) -> Block:
    rows = found.family.positions.tolist()
    _check_continuous(sheet, found)
    sample = [sheet.cells(row) for row in spread(rows, 9)]
    width = sorted(map(len, sample))[len(sample) // 2]
    headings = _headings(sheet, rows[0], found.column, width)
    spectra = _spectrum_columns(sample, list(headings.values()), found.column, width)
    limits.check_shape(sheet.name, len(spectra), len(rows))
    if not spectra:
        raise ValueError(f"{sheet.name} has wavelengths but no spectra. Export it again.")
    values, _ = sheet.read(rows, width, max(spectra) + 1, spectra, [])

    spectra, values, pairs = _without_copies_of_axis(sheet, found, headings, spectra, values)
    lines = {
        row: Column.parse(
            cells[found.column],
            # In x, y pairs, a spectrum's name stands over its x.
            [cells[column] or (cells[column - 1] if pairs else "") for column in spectra],
            [f"{sheet.place(row)}, column {column + 1}" for column in spectra],
            sheet.notation,
        )
        for row, cells in headings.items()
    }
    units = next((line.texts for line in lines.values() if all(map(is_unit, line.texts))), [])
    labelled = [line for line in lines.values() if line.texts != units or len(set(units)) > 1]
    ids = next(
        (line for line in labelled if names_id(line.name)), labelled[0] if labelled else None
    )

    names = ids.texts if ids else []
    if _are_different_signals(names, units):
        chosen = choose(sheet.name, "signals", names, "signal", signal)
        values, names, units = values[:, [chosen]], [names[chosen]], units[chosen:][:1]
    if values.shape[1] == 1 and not (ids and names_id(ids.name)):
        ids, labelled = None, []  # The file's name says more than "Absorbance" does.
    elif ids and (pairs or not names_id(ids.name)):
        ids.name = ""

    above = [" ".join(sheet.cells(row, found.column + 2)) for row in range(rows[0])[-2:]]
    headers = [line for line in reversed(above) if names_axis(line) or not re.search(r"\d", line)]
    quantity = stated_above(
        sheet, rows[0], [*units[:1], *([] if ids else names + headers)], quantity_in
    )
    return Block(
        sheet.name,
        found.family.axis,
        values.T,
        axis_units=stated_above(
            sheet,
            rows[0],
            [found.family.name, *(cells[found.column] for cells in headings.values()), *headers],
            axis_units_in,
        ),
        units=quantity or (unbracketed(units[0]) if units else None),
        ids=ids,
        columns=[line for line in labelled if line is not ids and line.name],
    )


def _check_continuous(sheet: Sheet, found: AxisColumn) -> None:
    """Refuse a row amid the spectra that has no wavelength, and report one just after them."""
    rows = found.family.positions
    for row in np.setdiff1d(np.arange(rows[0], rows[-1]), rows):
        if not sheet.is_comment(row):
            raise ValueError(
                f"{sheet.place(row)}, column {found.column + 1}: expected a wavelength and its "
                f"values, found {sheet.records[row][:40]!r}. Correct or remove the line."
            )
    after = rows[-1] + 1
    if after < len(sheet) and any(map(is_number, sheet.cells(after))):
        warn(f"{sheet.place(after)}: left out the footer {sheet.records[after][:40]!r}.")


def _headings(sheet: Sheet, top: int, axis_column: int, width: int) -> dict[int, list[str]]:
    """The rows directly above the numbers that run across the table, unlike a preamble's."""
    headings: dict[int, list[str]] = {}
    spanned = max(sum(map(bool, sheet.cells(top)[axis_column + 1 :])), 1)
    for row in reversed(range(top)):
        cells = sheet.cells(row)
        # Reference values may be sparse, so a row under the names need not be full.
        filled = sum(map(bool, cells[axis_column + 1 :]))
        if any(cells[width:]) or (filled < min(2, spanned) and len(cells) < width):
            break
        headings[row] = sheet.padded(row, width)
    spanning = [
        row
        for row, cells in headings.items()
        if sum(map(bool, cells[axis_column:])) > spanned / 2
        and sum(map(bool, cells[axis_column + 1 :])) >= min(2, spanned)
        or names_axis(cells[axis_column])
    ]
    return {row: headings[row] for row in sorted(headings) if spanning and row >= min(spanning)}


def _spectrum_columns(
    sample: list[list[str]], headings: list[list[str]], axis_column: int, width: int
) -> list[int]:
    """The columns after the axis, up to the last that has a heading or a value."""
    rows = [cells + [""] * (width - len(cells)) for cells in sample + headings]
    return [
        column for column in range(axis_column + 1, width) if any(cells[column] for cells in rows)
    ]


def _without_copies_of_axis(
    sheet: Sheet,
    found: AxisColumn,
    headings: dict[int, list[str]],
    spectra: list[int],
    values: np.ndarray,
) -> tuple[list[int], np.ndarray, bool]:
    """Some instruments repeat the axis before every spectrum."""
    is_copy = (values == found.family.axis[:, None]).all(axis=0)
    for column, copy in zip(spectra, is_copy, strict=True):
        if not copy and any(
            names_axis(cells[column]) and cells[column] == cells[found.column]
            for cells in headings.values()
        ):
            raise ValueError(
                f"{sheet.name}: the wavelengths in column {column + 1} differ from those in column "
                f"{found.column + 1}. Save each spectrum in its own file, and resample them."
            )
    if not is_copy.any() or is_copy.all():
        return spectra, values, False
    return np.array(spectra)[~is_copy].tolist(), values[:, ~is_copy], True


def _are_different_signals(names: list[str], units: list[str]) -> bool:
    """Whether the columns are one measurement's dark, reference and result, not several spectra."""
    quantities = {quantity_in(name) for name in names} - {None}
    baselines = sum(bool(_BASELINE.fullmatch(name)) for name in names)
    mixed = len(set(units)) > 1 or len(quantities) > 1 or baselines + len(quantities) > 1
    return mixed and 1 < len(names) == len(set(names))
