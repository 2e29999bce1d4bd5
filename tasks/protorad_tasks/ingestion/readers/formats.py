"""Format detection: the entry point for reading any supported file."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

import polars as pl

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import documents, limits
from protorad_tasks.ingestion.readers.archives import is_zip_archive, iter_members, split_suffix
from protorad_tasks.ingestion.readers.assembly import assemble_reports
from protorad_tasks.ingestion.readers.attachments import convert_markup
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.delimited import is_table, read_delimited
from protorad_tasks.ingestion.readers.encoding import (
    GARBLED_TEXT_PROBLEM,
    decode_bytes,
    decode_markup,
    fix_mojibake,
    is_garbled,
    open_text,
)
from protorad_tasks.ingestion.readers.hl7.framing import MESSAGE_HEADER
from protorad_tasks.ingestion.readers.json_rows import read_json, read_json_lines
from protorad_tasks.ingestion.readers.markup_tables import is_html_table, read_markup_tables
from protorad_tasks.ingestion.readers.message import Message, convert_messages, require_extra
from protorad_tasks.ingestion.readers.parquet import read_parquet
from protorad_tasks.ingestion.rows import TEXT_TOO_LONG_PROBLEM

type _Reader = Callable[[BinaryIO, ColumnSpec], Iterator[Row]]
type _DocumentReader = Callable[[BinaryIO, ColumnSpec, str], Iterator[Row]]  # also takes the path

# Row r of a zip's member m is numbered m * MEMBER_ROW_STRIDE + r, and r is 0 if it is unreadable.
# A row's number therefore does not depend on whether the earlier members can be read.
MEMBER_ROW_STRIDE = 10**10
_SNIFF_LENGTH = 4096  # length of the prefix that is searched for a format's signature
_UNSUPPORTED_DELIMITER = re.compile(r"(?<=[^\s:])(?: {2,}+|[~^])(?=\S)")  # or fixed-width padding
_MAX_BUFFERED_ROW_COUNT = 100
_VERBATIM_COLUMNS = ("report_id", "patient_id", "image")  # must match pseudonyms and file names


def read_rows(stream: BinaryIO, name: str, columns: ColumnSpec) -> Iterator[Row]:
    """Yield the rows of a seekable `stream`, in the format that the suffix of `name` selects.

    An invalid row is yielded with its problem. An invalid file raises InputError, possibly after
    some rows were yielded.
    """
    for position, (member_name, content) in enumerate(iter_members(stream, name), start=1):
        read_file = partial(_read_file, content, member_name, columns)
        yield from (
            _read_member(read_file, position, columns) if is_zip_archive(name) else read_file()
        )


def format_row_number(number: int) -> str:
    position, row_number = divmod(number, MEMBER_ROW_STRIDE)
    return f"member {position}: {row_number or 'all'}" if position else str(number)


def build_row_frame(rows: list[Row], columns: ColumnSpec) -> pl.DataFrame:
    """Return a frame with the columns `row`, `problem` and `columns.names`."""
    schema = {"row": pl.Int64, "problem": pl.String} | dict.fromkeys(columns.names, pl.String)
    return pl.DataFrame(rows, schema=schema, orient="row")


def _read_member(
    read_file: Callable[[], Iterator[Row]], position: int, columns: ColumnSpec
) -> Iterator[Row]:
    """Yield all rows of a zip's member or, if it cannot be read to its end, one invalid row."""
    offset = position * MEMBER_ROW_STRIDE
    rows = read_file()
    try:
        leading_rows = list(islice(rows, _MAX_BUFFERED_ROW_COUNT))
        has_more_rows = bool(deque(rows, maxlen=1))
    except InputError as error:
        problem = f"member {position} of the zip archive cannot be read. {error}"
        yield columns.build_invalid_row(offset, problem.removesuffix("."))
        return
    for row in read_file() if has_more_rows else leading_rows:
        yield offset + row[0], *row[1:]


def _read_file(content: BinaryIO | InputError, name: str, columns: ColumnSpec) -> Iterator[Row]:
    if isinstance(content, InputError):
        raise content
    stem, suffix = split_suffix(name)
    if suffix not in _READERS and suffix not in _DOCUMENT_READERS:
        stem, suffix = name, _detect_suffix(content)
        limits.check_file_size(suffix, content.seek(0, io.SEEK_END))
    content.seek(0)
    try:
        if suffix in _READERS:
            rows = _READERS[suffix](content, columns)
        else:
            rows = _DOCUMENT_READERS[suffix](content, columns, stem)
        for row in rows:
            yield _check_cells(row, columns)
    except UnicodeError:  # some codecs bypass the error handler
        raise InputError(
            "The file cannot be decoded. Correct the institution's `encoding` in protorad.yaml, or "
            "save the file as UTF-8."
        ) from None


def _check_cells(row: Row, columns: ColumnSpec) -> Row:
    values = list(filter(None, row[2:]))
    if max(map(len, values), default=0) > limits.MAX_RAW_TEXT_LENGTH:
        # Drop oversized values here, because a shard of them would exhaust memory.
        return columns.build_invalid_row(row[0], TEXT_TOO_LONG_PROBLEM)
    if row[1] or all(map(str.isascii, values)):
        return row
    cells = [
        fix_mojibake(cell) if cell and name not in _VERBATIM_COLUMNS else cell
        for name, cell in zip(columns.names, row[2:], strict=True)
    ]
    problem = GARBLED_TEXT_PROBLEM if any(map(is_garbled, filter(None, cells))) else None
    return row[0], problem, *cells


def _detect_suffix(stream: BinaryIO) -> str:
    """Detect a format by content: archives and interface engines use arbitrary suffixes."""
    stream.seek(0)
    prefix = stream.read(_SNIFF_LENGTH)
    if prefix[128:132] == b"DICM":
        return ".dcm"
    if prefix.startswith(b"%PDF-"):
        return ".pdf"
    if MESSAGE_HEADER.search(prefix.decode("latin-1")):
        return ".hl7"
    suffixes = ", ".join(sorted([*_READERS, *_DOCUMENT_READERS, ".zip"]))
    raise InputError(f"The file format is unknown. Use one of {suffixes}, with or without .gz.")


def _read_txt(stream: BinaryIO, columns: ColumnSpec, path: str) -> Iterator[Row]:
    """Read HL7 messages, JSON, a table, or free text."""
    with open_text(stream, columns.encoding) as text:
        prefix = text.read(1 << 16)
        if MESSAGE_HEADER.search(prefix, endpos=_SNIFF_LENGTH):
            return _read_hl7(stream, columns)
        if re.match(r'[\s\[]*\{\s*"', prefix):
            is_json_lines = re.match(r"\s*\{.*\}\s*\n", prefix)
            return _READERS[".jsonl" if is_json_lines else ".json"](stream, columns)
        # A table with unknown headers raises an error, rather than being read as one report.
        candidates = text, io.StringIO(_UNSUPPORTED_DELIMITER.sub("|", prefix), newline="")
        if not columns.is_report_table or any(is_table(t, columns) for t in candidates):
            return _READERS[".csv"](stream, columns)
        text.seek(0)
        content = text.read(limits.MAX_RECORD_LENGTH + 1)
    if len(content) > limits.MAX_RECORD_LENGTH:
        raise limits.build_record_length_error("The text")
    return _read_document(partial(convert_markup, content), path, columns)


def _read_pdf(stream: BinaryIO, columns: ColumnSpec, path: str) -> Iterator[Row]:
    from protorad_tasks.ingestion.readers.pdf import extract_pdf_text  # loads PDFium

    return _read_document(partial(extract_pdf_text, stream.read()), path, columns)


def _read_rtf(stream: BinaryIO, columns: ColumnSpec, path: str) -> Iterator[Row]:
    content = decode_bytes(stream.read(), columns.encoding)
    if not content.lstrip().startswith("{\\rtf") and "\0" in content:
        raise InputError("The file is not RTF. Save it again as RTF, PDF or text.")
    return _read_document(partial(convert_markup, content), path, columns)


def _read_html(stream: BinaryIO, columns: ColumnSpec, path: str) -> Iterator[Row]:
    content = decode_markup(stream.read(), columns.encoding)
    if is_html_table(content, columns):
        return _read_table(_read_spreadsheet, stream, columns)
    return _read_document(partial(convert_markup, content, is_html=True), path, columns)


def _read_document(
    extract_text: Callable[[], str], path: str, columns: ColumnSpec
) -> Iterator[Row]:
    try:
        text = extract_text()
    except limits.UnreadableContentError as error:
        return convert_messages([Message(path, problem=str(error))], columns)
    return convert_messages(documents.split_reports(text, path), columns)


def _read_hl7(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    with require_extra("hl7", "HL7 v2"):
        from protorad_tasks.ingestion.readers.hl7.reader import read_messages
    return convert_messages(read_messages(stream, columns.encoding), columns)


def _read_dicom(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    with require_extra("dicom", "DICOM"):
        from protorad_tasks.ingestion.readers.dicom.document import read_document
    return convert_messages([read_document(stream)], columns)


def _read_spreadsheet(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    """Detect the format by content, because programs give Excel's suffixes to whatever it opens."""
    from protorad_tasks.ingestion.readers import excel  # openpyxl is slow to import

    prefix = stream.read(_SNIFF_LENGTH)
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if prefix.startswith(b"PK"):
        return excel.read_xlsx(stream, columns)
    limits.check_size(size, limits.MAX_DOCUMENT_BYTES)
    text = decode_bytes(prefix, columns.encoding)
    if text.lstrip().startswith("<"):
        return read_markup_tables(decode_markup(stream.read(), columns.encoding), columns)
    return (excel.read_xls if "\0" in text else read_delimited)(stream, columns)


def _read_table(reader: _Reader, stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    def iter_rows() -> Iterator[Row]:
        stream.seek(0)
        return reader(stream, columns)

    return assemble_reports(iter_rows, columns)


_TABLE_READERS: dict[str, _Reader] = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), _read_spreadsheet),
    ".parquet": read_parquet,
}
_READERS: dict[str, _Reader] = {
    **{suffix: partial(_read_table, reader) for suffix, reader in _TABLE_READERS.items()},
    # These assemble their own rows, because FHIR resources must never be joined.
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".json": read_json,
    **dict.fromkeys((".hl7", ".log"), _read_hl7),
    ".dcm": _read_dicom,
}
_DOCUMENT_READERS: dict[str, _DocumentReader] = {
    **dict.fromkeys((".html", ".htm"), _read_html),
    ".txt": _read_txt,
    ".pdf": _read_pdf,
    ".rtf": _read_rtf,
}
