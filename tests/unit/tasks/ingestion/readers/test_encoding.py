from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.readers.encoding import decode_bytes, decode_markup, is_garbled

from support.messages import read_raw_content

WORDS = st.sampled_from(["José", "Peña", "Müller’s", "5 µm", "±3°", "cm³", "“x”", "É", "2×3"])


def read_names(*encoded_names, encoding=None):
    lines = (b"A%d,%s,Clear.\n" % item for item in enumerate(encoded_names))
    content = b"report_id,patient_name,text\n" + b"".join(lines)
    return read_raw_content(content, "a.csv", replace(REPORT_COLUMNS, encoding=encoding))


@given(st.lists(st.tuples(WORDS, st.sampled_from(["utf-8", "cp1252"])), min_size=1))
def test_any_mix_of_utf8_and_windows_1252_is_decoded(words):
    text = decode_bytes(b" ".join(word.encode(encoding) for word, encoding in words))
    assert text == " ".join(word for word, _ in words)
    assert not is_garbled(text)


def test_stray_byte_affects_only_its_row():
    rows = read_names("José Peña".encode(), b"Ren\x81 Roy")
    assert rows.select("patient_name", "problem").row(0) == ("José Peña", None)
    assert "`encoding`" in rows["problem"][1]


OTHER_ENCODINGS = [
    ("Lech Wałęsa", "cp1250"),
    ("Иванов", "cp1251"),
    ("José Roy", "mac_roman"),
    ("Ana Peña", "cp850"),
]


@pytest.mark.parametrize(("name", "encoding"), OTHER_ENCODINGS)
def test_name_in_another_encoding_is_quarantined(name, encoding):
    assert "`encoding`" in read_names(name.encode(encoding))["problem"][0]


@pytest.mark.parametrize(("name", "encoding"), OTHER_ENCODINGS)
def test_encoding_setting_decodes_the_file(name, encoding):
    rows = read_names(name.encode(encoding), encoding=encoding)
    assert rows.select("patient_name", "problem").row(0) == (name, None)


def test_byte_that_the_configured_encoding_rejects_is_quarantined():
    assert "`encoding`" in read_names(b"Ren\xe9 Roy", encoding="utf-8")["problem"][0]


def test_byte_order_mark_outranks_the_setting():
    assert decode_bytes("Peña".encode("utf-8-sig"), "cp1251") == "Peña"


def test_mojibake_is_repaired():
    assert read_names("JosÃ© PeÃ±a".encode())["patient_name"][0] == "José Peña"


@pytest.mark.parametrize(
    ("text", "expected"), [("Pe\ufffda", True), ("patient\ufffds 5\ufffd", False)]
)
def test_replacement_character_is_garbled_only_in_a_possible_name(text, expected):
    assert is_garbled(text) == expected


def test_declared_charset_decodes_html():
    content = '<meta charset="windows-1250"><p>Wałęsa'
    assert decode_markup(content.encode("cp1250")) == content
