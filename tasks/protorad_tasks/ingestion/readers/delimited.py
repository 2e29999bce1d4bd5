"""Reader for delimited text: CSV, TSV, pipe-delimited files and Excel's tab-separated export."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from typing import BinaryIO, TextIO

from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.delimited_records import ID_PATTERN, RecordParser
from protorad_tasks.ingestion.readers.encoding import iter_lines, open_text

_DELIMITERS = ",;\t|"
_MAX_HEADER_LENGTH = 1 << 16
_MAX_TITLE_LINE_COUNT = 3  # above a table whose headers are unknown
_MIN_REGULAR_ROW_FRACTION = 0.75
_FIELD_NAME = re.compile(r"[^\W\d]\w*")


def read_delimited(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    csv.field_size_limit(limits.MAX_RECORD_LENGTH)
    with open_text(stream, columns.encoding) as text:
        delimiter, header_number, header = _find_header(text, columns)
        layout = columns.build_layout(header)
        parser = RecordParser(delimiter, header, layout)
        lines = islice(iter_lines(text), header_number, None)
        for number, problem, cells in parser.parse_records(lines, header_number + 1):
            if problem:
                yield columns.build_invalid_row(number, problem)
            else:
                yield layout.build_row(number, cells)


def is_table(text: TextIO, columns: ColumnSpec) -> bool:
    """Detect a table in a .txt file. One with unknown headers must not be read as a report."""
    if columns.is_header(_find_header(text, columns)[2]):
        return True
    lines = _read_sample(text)
    return any(_is_delimited(lines, delimiter) for delimiter in _DELIMITERS)


def _read_sample(text: TextIO) -> list[str]:
    return [line[:_MAX_HEADER_LENGTH] for line in islice(iter_lines(text), limits.SNIFF_ROW_COUNT)]


def _find_header(text: TextIO, columns: ColumnSpec) -> tuple[str, int, list[str]]:
    """Return the delimiter, line number and cells of the first best-scoring header candidate."""
    candidates = (
        (delimiter, line_number, next(csv.reader([line], delimiter=delimiter), []))
        for line_number, line in enumerate(_read_sample(text), start=1)
        for delimiter in _DELIMITERS
        if delimiter in line or delimiter == ","
    )
    return max(candidates, key=lambda item: columns.score_header(item[2]), default=(",", 0, []))


def _is_delimited(lines: list[str], delimiter: str) -> bool:
    """Return whether `lines` are a table's rows, and not prose or a table inside a report."""
    table_lines = list(dropwhile(lambda line: delimiter not in line, lines))
    title_count = sum(bool(line.strip()) for line in lines[: len(lines) - len(table_lines)])
    if not table_lines or title_count > _MAX_TITLE_LINE_COUNT:
        return False
    if delimiter in ",;" and f"{delimiter} " in table_lines[0]:
        return False
    records: list[list[str]] = []
    with suppress(csv.Error):
        records.extend(
            cells for cells in csv.reader(table_lines, delimiter=delimiter) if any(cells)
        )
    first, *others = [[cell.strip() for cell in cells] for cells in records] or [[]]
    rows = [cells for cells in others if len(cells) == len(first)]
    if not rows or sum(map(bool, first)) < 2 or any(cell.endswith(":") for cell in first):
        return False
    has_ids = any(all(map(ID_PATTERN.fullmatch, column)) for column in zip(*rows, strict=True))
    has_prose = any(len(re.findall(r"[^\W\d]{2,}", cell)) > 2 for cells in rows for cell in cells)
    is_regular = len(rows) >= _MIN_REGULAR_ROW_FRACTION * len(others)
    if title_count:
        return is_regular and has_ids and has_prose
    if is_regular:
        return has_ids or (delimiter == "\t" and ":" not in table_lines[0])
    # Unquoted line breaks in the text make the rows irregular.
    return has_ids and has_prose and all(map(_FIELD_NAME.fullmatch, first))
