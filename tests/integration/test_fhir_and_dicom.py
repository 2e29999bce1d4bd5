"""One nightly run over a FHIR bulk export, a FHIR history and the DICOM documents of an exam."""

import json

import polars as pl
import pytest
from pydicom import uid

from support import NEGATIVE, POSITIVE, make_counts
from support.messages import (
    build_content_item,
    build_dataset,
    build_diagnostic_report,
    build_structured_report,
)

# The name is a common word, which only the Patient resource reveals as a name.
PATIENT = {
    "resourceType": "Patient",
    "id": "p1",
    "identifier": [{"system": "urn:mrn", "value": "MRN4410227"}],
    "name": [{"family": "Lantern", "given": ["Meadow"]}],
}


def build_code(meaning, code="1"):
    return [build_dataset(CodeValue=code, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def build_document(accession_number, *items, **attributes):
    attributes |= {"AccessionNumber": accession_number, "StudyDescription": "CT CHEST"}
    return build_structured_report(*items, **attributes)


def build_coded_effusion(presence):
    modifier = build_content_item(
        "CODE", "Presence", "HAS CONCEPT MOD", ConceptCodeSequence=build_code(presence)
    )
    value = build_code("Pleural effusion")
    return build_content_item(
        "CODE", "Finding", ConceptCodeSequence=value, ContentSequence=[modifier]
    )


def build_bundle(bundle_type, *entries):
    return json.dumps({"resourceType": "Bundle", "type": bundle_type, "entry": entries})


def build_version(report_id, conclusion, **elements):
    return {"resource": build_diagnostic_report(id=report_id, conclusion=conclusion, **elements)}


def build_deletion(report_id):
    return {"request": {"method": "DELETE", "url": f"DiagnosticReport/{report_id}"}}


@pytest.fixture(scope="module")
def labelled_workspace(module_workspace):
    bulk_report = build_diagnostic_report(
        id="bulk",
        conclusion=f"{POSITIVE} Explained to lantern today.",
        subject={"reference": "Patient/p1"},
    )
    positive, negative = (
        build_content_item("TEXT", "Finding", TextValue=text) for text in (POSITIVE, NEGATIVE)
    )
    addendum = build_content_item("TEXT", "Addendum", TextValue="The ribs are intact.")
    later = {"SOPClassUID": uid.EnhancedSRStorage, "ContentTime": "1800"}
    dose_title = build_code("X-Ray Radiation Dose Report", "113701")
    files = {
        "a/DiagnosticReport.ndjson": json.dumps(bulk_report),
        "a/Patient.ndjson": json.dumps(PATIENT),
        "b/empty.json": build_bundle("searchset"),
        "b/history.json": build_bundle(
            "history",
            build_version("history", POSITIVE),
            build_deletion("deleted"),
            build_version("history", NEGATIVE),
            build_version("deleted", POSITIVE),
        ),
        "b/page1.json": build_bundle(
            "searchset", build_version("versioned", POSITIVE, meta={"versionId": "10"})
        ),
        "b/page2.json": build_bundle(
            "searchset",
            build_version("versioned", NEGATIVE, status="amended", meta={"versionId": "9"}),
        ),
        "c/1.dcm": build_document("ACC1001", positive),
        "c/2.dcm": build_document("ACC1001", negative, **later, ConceptNameCodeSequence=dose_title),
        "c/3.dcm": build_document("ACC1001", negative, **later, SeriesDescription="Worksheet"),
        "c/4.dcm": build_document("ACC1001", addendum, **later),
        "c/5.dcm": build_document("ACC1002", build_coded_effusion("Absent")),
        "c/6.dcm": build_document("ACC1003", build_coded_effusion("Present")),
    }
    for name, content in files.items():
        module_workspace.write_inbox_file(f"north/{name}", content)
    module_workspace("nightly")
    return module_workspace


@pytest.fixture(scope="module")
def labels(labelled_workspace):
    return labelled_workspace.get_label_by_report()


def test_every_report_and_deletion_is_counted(labelled_workspace):
    expected = make_counts(received=13, labelled=7, duplicates=5, quarantined=1)
    assert labelled_workspace.get_counts() == expected


def test_newest_version_of_a_history_is_current(labels):
    assert labels["history"] == "present"


def test_version_id_outranks_status_and_arrival(labels):
    assert labels["versioned"] == "present"


def test_deleted_report_has_no_label(labels):
    assert "deleted" not in labels


def test_dose_report_worksheet_and_addendum_do_not_replace_the_report(labels):
    assert labels["ACC1001"] == "present"


def test_presence_modifier_determines_the_label(labels):
    assert (labels["ACC1002"], labels["ACC1003"]) == ("absent", "present")


def test_name_of_a_patient_in_another_file_is_masked(labelled_workspace):
    paths = list((labelled_workspace.directory / "lake/reports").rglob("*.parquet"))
    (text,) = pl.read_parquet(paths).filter(pl.col("text").str.contains("Explained"))["text"]
    assert "lantern" not in text


def test_erase_finds_a_patient_by_an_identifier_in_another_file(labelled_workspace, labels):
    workspace = labelled_workspace.copy()
    workspace("erase", "--institution", "north", "--patient", "MRN4410227", "--yes")
    assert labels.keys() - workspace.get_label_by_report().keys() == {"bulk"}
