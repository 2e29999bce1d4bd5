import gzip
import zipfile

import pytest

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.formats import format_row_number

from support.files import build_pdf, build_xlsx, build_zip
from support.messages import read_content

CSV = b"report_id,text\nA1,Clear.\n"


def test_zip_members_of_every_kind_are_read_in_stored_order():
    members = {
        "z.csv.gz": gzip.compress(CSV),
        "b.xlsx": build_xlsx([["report_id", "text"], ["A2", "Clear."]]),
        "june/": b"",
        "june/A3.pdf": build_pdf("Clear."),
        "inner.zip": build_zip({"A4.txt": "Clear."}),
        "__MACOSX/._z.csv": b"\0",
    }
    rows = read_content(build_zip(members), "day1.ZIP")
    assert rows["report_id"].to_list() == ["A1", "A2", "day1/june/A3", "day1/inner/A4"]
    assert rows["row"].is_sorted()
    assert rows["problem"].is_null().all()


def test_long_member_is_read_completely():
    content = "report_id,text\n" + "".join(f"A{index},Clear.\n" for index in range(250))
    assert read_content(build_zip({"a.csv": content}), "a.zip")["report_id"].n_unique() == 250


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.docx", b"PK", "format is unknown"),
        ("a.csv", b"x,y\n1,2\n", "no column"),
        ("a.json", b'[{"report_id": "A2", "text": "Clear."}, {', "JSON"),
        ("a.zip", b"PK", "truncated"),
        ("a.csv.gz.gz.gz", gzip.compress(gzip.compress(gzip.compress(CSV))), "nested"),
    ],
    ids=["unknown", "headers", "truncated", "inner zip", "nested"],
)
def test_unreadable_member_is_one_invalid_row(name, content, reason):
    rows = read_content(build_zip({name: content, "b.csv": CSV}), "a.zip")
    assert list(map(format_row_number, rows["row"])) == ["member 1: all", "member 2: 2"]
    assert reason in rows["problem"][0]
    assert rows.select("report_id", "problem").row(1) == ("A1", None)


def test_member_with_a_wrong_checksum_is_an_invalid_row():
    content = build_zip({"a.csv": CSV}, zipfile.ZIP_STORED).replace(b"Clear", b"Cleer")
    assert "truncated" in read_content(content, "a.zip")["problem"].item()


def test_truncated_zip_is_rejected():
    with pytest.raises(InputError, match="truncated"):
        read_content(build_zip({"a.csv": CSV})[:-30], "a.zip")


def test_nested_members_share_one_decompressed_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1 << 20)
    inner = build_zip({"a.bin": bytes(600_000)})
    with pytest.raises(InputError, match="decompresses to more than 1 MiB"):
        read_content(build_zip({"a.zip": inner, "b.zip": inner}), "a.zip")
