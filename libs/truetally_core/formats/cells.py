"""The cells of one line of a CSV export. No cell spans lines.

An apostrophe keeps a spreadsheet from running a sender's text as a formula.
"""

import csv


def quoted_cell(text: str) -> str:
    guarded = f"'{text}" if text[0] in "=+-@'" else text
    return '"' + guarded.replace('"', '""') + '"'


def read_cells(line: str, separator: str = ",", *, strict: bool) -> list[str]:
    """Raises ValueError. Unless `strict`, it forgives stray quotes and spaces round a cell."""
    try:
        cells = next(
            csv.reader([line], delimiter=separator, strict=strict, skipinitialspace=not strict)
        )
    except csv.Error as error:
        raise ValueError(str(error)) from None
    return [(cell if strict else cell.strip()).removeprefix("'") for cell in cells]
