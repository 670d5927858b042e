"""Excel's and OpenDocument's workbooks, through calamine."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

import python_calamine as calamine

from featmill.arrow import from_list
from featmill.errors import BadFile, FeatmillError
from featmill.formats.tables.compression import check_expansion
from featmill.formats.tables.layout import find_layout, sampled
from featmill.formats.tables.numbers import shows
from featmill.formats.tables.sheet import SeveralSheets, Sheet, check_size, typed_sheet
from featmill.messages import listed

_CELL_BYTES = 32  # that calamine holds for every cell of a sheet's rectangle, empty or not
_FILLED_CELL = rb'<(?:\w+:)?c (?:[^>]* )?r="%s"[^>/]*>'
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>/]*><f[^>/]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)

Grid = list[list[Any]]


def read_workbook(data: bytes, header: str, name: str | None) -> Sheet:
    """The sheet of this name, or else the only one that holds a table."""
    try:
        if data.startswith(b"PK"):
            _check_package(data)
        grids = _grids(calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)), name)
    except calamine.PasswordError:
        raise BadFile("a workbook with a password; save it without one") from None
    except (FeatmillError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise BadFile(
            f"cut short, damaged, or an Office document that is no workbook ({error})"
        ) from None
    tables = [title for title, grid in grids.items() if not _is_prose(grid)] or list(grids)
    if not tables:
        raise BadFile("it has no rows")
    if tables[1:]:
        raise SeveralSheets(
            f"it has tables on {len(tables)} sheets ({listed(tables)}); save one on its own"
        )
    remarks = [f"the table is on the sheet {tables[0]!r}"] if len(grids) > 1 else []
    return _sheet(grids[tables[0]], header, remarks)


def _check_package(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        names = package.namelist()
        if "content.xml" not in names and not any(name.startswith("xl/") for name in names):
            if "[Content_Types].xml" in names:
                raise BadFile("not a table but an Office document; save its table as CSV")
            raise BadFile("not a table but a zip archive; unpack it")
        check_expansion(len(data), sum(member.file_size for member in package.infolist()))
        for name in names:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                _check_worksheet(package.read(name))


def _check_worksheet(xml: bytes) -> None:
    """calamine ends the process if it cannot have the memory that one far cell asks for."""
    if wide := set(re.findall(_FILLED_CELL % rb"([A-Z]{2,9})\d+", xml)):
        last = max(wide, key=lambda letters: (len(letters), letters))
        columns = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
        rows = max(map(int, re.findall(_FILLED_CELL % rb"[A-Z]+(\d+)", xml)))
        try:
            check_size(rows, columns, _CELL_BYTES)
        except BadFile as error:
            raise BadFile(f"{error}; clear any stray cells, out to {last.decode()}{rows}") from None
    if b"</f>" in xml and (found := _UNCALCULATED.search(xml)):
        raise BadFile(
            f"cell {found[1].decode()} has a formula that was never calculated; "
            "open the workbook in a spreadsheet program and save it"
        )


def _grids(book: Any, name: str | None) -> dict[str, Grid]:
    """The sheets that have anything on them, from their first row."""
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    if name is None:
        chosen = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    elif not (chosen := [each.name for each in sheets if each.name.lower() == name.lower()]):
        raise BadFile(f"it has no sheet {name!r}, only {listed(each.name for each in sheets)}")
    grids = {title: _grid(book, title) for title in chosen}
    return {t: grid for t, grid in grids.items() if any(c != "" for row in grid for c in row)}


def _grid(book: Any, title: str) -> Grid:
    """A cell that is merged down a column holds for each of its rows."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    grid: Grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        for row in grid[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _is_prose(grid: Grid) -> bool:
    """Whether it has only words, one cell to a row, as a sheet of notes has."""
    rows = ([cell for cell in row if cell != ""] for row in grid)
    return all(len(row) < 2 and all(isinstance(cell, str) for cell in row) for row in rows)


def _sheet(grid: Grid, header: str, remarks: list[str]) -> Sheet:
    columns = [column for cells in zip(*grid, strict=True) if any((column := _spelt(cells))[0])]
    numbered = enumerate(zip(*(texts for texts, _ in columns), strict=True), 1)
    rows = sampled((number, number, list(cells)) for number, cells in numbered if any(cells))
    layout = find_layout(rows, header, "row")
    start = layout.lines_above
    # A column that has no name and starts far down is still a column, as the grid shows it.
    columns[layout.width :] = [each for each in columns[layout.width :] if any(each[0][start:])]
    names = layout.header and layout.header + [""] * (len(columns) - layout.width)
    arrays = [from_list(texts[start:]) for texts, _ in columns]
    stored = [place for place, (_, has_points) in enumerate(columns) if has_points]
    return typed_sheet(names, arrays, start + 1, stored, remarks=[*remarks, *layout.remarks])


def _spelt(cells: Sequence[Any]) -> tuple[list[str], bool]:
    """A column's text, and whether it has stored numbers that are now written with a point."""
    kinds = set(map(type, cells))
    if datetime in kinds:  # midnight comes as a date from some formats, and as a time from others
        is_timed = any(type(cell) is datetime and cell.time() != time() for cell in cells)
        cells = [_moment(cell, is_timed) if isinstance(cell, date) else cell for cell in cells]
    has_fractions = float in kinds and any(type(cell) is float and cell % 1 for cell in cells)
    has_commas = has_fractions and shows(from_list([c for c in cells if type(c) is str]), ",")
    mark = "," if has_commas else "."
    texts = [
        repr(cell).removesuffix(".0").replace(".", mark)
        if type(cell) is float
        else str(cell).strip()
        for cell in cells
    ]
    return texts, has_fractions and not has_commas


def _moment(cell: date, is_timed: bool) -> date:
    moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    return moment if is_timed else moment.date()
