import base64
import re
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_tasks.ingestion.readers.attachments import (
    CORRUPT_ATTACHMENT_PROBLEM,
    MARKUP_PATTERN,
    add_attachment,
    convert_markup,
)
from protorad_tasks.ingestion.readers.limits import UnreadableContentError
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.readers.pdf import extract_pdf_text

from support.files import SCAN, build_pdf

TEXT = "Small left effusion."
MARKUP = {
    r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Caf\'e9\par Clear.}": "Café\nClear.",
    "<p>CT</p><p>Nodule <5 mm &amp; <a few cysts.</p>": "CT\n\nNodule <5 mm & <a few cysts.",
    "<b>FINDINGS:</b>\nEffusion: <none>": "FINDINGS:\nEffusion: <none>",
    "One.<BR/>Two.": "One.\nTwo.",
    "&lt;p&gt;Clear.&lt;/p&gt;": "Clear.",
    "Nodule &lt;5 mm.": "Nodule <5 mm.",
    "<p><del>No</del> effusion.</p>": "effusion.",
    "<html><style>p {}</style><body>Clear.</body></html>": "Clear.",
    "<table><tr><td>No<br>mass.</td><td>Large<br>cyst.</td></tr></table>": "No\nmass. Large\ncyst.",
}


def read_attachment(content, content_type="text/plain"):
    message = Message()
    add_attachment(message, content, content_type)
    return message


@pytest.mark.parametrize(("markup", "expected"), MARKUP.items())
def test_markup_is_converted_to_its_visible_text(markup, expected):
    assert convert_markup(markup).strip() == expected


def test_markup_pattern_matches_in_polars():
    assert pl.Series(list(MARKUP)).str.contains(MARKUP_PATTERN).all()


@pytest.mark.parametrize("text", ["Nodule <5 mm, cyst >2 cm.", "T&A; <p value>", "<NAME>\n  a  b"])
def test_plain_text_is_unchanged(text):
    assert convert_markup(text) == text


def test_truncated_rtf_is_rejected():
    with pytest.raises(UnreadableContentError, match="truncated"):
        convert_markup(r"{\rtf1\ansi There is no")


@given(
    st.lists(
        st.sampled_from(
            [r"{\rtf1 ", "}", "{", r"\u", r"\'", "<p>", "</b>", "<", "&#", "9", ";", "a"]
        )
    )
)
def test_arbitrary_markup_is_converted_or_rejected(parts):
    text = "".join(parts)
    try:
        is_changed = convert_markup(text) != text
    except UnreadableContentError:
        is_changed = True
    assert not is_changed or re.search(MARKUP_PATTERN, text)


@pytest.mark.parametrize("content_type", ["application/pdf", "application/octet-stream", ""])
def test_pdf_attachment_is_read(content_type):
    assert read_attachment(build_pdf("CHEST", TEXT), content_type).text == f"CHEST\n{TEXT}"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (build_pdf(TEXT, SCAN), "page 2 of the PDF is a scan"),
        (build_pdf(""), "no text layer"),
        (b"%PDF-1.4 truncated", "corrupt"),
    ],
    ids=["scanned page", "blank", "corrupt"],
)
def test_unreadable_pdf_yields_a_reason_and_no_text(content, reason):
    message = read_attachment(content, "application/pdf")
    assert message.text == ""
    assert reason in message.no_text_reason


def test_hyphen_at_the_end_of_a_pdf_line_is_kept():
    assert extract_pdf_text(build_pdf("A left-\nsided mass.")) == "A left-\nsided mass."


def test_pdfs_can_be_read_by_concurrent_threads():
    texts = [f"Report {index}." for index in range(40)]
    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(extract_pdf_text, map(build_pdf, texts))) == texts


@pytest.mark.parametrize("content", [TEXT.encode(), build_pdf(TEXT)], ids=["text", "pdf"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, base64.b16encode])
def test_twice_encoded_attachment_is_decoded(content, encode):
    assert read_attachment(encode(content)).text == TEXT


def test_long_word_is_not_decoded_as_base64():
    assert read_attachment(b"Pneumoperitoneum").text == "Pneumoperitoneum"


def test_binary_attachment_yields_no_text():
    message = read_attachment(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert message.text == ""
    assert "not text" in message.no_text_reason


def test_attachment_with_unknown_charset_is_rejected():
    assert read_attachment(b"Clear.", "text/plain; charset=x").problem == CORRUPT_ATTACHMENT_PROBLEM
