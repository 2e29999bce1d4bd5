"""Assembly of reports whose text is spread over several rows of a table.

A table without line numbers or sections is read once. For any other, a first pass records each
report's last row, so that the second holds only the reports that are incomplete at that point.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import polars as pl

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.report_lines import LineJoiner, Numbering

_MIN_CONVENTION_REPORT_COUNT = 3  # fewer reports do not show how a source numbers its lines
_ROW_OVERHEAD_BYTES = 300


@dataclass(frozen=True)
class _LineIndex:
    """`numbering` is None if the numbers only order the rows, and do not restart in each report."""

    last_rows: pl.Series
    numbering: Numbering | None


def assemble_reports(iter_rows: Callable[[], Iterable[Row]], columns: ColumnSpec) -> Iterator[Row]:
    """Yield a row per report version, numbered by its last row, in increasing order.

    `iter_rows` is called up to three times. Each call ends the use of the previous iterator.
    """
    if not {"report_id", "line_number", "section"}.issubset(columns.names):
        yield from iter_rows()
        return
    joiner = LineJoiner(columns)
    unnumbered_count = 0
    has_parts = False

    def iter_unnumbered_rows() -> Iterator[Row]:
        nonlocal unnumbered_count, has_parts
        for row in iter_rows():
            if has_parts := joiner.is_report_part(row):
                return
            unnumbered_count += 1
            yield row

    def iter_remaining_rows() -> Iterator[Row]:
        return _fill_report_ids(islice(iter_rows(), unnumbered_count, None), joiner)

    yield from _join_adjacent_rows(iter_unnumbered_rows(), joiner)
    if not has_parts:
        return
    if index := _build_line_index(iter_remaining_rows(), joiner):
        yield from _join_indexed_rows(iter_remaining_rows(), index, joiner)
    else:
        yield from _join_adjacent_rows(islice(iter_rows(), unnumbered_count, None), joiner)


def _join_adjacent_rows(rows: Iterable[Row], joiner: LineJoiner) -> Iterator[Row]:
    # A row without an ID is a group of its own.
    for _, adjacent_rows in groupby(rows, lambda row: joiner.get_report_id(row) or row[0]):
        run: list[Row] = []
        size = 0
        for row in adjacent_rows:
            if run:
                _check_buffer_size(size := size + _estimate_size(row))
            run.append(row)
        yield from joiner.join_unnumbered(run)


def _fill_report_ids(rows: Iterable[Row], joiner: LineJoiner) -> Iterator[Row]:
    """Give a row without an ID that of the previous row, if it has the next line number."""
    report_id = None
    previous_number = None
    for row in rows:
        number = joiner.get_line_number(row)
        row_id = joiner.get_report_id(row)
        is_next = previous_number is not None and number == previous_number + 1
        if row_id is None and report_id and is_next and joiner.has_blank_id(row):
            yield joiner.replace_values(row, report_id=report_id)
        else:
            report_id = row_id
            yield row
        previous_number = number


def _build_line_index(rows: Iterable[Row], joiner: LineJoiner) -> _LineIndex | None:
    """Return None if neither line numbers nor sections connect rows that are not adjacent."""
    # One entry per run of rows with the same ID. A hash collision only delays a report.
    runs = {name: array("q") for name in ("id", "last_row", "first", "last", "count")}
    is_increasing = True
    has_headings = False
    previous_number = -1
    for report_id, run in groupby(rows, joiner.get_report_id):
        if report_id is None:
            continue
        numbers = set()
        for row in run:
            has_headings = has_headings or bool(joiner.get_heading(row))
            if (number := joiner.get_line_number(row)) is not None:
                numbers.add(number)
                is_increasing &= number > previous_number
                previous_number = number
        bounds = (min(numbers), max(numbers)) if numbers else (-1, -1)
        entry = (hash(report_id), row[0], *bounds, len(numbers))
        for values, value in zip(runs.values(), entry, strict=True):
            values.append(value)
    first = pl.col("first").replace(-1, None).min()
    reports = (
        pl.DataFrame({name: pl.Series(values, dtype=pl.Int64) for name, values in runs.items()})
        .group_by("id")
        .agg(
            pl.max("last_row", "last"),
            first,
            pl.sum("count"),
            unnumbered=(pl.col("count") == 0).any(),
        )
    )
    last_rows = reports["last_row"].sort()
    numbered = reports.drop_nulls("first")
    multi_line = numbered.filter(pl.col("last") > pl.col("first"))
    is_counter = numbered.height > 1 and (is_increasing or multi_line.is_empty())
    if numbered.is_empty() or (is_counter and not numbered["unnumbered"].any()):
        return _LineIndex(last_rows, None) if has_headings else None
    return _LineIndex(last_rows, _infer_numbering(numbered, multi_line))


def _infer_numbering(reports: pl.DataFrame, multi_line: pl.DataFrame) -> Numbering | None:
    first_line = min(reports["first"].mode())
    if reports.height < _MIN_CONVENTION_REPORT_COUNT:
        return Numbering(first_line=1)
    if 2 * (reports["first"] == first_line).sum() < reports.height:
        return None
    gap_count = multi_line.filter(pl.col("last") - pl.col("first") >= pl.col("count")).height
    allows_gaps = gap_count >= max(_MIN_CONVENTION_REPORT_COUNT, multi_line.height / 2)
    return Numbering(first_line, allows_gaps)


def _join_indexed_rows(rows: Iterable[Row], index: _LineIndex, joiner: LineJoiner) -> Iterator[Row]:
    last_rows = iter(index.last_rows)
    next_last_row = next(last_rows)
    incomplete: dict[int, dict[str, list[Row]]] = {}  # by the hash that the index uses
    size = 0
    number = 0
    for row in rows:
        report_id = joiner.get_report_id(row)
        reports = [row] if report_id is None else []
        if report_id is not None:
            incomplete.setdefault(hash(report_id), {}).setdefault(report_id, []).append(row)
            _check_buffer_size(size := size + _estimate_size(row))
        if row[0] == next_last_row:
            next_last_row = next(last_rows, None)
            for lines in incomplete.pop(hash(report_id), {}).values():
                size -= sum(map(_estimate_size, lines))
                reports += joiner.join_numbered(lines, index.numbering)
        for report in reports:
            # An earlier version that waited for its report's last row takes the next free number.
            number = max(report[0], number + 1)
            yield number, *report[1:]
    if incomplete:
        raise InputError("The file changed while it was being read. Run again when it is complete.")


def _estimate_size(row: Row) -> int:
    return _ROW_OVERHEAD_BYTES + sum(map(len, filter(None, row[2:])))


def _check_buffer_size(size: int) -> None:
    if size > limits.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"The rows of incomplete reports exceed {limits.MAX_DOCUMENT_BYTES >> 20} MiB. Sort "
            "the file by `report_id`, and check that each report has its own ID."
        )
