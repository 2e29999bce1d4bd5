from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits

from support.messages import build_obx, build_oru, read_content, read_single_row, set_header_field

TEXT = "No pleural effusion. Small apical pneumothorax."
HEAD = build_oru(build_obx("No effusion."), "DSC|P1|F", id_="A1")
OTHER_MESSAGE = build_oru(build_obx("Clear."), id_="A2")


def build_fragment(pointer, *segments):
    header = set_header_field(HEAD.partition("\r")[0], 14, pointer)
    return "".join(f"{segment}\r" for segment in (header, *segments))


TAIL = build_fragment("P1", build_obx("Pneumothorax."))


@pytest.mark.parametrize(
    "tail", [TAIL, set_header_field(build_oru(build_obx("Pneumothorax."), id_="A1"), 14, "P1")]
)
def test_fragments_form_one_report(tail):
    assert read_single_row(HEAD + tail, "a.hl7")["text"] == "No effusion.\nPneumothorax."


def test_fragments_may_share_one_pointer():
    middle = build_fragment("P1", build_obx("No mass."), "DSC|P1")
    text = read_single_row(HEAD + middle + TAIL, "a.hl7")["text"]
    assert text == "No effusion.\nNo mass.\nPneumothorax."


def test_joining_fragments_does_not_renumber_later_reports():
    assert read_content(HEAD + TAIL + OTHER_MESSAGE, "a.hl7")["row"].to_list() == [2, 3]


@pytest.mark.parametrize("fragment", [HEAD, TAIL])
def test_incomplete_message_is_quarantined(fragment):
    complete, incomplete = read_content(fragment + OTHER_MESSAGE, "a.hl7")["problem"]
    assert complete is None
    assert "lacks a fragment" in incomplete


def test_fragments_of_two_senders_are_not_joined():
    rows = read_content(HEAD + set_header_field(TAIL, 4, "SOUTH"), "a.hl7")
    assert rows["problem"].str.contains("lacks a fragment").to_list() == [True, True]


@pytest.mark.parametrize("value", ["AL", "2.5.1"])
def test_value_shifted_into_msh_14_is_not_a_pointer(value):
    assert read_single_row(set_header_field(OTHER_MESSAGE, 14, value), "a.hl7")["problem"] is None


def test_length_limit_applies_to_the_joined_message(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_LENGTH", len(HEAD))
    with pytest.raises(InputError, match="continued message is longer"):
        read_content(HEAD + TAIL, "a.hl7")


@settings(max_examples=30)
@given(st.sets(st.integers(len("OBX|"), 60), min_size=1, max_size=4), st.randoms())
def test_segment_split_at_any_offsets_and_sent_in_any_order_is_restored(offsets, random):
    obx = build_obx(TEXT)
    first, *others = (obx[start:end] for start, end in pairwise([0, *sorted(offsets), len(obx)]))
    messages = [OTHER_MESSAGE, build_oru(first, "ADD", "DSC|P1", id_="A1")]
    for number, part in enumerate(others, start=1):
        trailer = ["ADD", f"DSC|P{number + 1}"] if number < len(others) else []
        messages.append(build_fragment(f"P{number}", f"ADD|{part}", *trailer))
    random.shuffle(messages)
    rows = read_content("".join(messages), "a.hl7").sort("report_id")
    assert rows.select("text", "problem").rows() == [(TEXT, None), ("Clear.", None)]
