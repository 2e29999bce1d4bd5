from dataclasses import replace
from datetime import datetime

import pytest

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers.columns import EXAMPLE_COLUMNS, REPORT_COLUMNS

from support.files import build_html_tables, build_xls, build_xlsx, build_xml_spreadsheet
from support.messages import read_content

HEADER = ["report_id", "text"]
KNOWN_SHEET = [HEADER, ["A1", "Clear."]]
UNKNOWN_SHEET = [["Key", "Befund"], ["A2", "Clear."]]


@pytest.mark.parametrize("build", [build_xlsx, build_xls, build_html_tables])
def test_every_row_of_a_sheet_with_other_headers_is_invalid(build):
    rows = read_content(build(KNOWN_SHEET, UNKNOWN_SHEET, []), "a.xls")
    assert rows["row"].to_list() == [2, 3, 4]
    assert rows["problem"].str.starts_with("sheet 2 lacks").to_list() == [None, True, True]


@pytest.mark.parametrize("build", [build_xlsx, build_xls])
def test_rows_of_a_hidden_sheet_are_invalid(build):
    rows = read_content(build(KNOWN_SHEET, KNOWN_SHEET, hidden_indices=[1]), "a.xls")
    assert rows["problem"].str.starts_with("sheet 2 is hidden").to_list() == [None, True, True]


def test_row_numbers_do_not_depend_on_which_sheets_are_read():
    content = build_xlsx(UNKNOWN_SHEET, KNOWN_SHEET)
    columns = replace(REPORT_COLUMNS, mapping={"report_id": "Key", "text": "Befund"})
    assert read_content(content, "a.xlsx")["row"].to_list() == [1, 2, 4]
    assert read_content(content, "a.xlsx", columns)["row"].to_list() == [2, 4]


def test_workbook_without_a_readable_sheet_is_rejected():
    with pytest.raises(InputError, match="no column"):
        read_content(build_xlsx(UNKNOWN_SHEET), "a.xlsx")


def test_examples_workbook_may_have_a_sheet_of_notes():
    content = build_xlsx([["Notes"]], [[*HEADER, "label"], ["A1", "Clear.", "absent"]])
    assert read_content(content, "a.xlsx", EXAMPLE_COLUMNS)["label"].to_list() == ["absent"]


def test_xls_cells_are_read_as_displayed():
    cells = [(731, "000000"), "Clear.", (datetime(2024, 1, 2), "D-MMM-YY")]
    rows = read_content(build_xls([[*HEADER, "report_date"], cells]), "a.xls")
    assert rows.select("report_id", "report_date").row(0) == ("000731", "2024-01-02")


def test_html_row_and_column_spans_keep_the_columns_aligned():
    content = (
        "<table><tr><th>mrn<th>x<th>y<th>report_id<th>text"
        "<tr><td rowspan=2>M1<td colspan=2><td>A1<td>Clear."
        "<tr><td><td><td>A2<td>Nodule <5 mm.</table>"
    )
    rows = read_content(content, "a.xls").select("patient_id", "report_id", "text")
    assert rows.rows() == [("M1", "A1", "Clear."), ("M1", "A2", "Nodule <5 mm.")]


def test_html_layout_table_and_nested_table_are_not_sheets():
    inner = build_html_tables([HEADER, ["A1", "<table><tr><td>Cyst<td>4 mm</table>"]]).decode()
    rows = read_content(build_html_tables([[inner]]), "a.xls")
    assert rows.select("report_id", "text").rows() == [("A1", "Cyst 4 mm")]


def test_truncated_html_table_is_rejected():
    with pytest.raises(InputError, match="truncated"):
        read_content(build_html_tables(KNOWN_SHEET)[:-22], "a.xls")


def test_html_table_with_excessive_nesting_is_rejected():
    with pytest.raises(InputError, match="corrupt"):
        read_content(build_html_tables([HEADER, ["A1", "<span>a" * 1500]]), "a.xls")


def test_xml_spreadsheet_cell_index_skips_omitted_cells():
    content = build_xml_spreadsheet([["report_id", "mrn", "text"], ["A1", "", "Clear."]])
    content = content.replace(b"<Cell><Data>Clear", b'<Cell ss:Index="3"><Data>Clear')
    assert read_content(content, "a.xls").select("patient_id", "text").row(0) == (None, "Clear.")
