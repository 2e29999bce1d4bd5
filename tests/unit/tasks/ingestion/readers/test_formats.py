import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.columns import EXAMPLE_COLUMNS, REPORT_COLUMNS
from protorad_tasks.ingestion.readers.encoding import decode_bytes
from protorad_tasks.ingestion.readers.limits import check_file_size

from support.files import build_html_tables, build_xls, build_xlsx, build_xml_spreadsheet, build_zip
from support.messages import read_content, read_single_row

TABLE = pl.DataFrame(
    {"Accession #": ["007", "7"], "Report Text": ["Café.\r\nClear.", "=A1"], "Label": ["a", "b"]}
)


def build_parquet(frame, **options):
    buffer = io.BytesIO()
    frame.write_parquet(buffer, **options)
    return buffer.getvalue()


FILES = {
    "a.csv": TABLE.write_csv().encode(),
    "a.TXT": ("Export\n" + TABLE.write_csv(separator="\t")).encode("utf-16"),
    "a.xlsx": build_xlsx([], [["Export"], [], TABLE.columns, *TABLE.rows()]),
    "a.jsonl": TABLE.write_ndjson().encode(),
    "a.json": json.dumps(TABLE.to_dicts(), indent=1).encode(),
    "a.parquet": build_parquet(TABLE),
    "a.xls": build_xls([TABLE.columns, *map(list, TABLE.rows())]),
    "html.xls": build_html_tables([TABLE.columns, *TABLE.rows()]),
    "xml.xls": build_xml_spreadsheet([TABLE.columns, *TABLE.rows()]),
    "text.xls": TABLE.write_csv(separator="\t").encode("utf-16"),
    "a.html": build_html_tables([TABLE.columns, *TABLE.rows()]),
    "json.txt": TABLE.write_ndjson().encode(),
    "a.zip": build_zip({"a.csv": TABLE.write_csv()}),
}
FILES |= {f"{name}.gz": gzip.compress(content, mtime=0) for name, content in FILES.items()}
OVERSIZED_CSV = b"report_id,text\n1," + b"a" * (3 << 20)


@pytest.fixture
def one_mib_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "MAX_RECORD_LENGTH", 1 << 20)


@pytest.mark.parametrize("columns", [REPORT_COLUMNS, EXAMPLE_COLUMNS], ids=["reports", "examples"])
@pytest.mark.parametrize("file_name", FILES)
def test_all_table_formats_yield_the_same_rows(file_name, columns):
    rows = read_content(FILES[file_name], file_name, columns)
    assert rows["report_id"].to_list() == ["007", "7"]
    assert rows["text"].to_list() == ["Café.\nClear.", "=A1"]


@pytest.mark.parametrize(
    "text",
    [
        "FINDINGS: Clear, no text.",
        "Accession\t123\nText follows.",
        "Name:\tX\nExam:\tCT",
        "\ta\n\tb",
    ],
)
def test_plain_text_file_is_one_report_identified_by_its_stem(text):
    row = read_single_row(text, "000731.v2.txt")
    assert row["report_id"] == "000731.v2"
    assert row["text"] == text


def test_txt_table_with_unknown_headers_is_rejected():
    with pytest.raises(InputError, match="no column"):
        read_content('Nr\tNarrative\n1\t"Clear.\nNormal."\n2\tClear.\n', "a.txt")


def test_encoding_is_detected_beyond_the_first_megabyte():
    content = "report_id,text\n" + f"1,{'a ' * 5000}\n" * 120 + "2,Café\n"
    assert read_content(content.encode("cp1252"), "a.csv")["text"][-1] == "Café"


@given(st.text("aé µ±÷’–°×\n"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_unicode_encodings_round_trip(text, encoding):
    assert decode_bytes(f"a{text}".encode(encoding)) == f"a{text}"


def test_file_above_its_format_limit_is_rejected():
    with pytest.raises(InputError, match="larger than 256 MiB"):
        check_file_size("a.json", 257 << 20)


def test_gzip_file_above_the_decompressed_limit_is_rejected(one_mib_limits):
    with pytest.raises(InputError, match="decompresses to more than 1 MiB"):
        read_content(gzip.compress(OVERSIZED_CSV), "a.csv.gz")


def test_workbook_above_the_decompressed_limit_is_rejected(one_mib_limits):
    sheet = [["report_id", "text"], *([index, f"{index}{'a' * 30_000}"] for index in range(400))]
    with pytest.raises(InputError, match="decompresses to more than"):
        read_content(build_xlsx(sheet), "a.xlsx")


def test_line_above_the_record_limit_is_rejected(one_mib_limits):
    with pytest.raises(InputError, match="Line 2 is longer than 1 MiB"):
        read_content(OVERSIZED_CSV, "a.csv")


def test_oversized_text_report_is_an_invalid_row():
    assert "longer than 100,000" in read_single_row("a b\n" * 100_000, "a.txt")["problem"]


@given(st.sampled_from(sorted(FILES)), st.floats(0, 1), st.binary(max_size=3))
def test_corrupt_file_yields_rows_or_raises_input_error(file_name, fraction, noise):
    """Empty `noise` truncates the file; any other value overwrites bytes."""
    content = FILES[file_name]
    offset = int(fraction * len(content))
    content = content[:offset] + (noise and noise + content[offset + len(noise) :])
    try:
        read_content(content, file_name)
    except InputError as error:
        assert str(error).endswith(".")


def test_parquet_with_invalid_utf8_is_rejected():
    content = build_parquet(TABLE, compression="uncompressed")
    with pytest.raises(InputError, match="corrupt"):
        read_content(content.replace(b"Clear", b"Cl\xffar"), "a.parquet")
