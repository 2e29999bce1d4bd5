import base64
from itertools import batched

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.files import build_pdf
from support.messages import build_obx, build_oru, read_single_row

TEXT = "No pleural effusion. Small apical pneumothorax."


def encode_base64(content):
    return base64.b64encode(bytes(content)).decode()


def split_data(data, length):
    return [data[start : start + length] for start in range(0, len(data), length)]


def read_values(values, *other_segments):
    body = (build_obx(value, "ED") for value in values)
    return read_single_row(build_oru(*body, *other_segments), "a.hl7")


@settings(max_examples=30)
@given(st.integers(1, 70), st.sampled_from(["^TEXT^PLAIN^Base64^", "^^^^", ""]))
def test_base64_split_at_any_length_is_restored(length, later_prefix):
    first, *others = split_data(encode_base64(TEXT.encode()), length)
    values = [f"^TEXT^PLAIN^Base64^{first}", *(later_prefix + data for data in others)]
    assert read_values(values)["text"] == TEXT


@settings(max_examples=30)
@given(st.integers(1, 50))
def test_separately_encoded_chunks_are_restored(length):
    chunks = batched(TEXT.encode(), length, strict=False)
    assert read_values(f"^TEXT^^Base64^{encode_base64(c)}" for c in chunks)["text"] == TEXT


def test_hexadecimal_data_split_inside_a_byte_is_restored():
    assert (
        read_values(f"^TEXT^^Hex^{c}" for c in split_data(TEXT.encode().hex(), 7))["text"] == TEXT
    )


def test_chunks_may_be_repetitions_of_one_field():
    chunks = split_data(encode_base64(TEXT.encode()), 10)
    assert read_values(["~".join(f"^TEXT^^Base64^{c}" for c in chunks)])["text"] == TEXT


@pytest.mark.parametrize(
    "values",
    [
        ["^TEXT^^A^No effusion", "^TEXT^^A^Mass"],
        [f"^TEXT^^Base64^{encode_base64(line)}" for line in (b"No effusion", b"Mass")],
    ],
)
def test_segment_per_line_keeps_its_line_breaks(values):
    assert read_values(values)["text"] == "No effusion\nMass"


def test_truncated_base64_is_quarantined():
    row = read_values([f"^TEXT^^Base64^{encode_base64(TEXT.encode())[:30]}"])
    assert "corrupt" in row["problem"]


def test_comment_does_not_stand_in_for_an_unreadable_attachment():
    row = read_values([f"^AP^PDF^Base64^{encode_base64(b'%PDF')}"], "NTE|1||Sent by fax.")
    assert "PDF" in row["problem"]


def test_pdf_split_over_segments_is_read():
    chunks = split_data(encode_base64(build_pdf(TEXT)), 75)
    body = (
        build_obx(f"^AP^PDF^Base64^{chunk}", "ED", f"PDF{index}")
        for index, chunk in enumerate(chunks)
    )
    assert read_single_row(build_oru(*body), "a.hl7")["text"] == TEXT


def test_consecutive_pdfs_are_both_read():
    values = [f"^AP^PDF^Base64^{encode_base64(build_pdf(text))}" for text in (TEXT, "No mass.")]
    assert read_values(values)["text"] == f"{TEXT}\n\nNo mass."
