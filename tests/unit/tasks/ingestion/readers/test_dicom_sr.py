import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from protorad_schemas.errors import InputError

from support.files import build_pdf
from support.messages import (
    build_content_item,
    build_dataset,
    build_structured_report,
    read_single_row,
)

MEASUREMENT = build_dataset(
    NumericValue="3", MeasurementUnitsCodeSequence=[build_dataset(CodeValue="cm")]
)
TREE = (
    build_content_item("PNAME", "Observer", "HAS OBS CONTEXT", PersonName="Thistlewood^Jörg"),
    build_content_item("TEXT", "Organization", "HAS OBS CONTEXT", TextValue="Oxenbridge Hospital"),
    build_content_item(
        "CONTAINER",
        "Findings",
        ContinuityOfContent="CONTINUOUS",
        ContentSequence=[
            build_content_item("TEXT", "Finding", TextValue="A cyst of"),
            build_content_item("NUM", "Diameter", MeasuredValueSequence=[MEASUREMENT]),
            build_content_item("TEXT", "Finding", TextValue="is seen."),
        ],
    ),
    build_content_item("TEXT", "Effusion", TextValue="None."),
)
REPORT = build_structured_report(*TREE)
EXPECTED_TEXT = "Findings:\nA cyst of 3 cm is seen.\nEffusion: None."


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
@pytest.mark.parametrize("file_name", ["a.DCM", "1.2.840.99"])
def test_content_tree_is_rendered_without_context_items(file_name, syntax):
    row = read_single_row(build_structured_report(*TREE, transfer_syntax=syntax), file_name)
    assert row["text"].strip() == EXPECTED_TEXT
    assert row["report_id"] == "ACC55018823"
    assert row["report_date"] == "20240617T101500"
    assert row["modality"] == "MR KNEE"


def test_person_names_are_collected_from_header_and_context_items():
    row = read_single_row(REPORT, "a.dcm")
    assert row["other_names"] == "Quillfeather, Ysolde\nThistlewood, Jörg"


def test_unverified_report_is_preliminary():
    content = build_structured_report(*TREE, VerificationFlag="UNVERIFIED")
    assert read_single_row(content, "a.dcm")["report_status"] == "preliminary"


def test_measurement_report_is_identified_by_its_instance_uid():
    title = build_content_item("CONTAINER", "Measurements", code="126000").ConceptNameCodeSequence
    content = build_structured_report(*TREE, ConceptNameCodeSequence=title)
    assert read_single_row(content, "a.dcm")["report_id"] == "1.2.3.4"


def build_code(meaning, code="1"):
    return [build_dataset(CodeValue=code, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def build_coded_item(title, value, *children, relationship="CONTAINS", code="1", value_code="1"):
    return build_content_item(
        "CODE",
        title,
        relationship,
        code,
        ConceptCodeSequence=build_code(value, value_code),
        ContentSequence=list(children),
    )


def build_modifier(title, value, **codes):
    return build_coded_item(title, value, relationship="HAS CONCEPT MOD", **codes)


def build_section(title, *children, code="1"):
    return build_content_item("CONTAINER", title, code=code, ContentSequence=list(children))


def build_text_item(title, text, *children):
    return build_content_item("TEXT", title, TextValue=text, ContentSequence=list(children))


def build_observer(code, value, value_code="1"):
    return build_coded_item(
        "Observer", value, relationship="HAS OBS CONTEXT", code=code, value_code=value_code
    )


def build_certainty(percent):
    value = build_dataset(NumericValue=percent, MeasurementUnitsCodeSequence=build_code("%", "%"))
    return build_content_item(
        "NUM", "Certainty of Finding", "HAS PROPERTIES", MeasuredValueSequence=[value]
    )


def read_document(*items, **attributes):
    return read_single_row(build_structured_report(*items, **attributes), "a.dcm")


DIAMETER = build_content_item("NUM", "Diameter", MeasuredValueSequence=[MEASUREMENT])
IMPRESSION = build_section("Impressions", build_text_item("Impression", "No effusion."))
ADDENDUM = build_section("Addendum", build_text_item("Finding", "Rib fracture."), code="121078")
ABSENT = build_modifier("Presence", "Absent")
DEVICE_OBSERVER = build_observer("121005", "Device", "121007")


@pytest.mark.parametrize(
    ("items", "attributes"),
    [
        (TREE, {"SOPClassUID": uid.XRayRadiationDoseSRStorage}),
        (TREE, {"SOPClassUID": uid.KeyObjectSelectionDocumentStorage}),
        (TREE, {"ConceptNameCodeSequence": build_code("Dosisbericht", "113701")}),
        (TREE, {"ConceptNameCodeSequence": build_code("Dosisbericht", "113500")}),
        (TREE, {"SeriesDescription": "CT Dose Report"}),
        ([build_section("CT Accumulated Dose Data", DIAMETER, code="113811")], {}),
    ],
)
def test_technical_record_has_a_problem(items, attributes):
    row = read_document(*items, **{"SOPClassUID": uid.EnhancedSRStorage} | attributes)
    assert "not a diagnostic report" in row["problem"]


def test_image_is_rejected():
    with pytest.raises(InputError, match="neither a Structured Report"):
        read_document(SOPClassUID=uid.CTImageStorage)


@pytest.mark.parametrize(
    ("items", "attributes"),
    [
        (TREE, {"ConceptNameCodeSequence": build_code("Vascular Ultrasound", "125100")}),
        (TREE, {"ConceptNameCodeSequence": build_code("Renal Worksheet")}),
        (TREE, {"SeriesDescription": "Tech notes"}),
        ([build_section("Findings", DIAMETER, build_text_item("Comment", "Gassy."))], {}),
        ([DEVICE_OBSERVER, IMPRESSION], {}),
        ([build_observer("121010", "Sonographer"), IMPRESSION], {}),
    ],
)
def test_worksheet_is_identified_by_its_instance_uid(items, attributes):
    row = read_document(*items, **attributes)
    assert (row["report_id"], row["problem"]) == ("1.2.3.4", None)


@pytest.mark.parametrize(
    ("items", "attributes"),
    [
        ([IMPRESSION], {"ConceptNameCodeSequence": build_code("CT Chest Low Dose Report")}),
        ([IMPRESSION, build_section("Dose", DIAMETER, code="113811")], {}),
        ([DEVICE_OBSERVER, IMPRESSION], {"VerificationFlag": "VERIFIED"}),
        ([*(build_observer("121010", r) for r in ("Sonographer", "Physician")), IMPRESSION], {}),
        ([build_coded_item("Finding", "Nodule", DIAMETER)], {}),
    ],
)
def test_radiologists_report_is_identified_by_its_accession_number(items, attributes):
    row = read_document(*items, **attributes)
    assert (row["report_id"], row["problem"]) == ("ACC55018823", None)


@pytest.mark.parametrize(
    ("modifiers", "expected"),
    [
        ([ABSENT], "No pneumothorax."),
        (
            [build_modifier("Vorhandensein", "Fehlt", code="121052", value_code="272519000")],
            "No pneumothorax.",
        ),
        ([build_modifier("Finding context", "Known absent (qualifier value)")], "No pneumothorax."),
        ([build_coded_item("Presence", "No", relationship="HAS OBS CONTEXT")], "No pneumothorax."),
        ([build_modifier("Negation", "Yes")], "No pneumothorax."),
        ([build_modifier("Negation", "No")], "Pneumothorax."),
        ([build_modifier("Presence", "Present")], "Pneumothorax."),
        ([build_modifier("Presence", "Undetermined")], "Possible pneumothorax."),
        ([build_modifier("Certainty", "Unlikely")], "Pneumothorax is unlikely."),
        ([build_modifier("Certainty", "Probable"), ABSENT], "No pneumothorax."),
        ([build_certainty("0")], "No pneumothorax."),
        ([build_certainty("20")], "Possible pneumothorax."),
        ([build_certainty("90")], "Probable pneumothorax."),
        ([build_modifier("Laterality", "Left"), ABSENT], "No pneumothorax (Laterality: Left)."),
        ([build_modifier("Tension", "Absent")], "Finding: Pneumothorax\nNo tension."),
    ],
)
def test_modifier_is_rendered_in_its_findings_sentence(modifiers, expected):
    assert (
        read_document(build_coded_item("Finding", "Pneumothorax", *modifiers))["text"] == expected
    )


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (build_coded_item("Pleural effusion", "Absent"), "No pleural effusion."),
        (build_section("Pleural effusion", ABSENT), "No pleural effusion."),
        (build_text_item("Finding", "ETT", ABSENT), "No ETT."),
        (build_text_item("Finding", "No edema.", ABSENT), "No edema."),
        (
            build_section(
                "Findings",
                build_coded_item("Finding", "Edema"),
                build_coded_item("Finding", "Nodule"),
                build_coded_item("Finding Site", "Lung"),
                ABSENT,
            ),
            "Findings:\nEdema\nNo nodule.\nFinding Site: Lung",
        ),
    ],
)
def test_absent_finding_is_negated_in_every_layout(item, expected):
    assert read_document(item)["text"].strip() == expected


PREDECESSOR = {"PredecessorDocumentsSequence": [build_dataset(StudyInstanceUID="1.2")]}
ADDENDED_REPORT = build_dataset(PurposeOfReferenceCodeSequence=build_code("Addended", "121361"))


@pytest.mark.parametrize(
    ("items", "attributes", "expected"),
    [
        ([ADDENDUM], {}, "addendum"),
        ([build_text_item("History", "Fall."), ADDENDUM], PREDECESSOR, "addendum"),
        ([IMPRESSION], {"ConceptNameCodeSequence": build_code("Report Addendum")}, "addendum"),
        ([IMPRESSION], {"PredecessorDocumentsSequence": [ADDENDED_REPORT]}, "addendum"),
        ([IMPRESSION, ADDENDUM], PREDECESSOR, "corrected"),
        ([IMPRESSION], PREDECESSOR, "corrected"),
        ([IMPRESSION], PREDECESSOR | {"PreliminaryFlag": "PRELIMINARY"}, "preliminary"),
    ],
)
def test_status_distinguishes_an_addendum_from_a_revision(items, attributes, expected):
    row = read_document(*items, **attributes)
    assert (row["report_id"], row["report_status"]) == ("ACC55018823", expected)


def build_encapsulated_pdf(text, title=""):
    return build_structured_report(
        SOPClassUID=uid.EncapsulatedPDFStorage,
        DocumentTitle=title,
        MIMETypeOfEncapsulatedDocument="application/pdf",
        EncapsulatedDocument=build_pdf(text),
    )


@pytest.mark.parametrize(
    ("text", "title", "expected_id"),
    [
        ("IMPRESSION: Small left effusion.", "", "ACC55018823"),
        ("IMPRESSION: Small left effusion.", "Sonographer worksheet", "1.2.3.4"),
        ("The patient reports no metal implants.", "", "1.2.3.4"),
    ],
)
def test_encapsulated_pdf_is_the_report_only_if_it_has_an_impression(text, title, expected_id):
    row = read_single_row(build_encapsulated_pdf(text, title), "a.dcm")
    assert (row["report_id"], row["text"]) == (expected_id, text)


def test_truncated_encapsulated_pdf_is_rejected():
    with pytest.raises(InputError, match="truncated"):
        read_single_row(build_encapsulated_pdf("IMPRESSION: Clear.")[:-100], "a.dcm")


def test_every_patient_id_is_kept_with_its_issuer():
    qualifiers = [build_dataset(UniversalEntityID="1.2.9")]
    other_id = build_dataset(PatientID="QX904", IssuerOfPatientIDQualifiersSequence=qualifiers)
    row = read_document(
        IMPRESSION,
        IssuerOfPatientID="NORTH",
        OtherPatientIDsSequence=[other_id],
        OtherPatientIDs=["A1", "B2"],
    )
    assert row["patient_id"] == "MRN77120945"
    assert row["patient_identifiers"] == "MRN77120945^NORTH\nQX904^1.2.9\nA1^\nB2^"


@given(st.integers(0, len(REPORT) - 1))
def test_truncated_file_never_yields_a_valid_row(length):
    try:
        assert read_single_row(REPORT[:length], "a.dcm")["problem"]
    except InputError as error:
        assert str(error).endswith(".")


@given(st.integers(128, len(REPORT)), st.binary(min_size=1, max_size=4))
def test_corrupt_file_yields_a_row_or_raises_input_error(offset, noise):
    try:
        read_single_row(REPORT[:offset] + noise + REPORT[offset + len(noise) :], "a.dcm")
    except InputError as error:
        assert "DICOM" in str(error)
