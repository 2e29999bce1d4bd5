"""Conversion of sheets to rows. A sheet is a worksheet or an HTML table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row

_MAX_EXCEL_CELL_LENGTH = 32_767
_UNKNOWN_HEADER_PROBLEM = (
    "sheet {} lacks a required column; add a header row, map it under `columns` in protorad.yaml, "
    "or delete the sheet"
)
_HIDDEN_SHEET_PROBLEM = "sheet {} is hidden; unhide it to have it read, or delete it"


@dataclass(frozen=True, repr=False)
class Sheet:
    rows: Iterable[list[str]]  # a row may omit its trailing empty cells
    is_hidden: bool = False


def read_sheets(sheets: Iterable[Sheet], columns: ColumnSpec) -> Iterator[Row]:
    """Read each visible sheet that has the required columns. Other sheets yield invalid rows.

    Row numbers continue across all sheets, read or not, so that a retry after a change of
    `columns` finds the same rows.
    """
    row_number = 0
    best_header: list[str] = []
    for sheet_number, sheet in sorted(enumerate(sheets, 1), key=lambda item: item[1].is_hidden):
        rows = iter(sheet.rows)
        leading_rows = list(islice(rows, limits.SNIFF_ROW_COUNT))
        header = [] if sheet.is_hidden else max(leading_rows, key=columns.score_header, default=[])
        best_header = max(best_header, header, key=columns.score_header)
        layout = columns.build_layout(header) if columns.is_header(header) else None
        problem = _HIDDEN_SHEET_PROBLEM if sheet.is_hidden else _UNKNOWN_HEADER_PROBLEM
        first_row_number = row_number + 1
        if layout:
            first_row_number += leading_rows.index(header) + 1
        elif not columns.is_report_table and not columns.score_header(header)[0]:
            continue  # an examples file or a review sheet may have notes and lists of choices
        for cells in chain(leading_rows, rows):
            row_number += 1
            if not (cells and any(map(str.strip, cells))) or row_number < first_row_number:
                continue
            if not layout:
                yield columns.build_invalid_row(row_number, problem.format(sheet_number))
                continue
            cells += [""] * (len(header) - len(cells))
            if any(len(cells[i]) == _MAX_EXCEL_CELL_LENGTH for i in layout.indices):
                yield columns.build_invalid_row(row_number, "Excel truncated a cell; export as CSV")
            elif any(cells[i] != header[i] for i in layout.indices):
                yield layout.build_row(row_number, cells)
    columns.check_header(best_header)  # raises the error for the closest match, if none was read
