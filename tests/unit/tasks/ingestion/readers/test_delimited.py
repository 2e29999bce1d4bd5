import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import delimited_records
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.readers.delimited import is_table, read_delimited


def read_texts(content):
    """Return each row's number, and its problem or its ID and text."""
    rows = read_delimited(io.BytesIO(content.encode()), REPORT_COLUMNS)
    return [(number, problem or (id_, text)) for number, problem, id_, text, *_ in rows]


@pytest.mark.parametrize("delimiter", "\t|")
@given(st.lists(st.sampled_from(['"Clear.', 'Height 6"', '"Tree" sign.', "Clear."]), max_size=6))
def test_stray_quotes_are_text_in_unquoted_formats(delimiter, texts):
    rows = [(f"A{index}", text) for index, text in enumerate([*texts, "Last."])]
    content = "".join(f"{id_}{delimiter}{text}\n" for id_, text in [("report_id", "text"), *rows])
    assert read_texts(content) == list(enumerate(rows, start=2))


def test_quoted_lines_with_tabs_are_one_cell():
    text = "IMPRESSION:\n1.\tEffusion.\nLungs\tClear."
    assert read_texts(f'report_id\ttext\nA1\t"{text}"\n') == [(2, ("A1", text))]


def test_unescaped_quotes_in_a_one_line_csv_cell_are_text():
    content = 'report_id,text\nA1,"The "tree" sign."\nA2,Clear.\n'
    assert read_texts(content) == [(2, ("A1", 'The "tree" sign.')), (3, ("A2", "Clear."))]


def test_csv_cell_that_contains_rows_is_a_problem():
    content = 'report_id,text\nA1,"Clear.\nA2,Height 6"\nA3,Clear.\n'
    assert read_texts(content) == [
        (2, delimited_records.MERGED_ROWS_PROBLEM),
        (3, ("A3", "Clear.")),
    ]


def test_tsv_truncated_inside_a_quoted_cell_is_rejected():
    with pytest.raises(InputError, match="quotation mark in row 3"):
        read_texts('report_id\ttext\nA1\tClear.\nA2\t"FINDINGS:\nNo')


def test_missing_trailing_cells_are_empty():
    content = "report_id,text,status,comment\nA1,Effusion.\nA2,Clear.,F,ok\n"
    assert read_texts(content) == [(2, ("A1", "Effusion.")), (3, ("A2", "Clear."))]


def test_short_row_at_a_truncated_end_is_a_problem():
    assert read_texts("report_id,text,status\nA1,No eff") == [
        (2, "the row has 2 cells, the header 3")
    ]


@pytest.mark.parametrize(("header", "ending"), [("text", ""), ("text|name", "|Rose Hill")])
def test_unquoted_line_break_does_not_yield_a_truncated_report(header, ending):
    content = f"report_id|{header}\nA1|Heart normal.\n\nLarge effusion.\nNo mass.{ending}\n"
    assert read_texts(content)[0] == (2, delimited_records.LINE_BREAK_PROBLEM)


def test_footer_does_not_invalidate_the_last_row():
    assert read_texts("report_id|text\nA1|Clear.\n\n(1 rows affected)\n")[0] == (
        2,
        ("A1", "Clear."),
    )


@pytest.mark.parametrize(
    "content",
    [
        *(f"KEY{d}WHO{d}DOC\nA1{d}Rose Hill{d}Clear.\nA2{d}Mark Long{d}Clear.\n" for d in ",;|\t"),
        "A1|Rose Hill|Clear.\nA2|Mark Long|Clear.\n",
        "Nightly export\n\nKEY|DOC\nA1|No pleural effusion.\n",
        "KEY|DOC\nA1|CHEST X-RAY\nFINDINGS:\nClear.\nA2|No pleural effusion.\n",
    ],
)
def test_table_with_unknown_headers_is_detected(content):
    assert is_table(io.StringIO(content), REPORT_COLUMNS)


@pytest.mark.parametrize(
    "content",
    [
        "CT CHEST, ABDOMEN\nT12, L1 fractures.\n",
        "Name: Rose Hill | MRN: 700001\nFINDINGS: Clear.\nIMPRESSION: Normal.\n",
        "BONE DENSITY\nRegion|BMD\nL1|0.91\nL2|0.98\n",
        "MRI SPINE\nLevel|Canal\nL4-5|Severe central stenosis\nIMPRESSION:\nStenosis.\n",
        "",
    ],
)
def test_report_with_delimiters_is_not_a_table(content):
    assert not is_table(io.StringIO(content), REPORT_COLUMNS)
