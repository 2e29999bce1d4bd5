"""Deciding whether the rows with one report ID are lines or versions, and joining the lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from operator import itemgetter

from protorad_tasks.ingestion.content.identifiers import PLACEHOLDER_ID_PATTERN
from protorad_tasks.ingestion.readers import headers
from protorad_tasks.ingestion.readers.cells import is_null_like
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.text_parts import (
    add_heading,
    find_leading_section,
    group_words_by_section,
    hoist_repeated_sections,
    join_lines,
    split_words,
)
from protorad_tasks.ingestion.status import ADDENDUM, CANCELLED, CORRECTED, FINAL, parse_status

MISSING_LINE_PROBLEM = "a line of the report is missing; send all its lines in one file"
UNORDERED_LINES_PROBLEM = (
    "the report's line numbers are repeated or empty; number each version's lines from 1"
)
AMBIGUOUS_ROWS_PROBLEM = (
    "rows with this report_id may be lines or versions; add `line_number` or `report_date`"
)

_PLACEHOLDER_ID = re.compile(PLACEHOLDER_ID_PATTERN, re.IGNORECASE)
_LINE_NUMBER = re.compile(r"\s*(\d{1,18})(?:[.,]0+)?\s*")
# Rows that differ in an identity column are never joined.
_IDENTITY_COLUMNS = ("patient_id", "report_namespace", "institution", "finding", "segment", "label")
_VERSION_COLUMNS = ("report_status", "report_date", "report_version")
_LIST_COLUMNS = ("other_names", "other_ids", "patient_identifiers")
_MIN_REVISION_SIMILARITY = 0.4
_MIN_COPY_SIMILARITY = 0.6
# A row index or a placeholder. Its rows are joined only if their line numbers are distinct.
_ZERO_ID = "0"


@dataclass(frozen=True)
class Numbering:
    """How a file numbers each report's lines.

    Attributes:
        first_line: The highest number with which a complete report can begin.
        allows_gaps: Most reports skip numbers, as when an export omits blank lines.
    """

    first_line: int
    allows_gaps: bool = False


class LineJoiner:
    """Joins rows that have the same `report_id`."""

    def __init__(self, columns: ColumnSpec) -> None:
        self._columns = columns
        self._indices = {name: index for index, name in enumerate(columns.names, start=2)}

    def get_report_id(self, row: Row) -> str | None:
        """Return None for a row that cannot be joined, because it is invalid or has no ID."""
        report_id = None if row[1] else self._get_value(row, "report_id")
        if report_id == _ZERO_ID and self.get_line_number(row) is not None:
            return report_id
        return None if report_id is None or _PLACEHOLDER_ID.fullmatch(report_id) else report_id

    def get_line_number(self, row: Row) -> int | None:
        value = row[self._indices["line_number"]]
        return _parse_line_number(value) if value else None

    def get_heading(self, row: Row) -> str | None:
        """Return the heading that `section` names. The column may also name a department."""
        section = row[self._indices["section"]]
        return headers.find_section_heading(headers.normalize_header(section)) if section else None

    def is_report_part(self, row: Row) -> bool:
        """Return whether the row has a `line_number` cell, even an empty one, or a heading."""
        return row[self._indices["line_number"]] is not None or bool(self.get_heading(row))

    def has_blank_id(self, row: Row) -> bool:
        return not (row[1] or (row[self._indices["report_id"]] or "").strip())

    def replace_values(self, row: Row, **values: str | None) -> Row:
        cells = list(row)
        for name, value in values.items():
            cells[self._indices[name]] = value
        return tuple(cells)

    def join_unnumbered(self, rows: list[Row]) -> Iterable[Row]:
        """Join each run of `rows` that is not a series of versions."""
        if len(rows) == 1:
            return [self._merge_rows(rows)]
        if self.get_report_id(rows[0]) == _ZERO_ID:
            return rows
        runs = self._split_runs(rows, (*_IDENTITY_COLUMNS, *_VERSION_COLUMNS, "image"))
        return [report for run in runs for report in self._resolve_run(run)]

    def join_numbered(self, rows: list[Row], numbering: Numbering | None) -> list[Row]:
        """Join all the rows of one ID, which are in file order."""
        is_zero_id = self.get_report_id(rows[0]) == _ZERO_ID
        if is_zero_id and len(set(map(self.get_line_number, rows))) < len(rows):
            return rows
        if numbering is None:
            reports = list(self.join_unnumbered(self._sort_lines(rows)))
        else:
            groups = self._group_rows(rows, _IDENTITY_COLUMNS)
            reports = [row for group in groups for row in self._join_versions(group, numbering)]
        return sorted(reports, key=lambda row: row[0])

    def _get_value(self, row: Row, name: str) -> str | None:
        value = row[self._indices[name]] if name in self._indices else None
        return None if not value or is_null_like(value) else value.strip()

    def _get_key(self, row: Row, names: Iterable[str]) -> tuple[str | None, ...]:
        return tuple(self._get_value(row, name) for name in names)

    def _get_text(self, row: Row) -> str:
        """Return the row's text under the heading that its `section` names."""
        text = self._get_value(row, "text") or ""
        heading = self.get_heading(row)
        return add_heading(heading, text) if heading and text else text

    def _sort_lines(self, rows: list[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: self.get_line_number(row) or 0)

    def _split_runs(self, rows: list[Row], names: tuple[str, ...]) -> list[list[Row]]:
        """Start a run at each row with a value in `names` that differs from the run's first row."""
        indices = [self._indices[name] for name in names if name in self._indices]
        if not indices:
            return [rows]
        runs: list[list[Row]] = []
        run_key: tuple[str | None, ...] = ()
        for _, group in groupby(rows, itemgetter(*indices)):
            equal_rows = list(group)
            key = self._get_key(equal_rows[0], names)
            if runs and all(new in (None, old) for new, old in zip(key, run_key, strict=True)):
                runs[-1] += equal_rows
            else:
                runs.append(equal_rows)
                run_key = key
        return runs

    def _group_rows(self, rows: list[Row], names: tuple[str, ...]) -> list[list[Row]]:
        """Group by the values in `names`. A row without them belongs to the previous row."""
        groups: dict[tuple[str | None, ...], list[Row]] = defaultdict(list)
        for run in self._split_runs(rows, names):
            groups[self._get_key(run[0], names)] += run
        leading_rows = groups.pop((None,) * len(names), [])
        first, *others = groups.values() or [[]]
        return [leading_rows + first, *others]

    def _resolve_run(self, rows: list[Row]) -> list[Row]:
        """Return `rows` if they are versions, and otherwise their reports or a problem."""
        texts = list(map(self._get_text, rows))
        if len(rows) == 1 or self._is_cancelled(rows[0]) or self._are_versions(rows):
            return [self._merge_rows([row]) for row in rows]
        if len(rows) == 2 and not _is_continued(*texts) and not self._omits_metadata(*rows):
            return [self._columns.build_invalid_row(row[0], AMBIGUOUS_ROWS_PROBLEM) for row in rows]
        return [self._merge_rows(rows[start:end]) for start, end in _find_resent_ranges(texts)]

    def _is_cancelled(self, row: Row) -> bool:
        return parse_status(self._get_value(row, "report_status") or "") == CANCELLED

    def _are_versions(self, rows: list[Row]) -> bool:
        """An addendum is not compared, because versioning appends it."""
        texts = (text for text in map(self._get_text, rows) if text)
        texts = (text for text in texts if find_leading_section(text) != "addendum")
        return all(_is_revision(*pair) for pair in pairwise(texts))

    def _omits_metadata(self, first: Row, second: Row) -> bool:
        names = ("patient_id", "patient_name", "report_date", "label")
        return any(self._get_key(first, names)) and not any(self._get_key(second, names))

    def _join_versions(self, rows: list[Row], numbering: Numbering) -> list[Row]:
        """Join one patient's rows, in which a repeated line number begins another version."""
        numbers = list(map(self.get_line_number, rows))
        if numbers.count(None) == len(rows):
            return list(self.join_unnumbered(rows))
        if len(set(numbers)) == len(rows):
            lines = self._sort_lines(rows)
            # The column may count versions, if each row has its own status or date.
            is_versioned = len(self._split_runs(lines, _VERSION_COLUMNS)) == len(rows) > 1
            if is_versioned and self._are_versions(lines) and self._begin_alike(lines):
                return rows
            return [self._join_version(rows, numbering)]
        groups = self._group_rows(rows, _VERSION_COLUMNS)
        return [row for group in groups for row in self._join_repeats(group, numbering)]

    def _begin_alike(self, rows: list[Row]) -> bool:
        """Stricter than `_are_versions`, because numbered lines often share words."""
        is_restated = len({self._get_value(row, "report_status") for row in rows}) > 1
        return is_restated or len({tuple(split_words(self._get_text(r))[:3]) for r in rows}) == 1

    def _join_repeats(self, rows: list[Row], numbering: Numbering) -> list[Row]:
        """Join rows with the same status and date, whose numbers may restart or be duplicated."""
        sequences: list[dict[int | None, Row]] = [{}]
        for row in rows:
            if (number := self.get_line_number(row)) in sequences[-1]:
                sequences.append({})
            sequences[-1][number] = row
        if len(sequences) == 1:
            return [self._join_version(rows, numbering)]
        if all(_is_complete(set(sequence) - {None}, numbering) for sequence in sequences):
            reports = [self._join_version(list(lines.values()), numbering) for lines in sequences]
            is_valid = not any(report[1] for report in reports)
            return self._resolve_run(reports) if is_valid else reports
        distinct = {(self.get_line_number(row), self._get_text(row)): row for row in rows}
        if len(distinct) == len({number for number, _ in distinct}):
            return [self._join_version(list(distinct.values()), numbering)]
        return [self._columns.build_invalid_row(rows[-1][0], UNORDERED_LINES_PROBLEM)]

    def _join_version(self, rows: list[Row], numbering: Numbering) -> Row:
        """Join rows with distinct line numbers."""
        report = self._merge_rows(self._sort_lines(rows))
        numbers = {number for number in map(self.get_line_number, rows) if number is not None}
        if not numbers or self._is_cancelled(report):
            return report
        if any(self.get_line_number(row) is None and self._get_text(row) for row in rows):
            return self._columns.build_invalid_row(report[0], UNORDERED_LINES_PROBLEM)
        if _is_complete(numbers, numbering):
            return report
        if _is_complete(numbers, Numbering(min(numbers))) and self._can_append(report):
            return self.replace_values(report, report_status=ADDENDUM)
        return self._columns.build_invalid_row(report[0], MISSING_LINE_PROBLEM)

    def _can_append(self, row: Row) -> bool:
        """The end of a report from an earlier file needs the identifiers that are to be masked."""
        if "report_status" not in self._indices:
            return False
        status = parse_status(self._get_value(row, "report_status") or FINAL)
        identifiers = (row[self._indices[name]] for name in ("patient_id", "patient_name"))
        has_identifiers = all(value is None or not is_null_like(value) for value in identifiers)
        return has_identifiers and status in (FINAL, CORRECTED, ADDENDUM)

    def _merge_rows(self, rows: list[Row]) -> Row:
        """Return one row with the last row number, the joined text and each column's value."""
        if len(rows) == 1 and not self.get_heading(rows[0]):
            return rows[0]
        values: dict[str, str | None] = {}
        columns = list(zip(*rows, strict=True))[2:]
        for name, column in zip(self._indices, columns, strict=True):
            if not any(column):
                continue
            cells = [cell for cell in dict.fromkeys(column) if not is_null_like(cell)]
            if cells and name in _LIST_COLUMNS:
                values[name] = "\n".join(cells)
            elif cells:
                values[name] = cells[-1 if name in _VERSION_COLUMNS else 0]
        lines = hoist_repeated_sections(list(self._iter_lines(rows)))
        values |= {"text": join_lines(lines), "section": None}
        return max(row[0] for row in rows), *self.replace_values(rows[0], **values)[1:]

    def _iter_lines(self, rows: list[Row]) -> Iterator[str]:
        current_heading = None
        for row in rows:
            line = row[self._indices["text"]] or ""
            heading = self.get_heading(row)
            if is_null_like(line) and line.strip().lower() != "none":  # as in "COMPARISON: None"
                line = ""
            elif heading and heading != current_heading:
                line = add_heading(heading, line)
                current_heading = heading
            yield line


@lru_cache(maxsize=4096)
def _parse_line_number(value: str) -> int | None:
    match = _LINE_NUMBER.fullmatch(value)
    return int(match[1]) if match else None


def _is_complete(line_numbers: Iterable[int | None], numbering: Numbering) -> bool:
    numbers = sorted(number for number in line_numbers if number is not None)
    if not numbers:
        return True
    steps = {second - first for first, second in pairwise(numbers)}
    is_stepped = steps == {numbers[0]} and numbers[0] % 5 == 0  # 10, 20, 30
    has_gap = not (numbering.allows_gaps or steps <= {1})
    return is_stepped or (numbers[0] <= numbering.first_line and not has_gap)


def _is_revision(first: str, second: str) -> bool:
    """Return whether two texts look like versions of a report, and not like its parts."""
    if first == second:
        return True
    first_sections, second_sections = map(_list_sections, (first, second))
    if first_sections & second_sections:
        return True
    first_words, second_words = split_words(first), split_words(second)
    # Unlike a title, "There is" also begins unrelated sentences of one report.
    if first_words[:2] == second_words[:2] and first_words[:1] != ["there"]:
        return True
    is_similar = _compute_similarity(first_words, second_words) >= _MIN_REVISION_SIMILARITY
    return is_similar and not _is_continued(first, second)


def _find_resent_ranges(lines: list[str]) -> list[tuple[int, int]]:
    """Return the index range of each copy of a report. Every copy begins with the same line."""
    starts = [index for index, line in enumerate(lines) if line == lines[0]]
    ranges = list(pairwise([*starts, len(lines)]))
    copies = [split_words(" ".join(lines[start + 1 : end])) for start, end in ranges]
    is_resent = all(_compute_similarity(*pair) >= _MIN_COPY_SIMILARITY for pair in pairwise(copies))
    return ranges if is_resent else [(0, len(lines))]


def _compute_similarity(first_words: list[str], second_words: list[str]) -> float:
    """Return the Dice coefficient of the distinct words with more than three letters."""
    first = {word for word in first_words if len(word) > 3}
    second = {word for word in second_words if len(word) > 3}
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def _is_continued(first: str, second: str) -> bool:
    """Return whether `second` opens another section, or `first` is a title or a wrapped line."""
    return bool(_list_sections(second)) or not first.endswith((".", "!", "?", ")"))


def _list_sections(text: str) -> set[str | None]:
    return set(group_words_by_section(text)) - {None}
