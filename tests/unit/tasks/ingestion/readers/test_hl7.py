import base64
import logging
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers.columns import EXAMPLE_COLUMNS, REPORT_COLUMNS

from support.messages import (
    build_hl7_segment,
    build_obx,
    build_oru,
    read_content,
    read_single_row,
    set_header_field,
)

FIRST_MESSAGE = build_oru(build_obx("Café one."), id_="A1")
SECOND_MESSAGE = build_oru(build_obx("Two."), id_="A2")
CDA = (
    '<ClinicalDocument xmlns="urn:hl7-org:v3"><name><given>Ivo</given><family>Pumphrey</family>'
    "</name><section><title>Findings</title><text><paragraph>No <content>mass</content> &amp; "
    "no cyst.</paragraph></text><entry>coded</entry></section></ClinicalDocument>"
)


def build_base64_obx(media_type, content):
    return build_obx(f"^{media_type}^Base64^{base64.b64encode(content.encode()).decode()}", "ED")


def test_message_fields_map_to_report_columns():
    body = map(build_obx, ("FINDINGS:", "", "Clear."))
    row = read_single_row(build_oru(*body), "a.hl7")
    assert row["text"] == "FINDINGS:\n\nClear."
    assert row["report_id"] == "ACC55018823"
    assert row["patient_id"] == "MRN77120945"
    assert row["report_date"] == "2024-06-17T10:15:00"
    assert row["report_status"] == "final"
    assert row["body_part"] == row["modality"] == "XR CHEST 2 VIEWS"


def test_names_and_ids_are_collected_for_deidentification():
    row = read_single_row(FIRST_MESSAGE, "a.hl7")
    assert row["other_names"].splitlines() == [
        "Quillfeather, Ysolde",
        "Marchbanks, Ysolde",
        "Thistlewood, Barnaby",
    ]
    assert {"QX90417", "PL8841207", "D4471"} <= set(row["other_ids"].splitlines())


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            [r"OBX|1|FT|RPT||Bulge at L3-L4 & L4-L5.\.br\Cyst 2 cm^3."],
            "Bulge at L3-L4 & L4-L5.\nCyst 2 cm^3.",
        ),
        ([build_obx(r"\H\a\N\ \F\ \S\ \T\ \R\ \E\ \XC3A9\ \XE9\\.sp2\b")], "a | ^ & ~ \\ é é\nb"),
        ([build_obx(r"a\P\ \Zbold\b \C2842\\XC3\\XA9\\.sk2\c")], "a# b é c"),
        ([build_obx(r"\.in+4\One.^\.sp\\.ti-4\Two.\x0d0a\Three.", "FT")], "One.\nTwo.\nThree."),
        ([build_obx(r"One.\E\.br\E\Two.")], "One.\nTwo."),
        ([build_obx(r"L4\L5 bulge, and no tear.")], r"L4\L5 bulge, and no tear."),
        ([build_obx("Left || right | both.")], "Left || right | both."),
        (["OBX|1|TX|RPT||Left | right."], "Left | right."),
        ([build_obx("Cyst of ~5 mm.~1. Stable. ~2. New.")], "Cyst of ~5 mm.\n1. Stable. \n2. New."),
        ([build_obx("One\n\nCT: two.")], "One\n\nCT: two."),
        (["OBX|1|TX|RPT||No effu", "ADD|sion.||||||F"], "No effusion."),
        ([build_obx("Kept."), build_obx("Wrong.", status="D"), "NTE|1||Noted."], "Kept.\nNoted."),
        (
            [build_obx("Effusion?", code="^History"), build_obx("Clear.")],
            "HISTORY:\nEffusion?\nREPORT:\nClear.",
        ),
        ([build_obx("Clear."), build_obx("Normal.", code="&IMP")], "Clear.\nIMPRESSION:\nNormal."),
        (
            [build_obx("Absent", "ST", "1^Effusion"), build_obx("2^Present", "CE", "3^Edema")],
            "Effusion: Absent.\nEdema: Present.",
        ),
        ([build_obx(r"{\E\rtf1 No mass.\E\par Clear.}", "FT")], "No mass.\nClear."),
        ([build_obx(f"^Text^text/xml^A^{CDA}", "ED")], "Findings\nNo mass & no cyst."),
        (
            [build_obx("No mass."), build_base64_obx("TEXT^HTML", "<p>No <b>mass</b>.</p>")],
            "No mass.",
        ),
        ([build_obx("No mass."), build_base64_obx("AP^PDF", "%PDF")], "No mass."),
    ],
)
def test_text_is_complete_and_never_logged(body, text, caplog):
    with caplog.at_level(logging.DEBUG, "hl7"):
        assert read_single_row(build_oru(*body), "a.hl7")["text"] == text
    assert not caplog.records


@pytest.mark.parametrize(
    ("content", "file_name"),
    [
        *(
            ((FIRST_MESSAGE + SECOND_MESSAGE).replace("\r", end), "a.hl7")
            for end in ("\r", "\n", "\r\n", "\r\r\n")
        ),
        *(
            ((FIRST_MESSAGE + SECOND_MESSAGE).encode(code), "a.txt")
            for code in ("utf-8-sig", "utf-16", "latin-1")
        ),
        (FIRST_MESSAGE.rstrip() + SECOND_MESSAGE, "no-suffix"),
        (f"FHS|^~\\&\rBHS|^~\\&\r{FIRST_MESSAGE}{SECOND_MESSAGE}BTS|2\rFTS|1\r", "a.dat"),
        (f"\x0b{FIRST_MESSAGE}\x1c\r\x0b{SECOND_MESSAGE.rstrip()}\x1c\r", "a.hl7"),
        (
            f"9:00|INFO\n<SB>\n{FIRST_MESSAGE}<EB>\n9:01 got {SECOND_MESSAGE}9:02 done".replace(
                "\r", "<R>\n"
            ),
            "a.log",
        ),
        (
            FIRST_MESSAGE
            + build_oru(message_type="ADT^A01")
            + SECOND_MESSAGE.translate(str.maketrans("|^", "!#")),
            "a.hl7",
        ),
        (FIRST_MESSAGE + SECOND_MESSAGE[SECOND_MESSAGE.index("OBR") :], "a.hl7"),
    ],
)
def test_messages_are_extracted_from_any_framing(content, file_name):
    rows = read_content(content, file_name)
    assert rows["row"].to_list() == [1, 2]
    assert rows["report_id"].to_list() == ["A1", "A2"]
    assert rows["text"].to_list() == ["Café one.", "Two."]


def test_each_order_uses_its_preceding_pid_segment():
    content = build_oru(
        build_obx("One."),
        "PID|2||M2||Pumphrey",
        build_hl7_segment("OBR", f3="A2"),
        build_obx("Two."),
    )
    assert read_content(content, "a.hl7")["patient_id"].to_list() == ["MRN77120945", "M2"]


@pytest.mark.parametrize(
    ("obr_status", "obx_status", "expected"),
    [
        ("P", "P", "preliminary"),
        ("", "Wet Read", "preliminary"),
        ("F", "C", "corrected"),
        ("F", "A", "corrected"),
        ("F", "B", "addendum"),
        ("A", "A", "addendum"),
        ("A", "F", "addendum"),
        ("A", "P", "preliminary"),
        ("F", "U", "addendum"),
        ("", "V", "final"),
        ("Q", "", "Q"),
        ("", "Held", "Held"),
        ("X", "F", "cancelled"),
        ("F", "W", "cancelled"),
        ("", "", None),
    ],
)
def test_status_combines_order_and_observation_statuses(obr_status, obx_status, expected):
    message = build_oru(build_obx("Clear.", status=obx_status), status=obr_status)
    row = read_single_row(message, "a.hl7")
    assert row["report_status"] == expected
    assert row["problem"] is None


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (build_oru(), "no text"),
        (build_oru(build_base64_obx("AP^PDF", "%PDF")), "PDF"),
        (build_oru(build_obx("http://localhost/1", "RP")), "reference pointer"),
        (build_oru(build_obx("^Text^xml^A^<ClinicalDocument><a>", "ED")), "corrupt"),
        (build_oru(build_obx("Clear."), message_type="ORM^O01"), "MSH-9"),
        (build_oru(build_obx(r"{\E\rtf1 No", "FT")), "truncated"),
        (FIRST_MESSAGE.replace("OBR", "ZZZ"), "no OBR"),
    ],
)
def test_invalid_message_has_a_problem(content, problem):
    assert problem in read_single_row(content, "a.hl7")["problem"]


@pytest.mark.parametrize(
    "content",
    [
        build_oru(status="", message_type="ADT^A01"),
        build_oru(build_obx("Pregnant: no"), status="", message_type="ORM^O01"),
        "FHS|^~\\&\rBHS|^~\\&\rBTS|0\rFTS|1\r",
    ],
)
def test_file_without_results_has_no_rows(content):
    assert read_content(content, "a.hl7").is_empty()


@pytest.mark.parametrize("processing_id", ["T", "D", "N", "V", "T^A"])
@pytest.mark.parametrize("status", ["F", "X"])
def test_non_production_message_is_quarantined(processing_id, status):
    content = set_header_field(build_oru(build_obx("Clear."), status=status), 11, processing_id)
    assert "MSH-11" in read_single_row(content, "a.hl7")["problem"]


def test_every_patient_identifier_is_kept_with_its_authority():
    content = FIRST_MESSAGE.replace("^^^S|", "^^^&1.2.3&ISO|ALT55")
    identifiers = read_single_row(content, "a.hl7")["patient_identifiers"]
    assert identifiers.splitlines() == ["MRN77120945^N", "QX90417^1.2.3", "ALT55^"]


def test_equal_order_numbers_of_two_fillers_are_two_reports():
    order = build_hl7_segment("OBR", f3="A1^^1.2.3^ISO")
    rows = read_content(build_oru(build_obx("One."), order, build_obx("Two."), id_="A1"), "a.hl7")
    assert rows.select("report_id", "report_namespace", "text").rows() == [
        ("A1", "RIS", "One."),
        ("A1", "1.2.3", "Two."),
    ]


def test_equal_order_numbers_of_two_patients_are_not_merged():
    order = build_hl7_segment("OBR", f3="A1^RIS")
    content = build_oru(build_obx("One."), "PID|2||M2", order, build_obx("Two."), id_="A1")
    assert read_content(content, "a.hl7")["text"].to_list() == ["One.", "Two."]


@pytest.mark.parametrize("comments", [[], ["NTE|1||Signed by the attending."]])
def test_unchanged_observation_finalizes_without_text(comments):
    row = read_single_row(build_oru(build_obx("", status="U"), *comments), "a.hl7")
    assert row["report_status"] == "finalized without text"
    assert not row["text"]


def test_report_resent_as_unchanged_is_final():
    content = build_oru(build_obx("FINDINGS: Clear.", status="U"), status="")
    assert read_single_row(content, "a.hl7")["report_status"] == "final"


def test_partial_resend_is_an_addendum():
    content = build_oru(build_obx("", status="U"), build_obx("IMPRESSION: Mass.", status="C"))
    assert read_single_row(content, "a.hl7")["report_status"] == "addendum"


def test_complete_report_with_order_status_a_is_a_correction():
    content = build_oru(build_obx("FINDINGS: Clear.", status="A"), status="A")
    assert read_single_row(content, "a.hl7")["report_status"] == "corrected"


@pytest.mark.parametrize("other_segments", [[], ["NTE|1||Removed."], [build_obx("", status="U")]])
def test_deletion_of_an_observation_does_not_cancel_the_report(other_segments):
    content = build_oru(build_obx("Wrong.", status="D"), *other_segments, status="C")
    row = read_single_row(content, "a.hl7")
    assert row["report_status"] != "cancelled"
    assert "deletes an observation" in row["problem"]


@pytest.mark.parametrize(
    "body",
    [
        ["NTE|1||Called to the ward."],
        [build_obx(""), "NTE|1||Called to the ward."],
        [build_obx("Short of breath", status="O")],
    ],
)
def test_comments_alone_are_quarantined(body):
    assert "only comments" in read_single_row(build_oru(*body), "a.hl7")["problem"]


def test_report_in_comment_segments_is_read():
    content = build_oru("NTE|1||FINDINGS:", "NTE|2||Clear.")
    assert read_single_row(content, "a.hl7")["text"] == "FINDINGS:\nClear."


@pytest.mark.parametrize(
    ("character_set", "encoding", "name"),
    [
        ("8859/2", "iso8859-2", "Wałęsa"),
        ("Windows-1250", "cp1250", "Śliwa"),
        ("8859/15", "iso8859-15", "Šimek"),
        ("8859/1", "utf-8", "Peña"),
        ("UNICODE UTF-8", "utf-8", "Åsà"),
        ("BIG-5", "big5", "會功"),  # the second bytes are | and \
        ("~ISO IR87", "iso2022_jp", "山田"),
    ],
)
def test_each_message_is_decoded_with_its_character_set(character_set, encoding, name):
    message = set_header_field(build_oru(build_obx(f"Seen by {name}.")), 18, character_set)
    rows = read_content(message.encode(encoding) + FIRST_MESSAGE.encode(), "a.hl7")
    assert rows["text"].to_list() == [f"Seen by {name}.", "Café one."]


@pytest.mark.parametrize(
    ("character_set", "value", "text"),
    [
        ("8859/2", r"Wa\XB3EA\sa", "Wałęsa"),
        ("8859/2", "^TEXT^^Base64^V2Gz6nNh", "Wałęsa"),
        ("", "\\C2D42\\Wa\xb3\xeasa\\C2842\\", "Wałęsa"),
        ("", r"\M2442\;3ED\C2842\ seen", "山田 seen"),
    ],
)
def test_escaped_bytes_are_decoded_with_the_character_set(character_set, value, text):
    obx = build_obx(value, "ED" if "Base64" in value else "TX")
    message = set_header_field(build_oru(obx), 18, character_set)
    assert read_single_row(message.encode("latin-1"), "a.hl7")["text"] == text


def test_encoding_setting_outranks_the_declared_character_set():
    message = set_header_field(build_oru(build_obx("Śliwa")), 18, "8859/2").encode("cp1250")
    rows = read_content(message, "a.hl7", replace(REPORT_COLUMNS, encoding="cp1250"))
    assert rows["text"].to_list() == ["Śliwa"]


def test_file_without_messages_is_rejected():
    with pytest.raises(InputError, match="no HL7 v2 message"):
        read_content("started\n", "a.log")


def test_messages_are_rejected_as_examples():
    with pytest.raises(InputError, match="have no labels"):
        read_content(FIRST_MESSAGE, "a.hl7", EXAMPLE_COLUMNS)


def test_missing_parser_error_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "protorad_tasks.ingestion.readers.hl7.reader", raising=False)
    monkeypatch.setitem(sys.modules, "hl7", None)
    with pytest.raises(InputError, match=r"pip install '\.\[hl7\]'"):
        read_content(FIRST_MESSAGE, "a.hl7")


@given(st.text("aé F.|^&~\\\n", max_size=30))
def test_escaped_text_round_trips(middle):
    codes = {"|": "F", "^": "S", "&": "T", "~": "R", "\\": "E", "\n": ".br"}
    escaped = "".join(f"\\{codes[c]}\\" if c in codes else c for c in middle)
    assert (
        read_single_row(build_oru(build_obx(f"a{escaped}z", "FT")), "a.hl7")["text"]
        == f"a{middle}z"
    )


@given(
    st.integers(0, len(FIRST_MESSAGE)),
    st.integers(0, 9),
    st.text("|^~\\&\r\x0bXED81 é", max_size=6),
)
def test_corrupt_message_does_not_affect_the_next_message(offset, deleted_length, noise):
    corrupt_message = FIRST_MESSAGE[:offset] + noise + FIRST_MESSAGE[offset + deleted_length :]
    rows = read_content(corrupt_message + SECOND_MESSAGE, "a.hl7")
    assert rows.filter(report_id="A2").select("text", "problem").rows() == [("Two.", None)]
