import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.files import build_pdf
from support.messages import (
    build_attachment,
    build_diagnostic_report,
    read_content,
    read_single_row,
)

PATIENT = {
    "resourceType": "Patient",
    "id": "p1",
    "identifier": [{"value": "MRN77120945"}],
    "name": [{"family": "Quillfeather", "given": ["Ysolde"]}, {"text": "Izzy Marchbanks"}],
}


def build_report_for_subject(reference):
    staff = [
        {"display": "Dr Thistlewood"},
        {"reference": "Organization/1", "display": "Chest Unit"},
    ]
    return build_diagnostic_report(
        conclusion="Clear.", subject={"reference": reference}, performer=staff
    )


def build_bundle(*resources):
    entries = [{"fullUrl": f"urn:uuid:{r['id']}", "resource": r} for r in resources]
    return {"resourceType": "Bundle", "entry": entries}


@pytest.mark.parametrize(
    ("records", "file_name"),
    [
        ([build_report_for_subject("#p1") | {"contained": [PATIENT]}], "a.json"),
        ([build_bundle(build_report_for_subject("urn:uuid:p1"), PATIENT)], "a.json"),
        (
            [
                build_bundle(
                    PATIENT,
                    build_report_for_subject("https://localhost/fhir/Patient/p1/_history/2"),
                )
            ],
            "a.ndjson",
        ),
        ([build_report_for_subject("Patient/p1"), PATIENT], "a.ndjson"),
        ([[PATIENT, build_report_for_subject("Patient/p1")]], "a.json"),
    ],
)
def test_patient_reference_is_resolved(records, file_name):
    row = read_single_row("\n".join(map(json.dumps, records)), file_name)
    assert row["report_id"] == "r1"
    assert row["text"] == "Clear."
    assert row["modality"] == "CT chest"
    assert row["patient_name"] == "Quillfeather, Ysolde"
    assert row["other_ids"] == "MRN77120945"
    assert row["other_names"] == "Quillfeather, Ysolde\nIzzy Marchbanks\nDr Thistlewood"


@pytest.mark.parametrize(
    ("forms", "conclusion", "expected"),
    [
        ([build_attachment("Café.")], "Normal.", "Café.\n\nCONCLUSION: Normal."),
        (
            [build_attachment("A b.\nNormal."), build_attachment("<p>A b. Normal", "text/html")],
            "normal",
            "A b.\nNormal.",
        ),
        (
            [build_attachment("Café.".encode("latin-1"), "text/plain; charset=ISO-8859-1")],
            "",
            "Café.",
        ),
        ([build_attachment("<pre>a\nb</pre><script>x</script>", "text/html")], None, "a\nb"),
        ([build_attachment(r"{\rtf1 a\par b}", "application/rtf")], None, "a\nb"),
        ([build_attachment("%PDF", "application/pdf")], "Normal.", "Normal."),
        ([{"url": "#b"}], None, "Contained."),
    ],
)
def test_text_combines_presented_form_and_conclusion(forms, conclusion, expected):
    binary = {"resourceType": "Binary", "id": "b", **build_attachment("Contained.")}
    report = build_diagnostic_report(presentedForm=forms, conclusion=conclusion, contained=[binary])
    assert read_single_row(json.dumps(report), "a.json")["text"] == expected


def test_results_are_read_if_presented_form_is_absent():
    result = {"resourceType": "Observation", "id": "o", "valueString": "No effusion."}
    report = build_diagnostic_report(result=[{"reference": "Observation/o", "display": "Findings"}])
    assert (
        read_single_row(json.dumps(build_bundle(report, result)), "a.json")["text"]
        == "Findings: No effusion."
    )


@pytest.mark.parametrize(
    ("elements", "problem"),
    [
        ({}, "neither"),
        ({"presentedForm": [{"url": "http://localhost/Quillfeather"}]}, "never fetched"),
        ({"presentedForm": [build_attachment("%PDF", "application/pdf")]}, "PDF"),
        ({"presentedForm": [build_attachment(b"\xff", "image/png")]}, "not text"),
        ({"subject": {"Quillfeather": 1}}, "`subject` of"),
        ({"code": {"resourceType": "\ud800"}}, "not valid FHIR"),
    ],
)
def test_invalid_report_has_a_problem_without_identifiers(elements, problem):
    actual_problem = read_single_row(json.dumps(build_diagnostic_report(**elements)), "a.json")[
        "problem"
    ]
    assert problem in actual_problem
    assert "Quillfeather" not in actual_problem


def test_entered_in_error_status_is_a_cancellation():
    row = read_single_row(json.dumps(build_diagnostic_report(status="entered-in-error")), "a.json")
    assert row["report_status"] == "cancelled"
    assert row["problem"] is None


def read_report(**elements):
    return read_single_row(json.dumps(build_diagnostic_report(**elements)), "a.json")


def read_entries(bundle_type, *entries):
    bundle = {"resourceType": "Bundle", "type": bundle_type, "entry": entries}
    return read_content(json.dumps(bundle), "a.json")


def build_version(conclusion, report_id="r1", **meta):
    return {"resource": build_diagnostic_report(id=report_id, conclusion=conclusion, meta=meta)}


def build_observation(title, **elements):
    return {"resourceType": "Observation", "id": "o", "code": {"text": title}, **elements}


@pytest.mark.parametrize(
    "form",
    [
        "INDICATION: Evaluate for pneumothorax.",
        "INDICATION: Pneumothorax.\nFINDINGS: A pleural line at the apex.",
        "FINDINGS: Previously no pneumothorax.",
    ],
)
def test_conclusion_is_kept_if_its_words_occur_earlier(form):
    row = read_report(presentedForm=[build_attachment(form)], conclusion="Pneumothorax.")
    assert row["text"] == f"{form}\n\nCONCLUSION: Pneumothorax."


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("modified", "preliminary"),
        ("amended", "corrected"),
        ("appended", "addendum"),
        ("unknown", "unknown"),
        (None, None),
    ],
)
def test_status_is_mapped(status, expected):
    assert read_report(status=status, conclusion="Clear.")["report_status"] == expected


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        ({"versionId": "10", "lastUpdated": "2024-06-17T10:15:00Z"}, "10"),
        ({"versionId": "c3f1-9a", "lastUpdated": "1970-01-01T01:00:02.5+01:00"}, "2500"),
        ({"versionId": "c3f1-9a"}, None),
        ({"lastUpdated": "2024-06-17T10:15:00Z"}, None),
    ],
)
def test_version_is_the_version_id_or_the_time_of_an_opaque_one(meta, expected):
    assert read_report(meta=meta, conclusion="Clear.")["report_version"] == expected


def test_history_yields_each_reports_oldest_version_first():
    entries = (build_version("New."), build_version("Other.", "r2"), build_version("Old."))
    assert read_entries("history", *entries)["text"].to_list() == ["Old.", "Other.", "New."]


@given(st.permutations(range(1, 5)))
def test_history_in_any_order_is_sorted_by_update_time(days):
    entries = [build_version(f"Day {d}.", lastUpdated=f"2024-06-0{d}T00:00:00Z") for d in days]
    texts = read_entries("history", *entries)["text"].to_list()
    assert texts == ["Day 1.", "Day 2.", "Day 3.", "Day 4."]


DELETE_REQUEST = {"method": "DELETE", "url": "DiagnosticReport/r1"}
DELETE_RESPONSE = {"status": "204", "etag": 'W/"2"'}


@pytest.mark.parametrize(
    ("entry", "expected_version"),
    [
        ({"request": DELETE_REQUEST}, None),
        ({"request": DELETE_REQUEST, "response": DELETE_RESPONSE}, "2"),
        ({"request": {"method": "DELETE", "url": "DiagnosticReport/r1/_history/2"}}, "2"),
        ({"request": DELETE_REQUEST} | build_version("Old.", versionId="2"), "2"),
        ({"fullUrl": "http://localhost/DiagnosticReport/r1", "response": {"status": "410"}}, None),
    ],
)
def test_deletion_cancels_the_earlier_version(entry, expected_version):
    rows = read_entries("history", entry, build_version("Old.", versionId="1"))
    assert rows.select("report_id", "report_status", "report_version", "problem").rows() == [
        ("r1", "final", "1", None),
        ("r1", "cancelled", expected_version, None),
    ]


@pytest.mark.parametrize(
    "entry",
    [
        {"request": {"method": "DELETE", "url": "Observation/r1"}},
        {"request": DELETE_REQUEST, "response": {"status": "403 Forbidden"}},
        {"request": {"method": "GET", "url": "DiagnosticReport/r1"}},
    ],
)
def test_entry_that_changes_no_report_yields_no_row(entry):
    assert read_entries("batch", entry).is_empty()


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"request": {"method": "DELETE", "url": "DiagnosticReport?identifier=a/b|1"}}, "search"),
        ({"request": {"method": "PUT", "url": "DiagnosticReport/r1"}}, "whole resource"),
        (
            {
                "request": {"method": "PATCH", "url": "DiagnosticReport/r1"},
                "resource": {"resourceType": "Parameters", "id": "patch"},
            },
            "whole resource",
        ),
        (
            {"resource": {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}},
            "returned an error",
        ),
        (
            {"resource": {"resourceType": "DocumentReference", "type": {"text": "Radiology"}}},
            "DocumentReference",
        ),
    ],
)
def test_entry_that_may_hide_a_report_has_a_problem(entry, problem):
    assert problem in read_entries("transaction", entry)["problem"].item()


@pytest.mark.parametrize(
    "record",
    [
        PATIENT,
        {"resourceType": "Bundle", "type": "searchset", "total": 0},
        {"resourceType": "OperationOutcome", "issue": [{"severity": "information"}]},
        {"resourceType": "DocumentReference", "type": {"text": "Discharge summary"}},
        {"transactionTime": "2024-06-17T10:15:00Z", "output": [{"type": "Patient"}]},
    ],
)
@pytest.mark.parametrize("file_name", ["a.json", "a.ndjson"])
def test_file_without_reports_yields_no_rows(record, file_name):
    assert read_content(json.dumps(record), file_name).is_empty()


def test_patient_identifiers_come_from_the_subject_and_the_patient():
    identifiers = [
        {"system": "urn:mrn", "value": "77"},
        {"assigner": {"display": "S"}, "value": "8"},
    ]
    subject = {"reference": "Patient/p1", "identifier": {"system": "urn:nhs", "value": "943"}}
    report = build_diagnostic_report(conclusion="Clear.", subject=subject)
    bundle = build_bundle(report, PATIENT | {"identifier": identifiers})
    row = read_single_row(json.dumps(bundle), "a.json")
    assert (row["patient_id"], row["patient_identifiers"]) == ("p1", "943^urn:nhs\n77^urn:mrn\n8^S")


@pytest.mark.parametrize(
    "subject",
    [
        {"identifier": {"system": "http://localhost/mrn", "value": "7712"}},
        {"reference": "Patient?identifier=http://localhost/mrn|7712"},
        {"reference": "Patient?identifier=http%3A%2F%2Flocalhost%2Fmrn%7C7712"},
    ],
)
def test_patient_is_resolved_by_identifier(subject):
    patient = PATIENT | {"identifier": [{"system": "http://localhost/mrn", "value": "7712"}]}
    report = build_diagnostic_report(conclusion="Clear.", subject=subject)
    row = read_single_row(json.dumps(build_bundle(report, patient)), "a.json")
    assert row["patient_name"] == "Quillfeather, Ysolde"


def test_former_name_in_a_patients_history_is_collected():
    renamed_patient = PATIENT | {"name": [{"family": "Oxenbridge"}]}
    resources = (build_report_for_subject("Patient/p1"), renamed_patient, PATIENT)
    (row,) = read_entries("history", *({"resource": r} for r in resources)).iter_rows(named=True)
    assert row["patient_name"] == "Oxenbridge"
    assert "Quillfeather, Ysolde" in row["other_names"]


ABSENT_COMPONENT = {"code": {"text": "Presence"}, "valueCodeableConcept": {"text": "Absent"}}


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        (build_observation("Pneumothorax", valueBoolean=False), "No pneumothorax."),
        (
            build_observation("Finding", valueCodeableConcept={"coding": [{"display": "Edema"}]}),
            "Finding: Edema",
        ),
        (
            build_observation("Finding", valueString="Edema", component=[ABSENT_COMPONENT]),
            "No edema.",
        ),
        (
            build_observation("Lungs", valueString="Clear.", hasMember=[{"reference": "#o"}]),
            "Lungs: Clear.",
        ),
    ],
)
def test_coded_result_is_rendered(observation, expected):
    assert read_report(contained=[observation], result=[{"reference": "#o"}])["text"] == expected


def test_empty_strings_do_not_invalidate_a_report():
    patient = PATIENT | {"name": [{"family": "Quillfeather", "given": ["Ysolde", ""]}]}
    subject = {"reference": "#p1", "display": ""}
    row = read_report(conclusion="Clear.", code={"text": ""}, subject=subject, contained=[patient])
    assert (row["problem"], row["patient_name"]) == (None, "Quillfeather, Ysolde")


@pytest.mark.parametrize(
    "elements",
    [
        {"presentedForm": [{"url": "https://localhost/Binary/1"}]},
        {"presentedForm": [{"url": "Binary/1"}], "conclusion": "See attached report."},
        {"presentedForm": [build_attachment("https://localhost/viewer?report=1")]},
        {"conclusion": "Report available at https://localhost/viewer?report=1"},
    ],
)
def test_report_that_is_only_a_url_has_a_problem(elements):
    assert read_report(**elements)["problem"]


def test_pdf_attachment_is_read():
    form = build_attachment(build_pdf("Small left pleural effusion."), "application/pdf")
    assert read_report(presentedForm=[form])["text"] == "Small left pleural effusion."


def test_adjacent_versions_are_not_joined_like_the_rows_of_a_table():
    texts = ["Small left effusion.", "No pneumothorax.", "The heart is normal.", "Clear lungs."]
    assert read_entries("collection", *map(build_version, texts))["text"].to_list() == texts


def test_r5_composition_and_note_are_read():
    section = {"title": "Findings", "text": {"div": "<div>Left <b>effusion</b>.</div>"}}
    composition = {"resourceType": "Composition", "id": "c", "section": [section]}
    row = read_report(
        contained=[composition], composition={"reference": "#c"}, note=[{"text": "Phoned."}]
    )
    assert row["text"] == "Findings:\nLeft effusion.\n\nCOMMENT: Phoned."


@pytest.mark.parametrize(("status", "expected"), [("additional", "Edema."), ("generated", None)])
def test_narrative_is_read_only_if_it_has_additional_content(status, expected):
    assert read_report(text={"status": status, "div": "<div>Edema.</div>"})["text"] == expected


_KEYS = st.sampled_from(
    [
        *(*build_report_for_subject(""), *PATIENT, "presentedForm", "contained", "data"),
        *("reference", "meta", "result", "note", "composition", "text"),
    ]
)
_JSON_VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "a", "#a", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(_KEYS.filter("resourceType".__ne__), _JSON_VALUES)
def test_arbitrary_element_value_yields_a_row(key, value):
    row = read_single_row(
        json.dumps(build_report_for_subject("Patient/p1") | {key: value}), "a.json"
    )
    assert row["problem"] or row["text"]


@settings(max_examples=30)
@given(st.sampled_from(["fullUrl", "request", "response", "resource"]), _JSON_VALUES)
def test_malformed_history_entry_does_not_affect_other_entries(key, value):
    entry = {"request": {"method": "DELETE", "url": "DiagnosticReport/r2"}, key: value}
    assert "Clear." in read_entries("history", entry, build_version("Clear."))["text"]
