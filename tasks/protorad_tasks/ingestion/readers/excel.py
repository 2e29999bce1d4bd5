"""Readers for Excel workbooks: xlsx and the binary xls format."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, BinaryIO
from zipfile import ZipFile

import openpyxl
import xlrd
from openpyxl.utils.escape import unescape

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.cells import replace_surrogates
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.sheets import Sheet, read_sheets

_MIN_ROUNDED_INTEGER = 10**15  # Excel stores fifteen significant digits
_MAX_DATE_SERIAL = 2_957_000  # in the year 9995


def read_xlsx(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="openpyxl")  # its warnings quote cell values
    with _convert_parser_errors():
        with ZipFile(stream) as archive:
            members = archive.infolist()
        # The declared sizes are reliable, because zipfile does not read beyond them.
        size = sum(member.file_size for member in members)
        compressed_size = sum(member.compress_size for member in members)
        limits.check_decompressed_size(size, compressed_size, limits.MAX_WORKBOOK_BYTES)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        sheets = (Sheet(_iter_xlsx_rows(s), s.sheet_state != "visible") for s in book.worksheets)
        yield from read_sheets(sheets, columns)


def read_xls(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    with _convert_parser_errors():
        book = xlrd.open_workbook(
            file_contents=stream.read(),
            logfile=io.StringIO(),  # its warnings quote sheet names
            formatting_info=True,
            ragged_rows=True,
        )
        sheets = (Sheet(_iter_xls_rows(sheet), bool(sheet.visibility)) for sheet in book.sheets())
        yield from read_sheets(sheets, columns)


@contextmanager
def _convert_parser_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the parsers can raise almost any exception for a corrupt file
        if isinstance(error, InputError) or getattr(error, "errno", None):
            raise
        raise InputError(
            "The file is not an Excel workbook, or is truncated or password-protected. "
            "Save it again as xlsx, without a password."
        ) from None


def _iter_xlsx_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # programs declare too few rows, or a billion empty cells
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        if number > limits.MAX_SHEET_ROW_COUNT:
            raise ValueError("row number out of range")
        yield [
            ""
            if cell.value is None or cell.data_type == "e"
            else _format_value(cell.value, cell.number_format if cell.data_type == "n" else "")
            for cell in cells[: limits.MAX_SHEET_COLUMN_COUNT]
        ]


def _iter_xls_rows(sheet: Any) -> Iterator[list[str]]:
    return ([_format_xls_cell(cell, sheet.book) for cell in row] for row in sheet.get_rows())


def _format_xls_cell(cell: Any, book: Any) -> str:
    match cell.ctype:
        case xlrd.XL_CELL_TEXT:
            return _format_value(cell.value)
        case xlrd.XL_CELL_BOOLEAN:
            return _format_value(bool(cell.value))
        case xlrd.XL_CELL_DATE if 0 <= cell.value < _MAX_DATE_SERIAL:
            return _format_value(xlrd.xldate_as_datetime(cell.value, book.datemode))
        case xlrd.XL_CELL_NUMBER:
            number_format = book.format_map[book.xf_list[cell.xf_index].format_key]
            return _format_value(cell.value, number_format.format_str or "")
    return ""


def _format_value(value: Any, number_format: str = "") -> str:
    """Return the value as Excel displays it."""
    if isinstance(value, str):
        # Any number of cells can share an oversized string, which is rejected unread.
        is_too_long = len(value) > limits.MAX_RAW_TEXT_LENGTH
        return value if is_too_long else replace_surrogates(unescape(value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) not in (int, float) or value % 1:
        return str(value)
    if value >= _MIN_ROUNDED_INTEGER:
        return f"{value:E}"  # flag_invalid_rows detects a rounded ID by this notation
    padding = number_format if re.fullmatch("0+", number_format) else ""
    return str(int(value)).zfill(len(padding))
