"""Tables in HTML and in XML Spreadsheet 2003, both of which web applications save as .xls."""

import csv
import io
import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice

from lxml import etree

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.attachments import parse_html, render_html
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.delimited import is_table
from protorad_tasks.ingestion.readers.sheets import Sheet, read_sheets

_XML_SPREADSHEET_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{_XML_SPREADSHEET_NAMESPACE}}}"
_MIN_TABLE_TEXT_FRACTION = 0.7
_TRUNCATED_FILE_MESSAGE = "The table is corrupt or truncated. Export it again."


def read_markup_tables(content: str, columns: ColumnSpec) -> Iterator[Row]:
    if _XML_SPREADSHEET_NAMESPACE in content and re.search(r"<(?:\w+:)?Workbook\b", content):
        return read_sheets(_parse_xml_sheets(content), columns)
    return read_sheets(_parse_html_sheets(content, columns), columns)


def is_html_table(content: str, columns: ColumnSpec) -> bool:
    """Distinguish a table of reports from a report that has tables, such as of measurements."""
    root = parse_html(content)
    page_length = _count_characters(root)
    for table in root.iter("table"):
        rows = list(islice(_iter_html_rows(table), limits.SNIFF_ROW_COUNT))
        fills_page = _count_characters(table) >= _MIN_TABLE_TEXT_FRACTION * page_length
        text = io.StringIO()
        csv.writer(text, delimiter="|").writerows([" ".join(c.split()) for c in r] for r in rows)
        if any(map(columns.is_header, rows)) or (fills_page and is_table(text, columns)):
            return True
    return False


def _count_characters(element: etree._Element) -> int:
    texts = element.xpath(".//text()[not(parent::style or parent::script)]", smart_strings=False)
    return sum(len(text.strip()) for text in texts)


def _parse_html_sheets(content: str, columns: ColumnSpec) -> list[Sheet]:
    """Return the tables, except those that lay out a table of reports or are nested in one."""
    start_count, end_count = (
        len(re.findall(f"(?i)<{tag}", content)) for tag in ("table", "/table")
    )
    if start_count > end_count:
        raise InputError(_TRUNCATED_FILE_MESSAGE)
    tables = list(parse_html(content).iter("table"))
    related_tables: set[etree._Element] = set()
    for table in tables:
        if any(map(columns.is_header, islice(_iter_html_rows(table), limits.SNIFF_ROW_COUNT))):
            related_tables.update(table.iterancestors("table"), table.iterdescendants("table"))
    return [Sheet(_iter_html_rows(table)) for table in tables if table not in related_tables]


def _parse_xml_sheets(content: str) -> list[Sheet]:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(content.strip().encode(), parser)
    except etree.XMLSyntaxError:
        raise InputError(_TRUNCATED_FILE_MESSAGE) from None
    return [
        Sheet(map(_read_xml_row, sheet.iter(f"{_SS}Row")), "Hidden" in _get_visibility(sheet))
        for sheet in root.iter(f"{_SS}Worksheet")
    ]


def _iter_html_rows(table: etree._Element) -> Iterator[list[str]]:
    """A cell that spans several rows is repeated in each."""
    spans: dict[int, tuple[int, str]] = {}  # the last row index and the text, by column index
    for row_index, row in enumerate(table.xpath("tr | thead/tr | tbody/tr | tfoot/tr | form/tr")):
        spans = {index: span for index, span in spans.items() if span[0] >= row_index}
        cells = {index: text for index, (_, text) in spans.items()}
        index = 0
        for cell in row.iterchildren("td", "th"):
            while index in cells:
                index += 1
            cells[index] = _get_cell_text(cell)
            spans[index] = row_index + _get_count(cell, "rowspan", 1) - 1, cells[index]
            index += _get_count(cell, "colspan", 1)
        yield _fill_gaps(cells)


def _get_cell_text(cell: etree._Element) -> str:
    if len(cell):
        try:
            return render_html(deepcopy(cell)).strip()
        except RecursionError:  # unclosed tags nest ever deeper
            raise InputError(_TRUNCATED_FILE_MESSAGE) from None
    return "\n".join(line.strip() for line in (cell.text or "").strip().splitlines())


def _read_xml_row(row: etree._Element) -> list[str]:
    cells = {}
    position = 1
    for cell in row.iterchildren(f"{_SS}Cell"):
        position = _get_count(cell, f"{_SS}Index", position)  # present after omitted cells
        cells[position - 1] = "".join(t for d in cell.findall(f"{_SS}Data") for t in d.itertext())
        position += 1 + _get_count(cell, f"{_SS}MergeAcross", 0)
    return _fill_gaps(cells)


def _get_visibility(sheet: etree._Element) -> str:
    return str(sheet.findtext("{*}WorksheetOptions/{*}Visible", ""))


def _get_count(element: etree._Element, attribute: str, default: int) -> int:
    match = re.match(r"\s*([1-9]\d{0,6})", element.get(attribute, ""))
    return int(match[1]) if match else default


def _fill_gaps(cells: dict[int, str]) -> list[str]:
    width = min(max(cells, default=-1) + 1, limits.MAX_SHEET_COLUMN_COUNT)
    return [cells.get(index, "") for index in range(width)]
