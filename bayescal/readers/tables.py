"""Spectra from a sheet, or from the one worksheet of a workbook that has them."""

from bayescal.readers.block import Block, Choices
from bayescal.readers.columns import read_columns
from bayescal.readers.layout import HeaderRow, find_wavelengths
from bayescal.readers.messages import NoSpectraError, choose
from bayescal.readers.notation import has_two_readings, why_unreadable
from bayescal.readers.rows import read_rows
from bayescal.readers.sheet import Sheet, spread


def read_table(source: str, sheets: dict[str, Sheet], choices: Choices) -> Block:
    names = list(sheets)
    if len(names) != 1:
        names = [name for name in names if holds_spectra(sheets[name], choices.layout)]
    if not names:
        raise NoSpectraError(
            f"{source}: no worksheet has wavelengths along a header row or down its first column."
        )
    sheet = sheets[names[choose(source, "worksheets with spectra", names, "sheet", None)]]
    if not len(sheet):
        raise ValueError(f"{sheet.name} is empty. Export it again.")
    found = find_wavelengths(sheet, choices.layout)
    if isinstance(found, HeaderRow):
        _check_scale(
            sheet, [(found.row, column) for column in spread(list(found.families[0].positions), 9)]
        )
        return read_rows(sheet, found, choices.signal)
    _check_scale(sheet, [(row, found.column) for row in spread(list(found.family.positions), 9)])
    return read_columns(sheet, found, choices.signal)


def _check_scale(sheet: Sheet, labels: list[tuple[int, int]]) -> None:
    """Where both marks serve for decimals, 1.100 could be micrometres or nanometres."""
    if sheet.notation == {".": True, ",": True}:
        texts = [sheet.cells(row, column + 1)[column] for row, column in labels]
        if all(map(has_two_readings, texts)):
            raise ValueError(f"{sheet.place(labels[0][0])}: {why_unreadable(texts[0])}")


def holds_spectra(sheet: Sheet, layout: str | None) -> bool:
    try:
        find_wavelengths(sheet, layout)
    except ValueError as error:
        return not isinstance(error, NoSpectraError)
    return True
