"""Splitting the lines of a delimited file into records, without merging or truncating any.

Many TSV and pipe-delimited exports never quote a cell, so a quotation mark in them may be text.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import tee

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers.layout import TableLayout

ID_PATTERN = re.compile(r"(?=\S*\d)\w(?:[\w.:/-]*\w)?")
MERGED_ROWS_PROBLEM = "a quoted cell seems to contain the following rows; fix its quotation marks"
LINE_BREAK_PROBLEM = "the text seems to continue on the next line; put it in quotation marks"

_FOOTER = re.compile(r"(?i)\W*(?:\d+ (?:rows?|records?)|total|end of|exported|generated|page \d)")
_MAX_ID_LENGTH = 128

type _Record = tuple[int, str | None, list[str]]  # row number, problem, cells


class RecordParser:
    """Parses the records below `header`."""

    def __init__(self, delimiter: str, header: list[str], layout: TableLayout) -> None:
        self._delimiter = delimiter
        self._header = header
        self._layout = layout
        self._min_cell_count = max(index + 1 for index, name in enumerate(header) if name.strip())
        self._id_index = layout.column_indices.get(layout.names[0], 0)

    def parse_records(self, lines: Iterable[str], first_number: int) -> Iterator[_Record]:
        """Yield each record that is neither blank nor a header, with a cell for every header."""
        (lines,) = tee(lines, 1)  # allows _peek_line to look ahead
        for number, line in enumerate(lines, first_number):
            try:
                cells, problem = self._parse_record(line, lines)
            except csv.Error:
                # An unbalanced quotation mark merges the following rows, so no row is reliable.
                raise InputError(
                    f"A quotation mark in row {number} is not closed, or the file is truncated. "
                    "Fix the row, or export the file again."
                ) from None
            if cells != self._header and "".join(cells).strip():
                problem = problem or self._check_cells(cells, line, lines)
                yield number, problem, cells + [""] * (len(self._header) - len(cells))

    def _parse_record(self, line: str, lines: Iterator[str]) -> tuple[list[str], str | None]:
        """Return the cells and the problem of the record that begins with `line`."""
        if '"' not in line:
            return self._split_line(line), None
        try:
            return self._parse_quoted([line]), None
        except csv.Error:
            cells = self._split_line(line)
        if self._has_literal_quote(line, cells, _peek_line(lines)):
            return cells, None
        has_inner_row = False

        def iter_record_lines() -> Iterator[str]:
            nonlocal has_inner_row
            yield line
            for inner_line in lines:
                has_inner_row = has_inner_row or self._is_similar_row(inner_line, cells)
                yield inner_line

        return self._parse_quoted(
            iter_record_lines()
        ), MERGED_ROWS_PROBLEM if has_inner_row else None

    def _parse_quoted(self, lines: Iterable[str]) -> list[str]:
        reader = csv.reader(lines, delimiter=self._delimiter, strict=True, skipinitialspace=True)
        return next(reader)

    def _split_line(self, line: str) -> list[str]:
        """Split at every delimiter. Only quotation marks around a whole cell are removed."""
        cells = [cell.lstrip(" ") for cell in line.rstrip("\r\n").split(self._delimiter)]
        return list(map(_strip_quotes, cells)) if '"' in line else cells

    def _has_literal_quote(self, line: str, cells: list[str], next_line: str) -> bool:
        """Return whether `line`, which is invalid as a quoted record, is a whole row on its own."""
        if not self._min_cell_count <= len(cells) <= len(self._header):
            return False
        if line.count('"') % 2:
            return self._delimiter in "\t|" and self._is_similar_row(next_line, cells)
        return not next_line or len(self._split_line(next_line)) == len(cells)

    def _is_similar_row(self, line: str, cells: list[str]) -> bool:
        """Return whether `line` has a row's cells, and an ID of the same form as in `cells`."""
        delimiter = self._delimiter
        if not self._min_cell_count <= line.count(delimiter) + 1 <= len(self._header):
            return False
        if delimiter in ",;" and line.partition(delimiter)[2].startswith(" "):
            return False
        expected, actual = self._get_id(cells), self._get_id(self._split_line(line))
        if not (expected and actual):
            return False
        return abs(len(expected) - len(actual)) <= 1 and expected.isdigit() == actual.isdigit()

    def _get_id(self, cells: list[str]) -> str | None:
        """Return the ID cell if it is one word with a digit."""
        value = cells[self._id_index].strip(" \"'=") if self._id_index < len(cells) else ""
        return value if len(value) <= _MAX_ID_LENGTH and ID_PATTERN.fullmatch(value) else None

    def _check_cells(self, cells: list[str], line: str, lines: Iterator[str]) -> str | None:
        is_short = len(cells) < self._min_cell_count
        has_text = len(cells) > min(self._layout.text_headings, default=self._layout.indices[-1])
        # A short last line without a line break may be the end of a truncated file.
        is_readable = not is_short or (has_text and self._get_id(cells) and line[-1] in "\r\n")
        if not is_readable or "".join(cells[len(self._header) :]).strip():
            return f"the row has {len(cells)} cells, the header {len(self._header)}"
        is_open = len(cells) - 1 in self._layout.text_headings and '"' not in line
        if is_open and self._is_continuation(_peek_line(lines)) and self._get_id(cells):
            return LINE_BREAK_PROBLEM
        return None

    def _is_continuation(self, line: str) -> bool:
        """Return whether `line` is prose, with too few cells for a row."""
        if not line or line.count(self._delimiter) + 1 >= self._min_cell_count:
            return False
        has_words = any(map(str.isalpha, line))
        return has_words and not (_FOOTER.match(line) or self._get_id(self._split_line(line)))


def _peek_line(lines: Iterator[str]) -> str:
    """Return the next non-blank line of a `tee` iterator without consuming it, or ""."""
    (lookahead,) = tee(lines, 1)
    return next(filter(str.strip, lookahead), "")


def _strip_quotes(cell: str) -> str:
    stripped = cell.rstrip(" ")
    is_quoted = len(stripped) > 1 and stripped[0] == stripped[-1] == '"'
    return stripped[1:-1].replace('""', '"') if is_quoted else cell
