"""Readers for JSON and JSON Lines, which contain either table rows or FHIR resources."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO, TextIO

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.assembly import assemble_reports
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.encoding import iter_lines, open_text
from protorad_tasks.ingestion.readers.fhir.bundles import is_fhir_record
from protorad_tasks.ingestion.readers.json_objects import ObjectConverter
from protorad_tasks.ingestion.readers.message import convert_messages, require_extra

# Numbers are kept as strings, because parsing would round a long ID.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
_NON_WHITESPACE = re.compile(r"\S")
type _NumberedRecords = Iterable[tuple[int, Any]]


def read_json_lines(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    with open_text(stream, columns.encoding) as text:
        if next(iter_lines(text), "").strip() in ("{", "["):
            raise InputError("The file is multi-line JSON. Change its suffix to .json.")
        yield from _convert_records(lambda: _parse_lines(text), columns)


def read_json(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    with open_text(stream, columns.encoding) as text:
        records = _parse_document(text.read())
    yield from _convert_records(lambda: records, columns)


def iter_fhir_records(stream: BinaryIO, name: str, encoding: str | None) -> Iterator[Any]:
    """Yield the records of a FHIR file, and nothing for a file in any other format."""
    if not name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return
    with open_text(stream, encoding) as text:
        records = _parse_document(text.read()) if name.lower().endswith(".json") else None
        if _is_fhir(records or _parse_lines(text)):
            yield from (record for _, record in records or _parse_lines(text))


def _parse_document(content: str) -> _NumberedRecords:
    """Parse one or more concatenated JSON values. Each item of a top-level array is a record."""
    records = []
    offset = 0
    try:
        while match := _NON_WHITESPACE.search(content, offset):
            value, offset = _DECODER.raw_decode(content, match.start())
            records += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        line_number = getattr(error, "lineno", 1)
        raise InputError(f"The JSON is invalid at line {line_number}. Export it again.") from None
    return list(enumerate(records, start=1))


def _parse_lines(text: TextIO) -> _NumberedRecords:
    """Yield each non-blank line's number and value, which is None for invalid JSON."""
    for line_number, line in enumerate(iter_lines(text), start=1):
        if line := line.strip().removeprefix("\ufeff"):  # concatenated files keep their BOMs
            try:
                yield line_number, _DECODER.decode(line)
            except ValueError, RecursionError:
                yield line_number, None


def _convert_records(
    iter_records: Callable[[], _NumberedRecords], columns: ColumnSpec
) -> Iterator[Row]:
    if not _is_fhir(iter_records()):
        return assemble_reports(
            lambda: ObjectConverter(columns).convert_values(iter_records()), columns
        )
    with require_extra("fhir", "FHIR"):
        from protorad_tasks.ingestion.readers.fhir.resources import read_resources
    messages = read_resources(
        lambda: (record for _, record in iter_records()), columns.linked_resources
    )
    return convert_messages(messages, columns)


def _is_fhir(records: _NumberedRecords) -> bool:
    return any(is_fhir_record(record) for _, record in islice(records, limits.SNIFF_ROW_COUNT))
