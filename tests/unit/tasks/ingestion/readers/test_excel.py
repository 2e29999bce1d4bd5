import io
from datetime import datetime

import openpyxl
import pytest

from support.messages import read_content

HEADER = ["report_id", "text", "report_date"]


@pytest.fixture(scope="module")
def rows():
    workbook = openpyxl.Workbook()
    for row in (HEADER, [731, "a", datetime(2024, 1, 2)], [2**60, "a"], [3, "#NAME?"]):
        workbook.active.append(row)
    workbook.active["A2"].number_format = "000000"
    second_sheet = workbook.create_sheet("Second")
    second_sheet.append(HEADER)
    second_sheet.append([4, "a" * 32_767])
    buffer = io.BytesIO()
    workbook.save(buffer)
    return read_content(buffer.getvalue(), "a.xlsx")


def test_cells_are_read_as_displayed(rows):
    assert rows["report_id"][0] == "000731"
    assert rows["report_date"][0] == "2024-01-02"


def test_row_numbers_continue_across_sheets(rows):
    assert rows["row"].to_list() == [2, 3, 4, 6]


@pytest.mark.parametrize(("index", "problem"), [(1, "rounded"), (2, "empty"), (3, "truncated")])
def test_value_that_excel_altered_is_an_invalid_row(rows, index, problem):
    assert problem in rows["problem"][index]
