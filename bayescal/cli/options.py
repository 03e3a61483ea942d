"""Options that several commands share, and the checks on them."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[[Any], Any]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
IMAGES = (".png", ".svg", ".pdf")
_WELL_KNOWN = (".csv", ".tsv", ".html", ".nc", ".xls", ".xlsx", *IMAGES)
_PROBABILITY = click.FloatRange(0, 1, min_open=True, max_open=True)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


# The keywords of `read_spectra`, under their own names.
_reading = _together(
    click.option("--references", type=INPUT_FILE, help="A table of other columns, joined by id."),
    click.option("--crop", type=(float, float), metavar="LOW HIGH", help="Keep only this range."),
    click.option(
        "--resample",
        is_flag=True,
        help="Interpolate onto the model's axis, or without a model, the first file's.",
    ),
    click.option("--layout", type=click.Choice(["rows", "columns"]), help="How the spectra lie."),
    click.option("--signal", metavar="NAME", help="The family of channels or OPUS block to read."),
    click.option("--id-column", metavar="COLUMN", help="The column that names the specimens."),
    click.option("--sheet", metavar="NAME", help="The worksheet to read."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
)
_SOURCE = click.Path(exists=True, path_type=Path)
spectra = _together(click.argument("files", nargs=-1, required=True, type=_SOURCE), _reading)
optional_spectra = _together(click.argument("files", nargs=-1, type=_SOURCE), _reading)

model = click.argument("model_path", metavar="MODEL", type=INPUT_FILE)
target = click.option(
    "-t",
    "--target",
    "targets",
    metavar="COLUMN",
    multiple=True,
    required=True,
    help="The reference values. Repeat it for several analytes.",
)
group = click.option("--group", metavar="COLUMN", help="Marks related samples, such as a batch.")
replicates = click.option(
    "--replicates", metavar="COLUMN", help="Names the specimen of each scan, as the ids may."
)
prob = click.option(
    "--prob", type=_PROBABILITY, default=0.95, show_default=True, help="The level of the intervals."
)
table_output = click.option("-o", "--output", type=OUTPUT_FILE, help="Write the table as CSV.")


def per_analyte(flag: str, help: str, value: str = "NUMBER") -> Decorator:
    """An option that `by_analyte` reads."""
    return click.option(flag, metavar=f"[ANALYTE=]{value}", multiple=True, help=help)


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number. Write it as in 20 or 0.5.")


def by_analyte(
    flag: str, given: Sequence[str], names: list[str], parse: Callable[[str], Any] = number
) -> dict[str, Any]:
    """Each analyte's value, or None, from entries such as "20" or "fat=20"."""
    from bayescal.readers.variables import loosely

    values: dict[str, Any] = dict.fromkeys(names)
    for entry in given:
        name, _, text = entry.rpartition("=")
        alike = [each for each in names if not name or loosely(each) == loosely(name)]
        found = [name] if name in names else alike
        try:
            if len(found) != 1:
                raise ValueError(f"name one of {names}, as in '{names[0]}={text}'.")
            if values[found[0]] is not None:
                raise ValueError(f"it is given twice for {found[0]}. Give it once.")
            values[found[0]] = parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint=flag) from None
    return values


def check_output(output: Path | None, inputs: Iterable[Path | None], *suffixes: str) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if output is None:
        return
    if str(output) == "-" or (output.exists() and not output.is_file()):
        raise ValueError(f"{output} is not a file name. To pipe a table, leave out -o.")
    folder = output.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write {output}: its folder is missing or read-only.")
    for path in filter(None, inputs):
        if output.exists() and output.samefile(path):
            raise ValueError(f"{output} is also an input, and would be lost. Choose another name.")
        if folder.samefile(path):
            raise ValueError(
                f"{output} is inside the input folder {path}, whose files are all read as "
                "spectra. Write it to another folder."
            )
    # Any other name is the user's business, except that an image's suffix chooses its format.
    suffix = output.suffix.lower()
    if suffix not in suffixes and (suffix in _WELL_KNOWN or suffixes == IMAGES):
        raise ValueError(f"{output} names the wrong format. End it in {' or '.join(suffixes)}.")
