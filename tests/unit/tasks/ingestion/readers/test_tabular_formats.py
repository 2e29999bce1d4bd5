import csv
import io
import json
from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError

from support.messages import read_content, read_raw_content

CSV = 'report_id,text\n007,"Café, 5 µm.\nNormal."\n7,Clear.\n'
EXPECTED_ROWS = [("007", "Café, 5 µm.\nNormal."), ("7", "Clear.")]


def get_ids_and_texts(rows):
    return rows.select("report_id", "text").rows()


@pytest.mark.parametrize(
    "content",
    [
        *(CSV.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(CSV.replace("\n", line_ending) for line_ending in ("\r\n", "\r")),
        *(f'report_id{d}text\n007{d}"Café, 5 µm.\nNormal."\n7{d}Clear.' for d in ";\t|"),
        "Nightly export\n\n" + CSV + "\n,\n",
        CSV.replace("report_id,text", " Report ID ,TEXT"),
        CSV.replace("007,", " 007 ,").replace("5 µm", "5\u00a0µm").replace("é", "e\u0301"),
    ],
)
def test_csv_variants_normalize_to_the_same_rows(content):
    assert get_ids_and_texts(read_content(content, "a.csv")) == EXPECTED_ROWS


@given(
    st.lists(
        st.tuples(st.text("0123456789", min_size=1), st.text(st.sampled_from('ab ,;"\n\té'))),
        max_size=6,
        unique_by=lambda row: row[0],  # adjacent rows with one ID may be lines of one report
    ),
    st.sampled_from(",;\t"),
)
def test_rows_round_trip_through_csv_and_json_lines(rows, delimiter):
    rows = [(id_, text.lstrip(" ")) for id_, text in rows]  # spaces after a delimiter are skipped
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("report_id", "text"), *rows])
    json_lines = "".join(json.dumps({"text": text, "report_id": id_}) + "\n" for id_, text in rows)
    assert get_ids_and_texts(read_raw_content(buffer.getvalue(), "a.csv")) == rows
    assert get_ids_and_texts(read_raw_content(json_lines, "a.jsonl")) == rows


@given(st.binary(max_size=60), st.sampled_from(["a.csv", "a.jsonl", "a.parquet"]), st.booleans())
def test_arbitrary_bytes_yield_rows_or_raise_input_error(content, file_name, has_header):
    try:
        rows = read_raw_content(b"report_id,text\n" * has_header + content, file_name)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert rows["row"].is_sorted()


def test_typed_parquet_columns_are_cast_to_strings():
    buffer = io.BytesIO()
    pl.DataFrame(
        {"report_id": [731], "text": ["a"], "patient_id": [12.0], "report_date": [date(2024, 1, 2)]}
    ).write_parquet(buffer)
    row = read_raw_content(buffer.getvalue(), "a.parquet").row(0, named=True)
    assert row["report_id"] == "731"
    assert row["patient_id"] == "12"
    assert row["report_date"] == "2024-01-02"


def test_long_json_number_is_not_rounded():
    rows = read_raw_content('{"report_id": 12345678901234567890, "text": "a"}', "a.jsonl")
    assert rows["report_id"][0] == "12345678901234567890"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (",a", "report_id is empty"),
        ("3,...", "text is empty"),
        ("4,a,b", "3 cells"),
        ("5", "1 cells"),
        ("1.23E+11,a", "rounded"),
        pytest.param(f"7,{'a' * 100_001}", "longer", id="oversized text"),
    ],
)
def test_invalid_row_has_its_row_number_and_problem(line, problem):
    rows = read_content(f'report_id,text\n1,"a\nb"\n{line}\n9,c\n', "a.csv")
    assert rows["row"].to_list() == [2, 3, 4]
    assert rows["problem"].is_null().to_list() == [True, False, True]
    assert problem in rows["problem"][1]


@pytest.mark.parametrize(
    ("content", "file_name", "message"),
    [
        ('report_id,text\n1,"open\n2,"next"\n', "a.csv", "quotation mark in row 2"),
        ("report_id,text,Text\n1,a,b\n", "a.csv", "Two columns"),
        ("Jane Doe,No effusion\n", "a.csv", "no column `report_id`, `text`"),
        ("", "a.csv", "no column"),
        ('{"id": 1, "text": "a"}', "a.jsonl", "no column `report_id`"),
        ("PAR1", "a.parquet", "truncated"),
        ("", "a.docx", "format is unknown"),
    ],
)
def test_invalid_file_raises_input_error_with_the_cause(content, file_name, message):
    with pytest.raises(InputError, match=message):
        read_raw_content(content, file_name)
