import pytest

from support.messages import build_mdm, read_content, read_single_row, set_header_field

ADDENDUM = build_mdm("T06", "Small effusion.", id_="DOC1002", parent="DOC1001")


def read_versions(*messages):
    rows = read_content("".join(messages), "a.hl7")
    return (
        rows.filter(rows["problem"].is_null()).select("report_id", "report_status", "text").rows()
    )


def test_document_fields_map_to_report_columns():
    content = build_mdm(
        "T02",
        "Clear.",
        id_="DOC1001^RIS",
        f4="20240101090000",
        f7="20240102090000",
        f9="D4471^Thistlewood^Barnaby",
        f15="ACC55018823",
        f25="XR CHEST",
    )
    row = read_single_row(content, "a.hl7")
    assert (row["report_id"], row["report_namespace"]) == ("DOC1001", "RIS")
    assert (row["text"], row["report_status"]) == ("Clear.", "final")
    assert row["report_date"] == "2024-01-02T09:00:00"
    assert row["patient_id"] == "MRN77120945"
    assert row["body_part"] == "XR CHEST"
    assert "Thistlewood, Barnaby" in row["other_names"].splitlines()
    assert "ACC55018823" in row["other_ids"].splitlines()


@pytest.mark.parametrize("fields", [{"id_": "^^77001"}, {"id_": "", "f15": "77001"}])
def test_document_number_has_fallbacks(fields):
    assert read_single_row(build_mdm("T02", "Clear.", **fields), "a.hl7")["report_id"] == "77001"


@pytest.mark.parametrize(
    ("code", "status"),
    [*((code, "preliminary") for code in ("DI", "DO", "IP", "IN", "PA")), ("LA", "final")],
)
def test_completion_status_maps_to_report_status(code, status):
    assert read_versions(build_mdm("T02", "Clear.", f17=code)) == [("DOC1001", status, "Clear.")]


def test_edit_is_dated_by_its_event():
    content = build_mdm("T08", "Mass.", f4="20240101090000", date="20240305100000")
    assert read_single_row(content, "a.hl7")["report_date"] == "2024-03-05T10:00:00"


def test_authentication_finalizes_without_text():
    row = read_single_row(build_mdm("T03"), "a.hl7")
    assert row["report_status"] == "finalized without text"


@pytest.mark.parametrize("event", ["T01", "T05", "T07", "T09"])
def test_notification_without_content_is_only_quarantined(event):
    row = read_single_row(build_mdm(event, id_="DOC1002", parent="DOC1001"), "a.hl7")
    assert "without content" in row["problem"]


@pytest.mark.parametrize(
    "content", [build_mdm("T11"), build_mdm("T03", f19="CA"), build_mdm("T04", "Clear.", f19="OB")]
)
def test_withdrawn_document_is_cancelled(content):
    assert read_versions(content) == [("DOC1001", "cancelled", "")]


def test_addendum_takes_the_id_of_its_parent():
    assert read_versions(ADDENDUM) == [("DOC1001", "addendum", "Small effusion.")]


@pytest.mark.parametrize(
    "message",
    [
        build_mdm("T06", "Stable.", id_="DOC1003", parent="DOC1002"),
        build_mdm("T10", "Stable.", id_="DOC1003", parent="DOC1002"),
        build_mdm("T08", "Stable.", id_="DOC1002"),
    ],
)
def test_message_about_an_addendum_is_an_addendum_to_its_report(message):
    assert read_versions(ADDENDUM, message)[1:] == [("DOC1001", "addendum", "Stable.")]


def test_addendum_is_recognized_by_its_heading():
    content = build_mdm("T04", "ADDENDUM: Stable.", id_="DOC1002", parent="DOC1001")
    assert read_versions(content) == [("DOC1001", "addendum", "ADDENDUM: Stable.")]


def test_cancellation_of_an_addendum_does_not_cancel_its_report():
    rows = read_content(ADDENDUM + build_mdm("T11", id_="DOC1002", parent="DOC1001"), "a.hl7")
    assert "cancels an addendum" in rows["problem"][1]


def test_replacement_cancels_its_parent():
    assert read_versions(build_mdm("T10", "Mass.", id_="DOC1002", parent="DOC1001")) == [
        ("DOC1002", "final", "Mass."),
        ("DOC1001", "cancelled", ""),
    ]


def test_replacement_with_the_same_number_is_a_version():
    content = build_mdm("T10", "Mass.", parent="DOC1001")
    assert read_versions(content) == [("DOC1001", "final", "Mass.")]


def test_parent_is_cancelled_when_the_content_of_its_replacement_arrives():
    notification = build_mdm("T09", id_="DOC1002", parent="DOC1001")
    content = build_mdm("T04", "Mass.", id_="DOC1002")
    assert read_versions(notification, content)[1:] == [("DOC1001", "cancelled", "")]


def test_training_replacement_cancels_nothing():
    content = build_mdm("T10", "Mass.", id_="DOC1002", parent="DOC1001")
    assert read_versions(set_header_field(content, 11, "T")) == []


def test_replacement_does_not_renumber_later_messages():
    replacement = build_mdm("T10", "Mass.", id_="DOC1002", parent="DOC1001")
    rows = read_content(replacement + build_mdm("T02", "Clear.", id_="DOC1003"), "a.hl7")
    assert rows.filter(report_id="DOC1003")["row"].item() == 2
