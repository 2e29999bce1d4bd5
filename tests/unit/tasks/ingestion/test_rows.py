import base64
import random

import polars as pl
import pytest

from protorad_tasks.ingestion.content.checks import (
    ENCODED_TEXT_PROBLEM,
    FOREIGN_TEXT_PROBLEM,
    PLACEHOLDER_PROBLEM,
)
from protorad_tasks.ingestion.local_table import read_frame
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS
from protorad_tasks.ingestion.rows import flag_invalid_rows, normalize_rows
from protorad_tasks.ingestion.status import FINALIZED_WITHOUT_TEXT

from support import make_reports

CLEAN_TEXT = "FINDINGS: Nodule <5 mm & café-au-lait spot.\nright lung clear.\nNo effusion."
IDENTIFIED_TEXT = b"Patient: Ann Oxenbridge, MRN 4471902. Small left effusion."


def validate_reports(*texts, **columns):
    rows = read_frame(make_reports(*texts, **columns), REPORT_COLUMNS)
    return flag_invalid_rows(normalize_rows(rows))


def find_problem(text, **columns):
    columns = {name: [value] for name, value in columns.items()}
    return validate_reports(text, **columns)["problem"].item()


def find_id_problems(column, *values):
    texts = (f"Nodule of {index} mm." for index in range(len(values)))
    return validate_reports(*texts, **{column: list(values)})["problem"].to_list()


@pytest.mark.parametrize(
    "text",
    [
        *("NULL", "#N/A", "nan", "None", "TBD", "See scanned report", "Report pending"),
        *("Please refer to PACS.", "Images for storage only. No report will be issued."),
        *("CT CHEST W/O CONTRAST", "CXR 2V", "FINDINGS:\nIMPRESSION:", "FINDINGS: N/A"),
        "Mercy Hospital\nMRI KNEE\nHISTORY: Moderate pain. Fell.\nFINDINGS:\nIMPRESSION:",
        "HISTORY: cough\n\nREPORT:\nSee scanned report",
        "https://localhost/viewer?report=1",
        "Report available at https://localhost/viewer?report=1",
        "Patient: Ann Lee\nMRN: 123456\nEXAM: Chest\nElectronically signed by Dr. John Smith",
        "CHEST X-RAY\nFINDINGS: [No/Small/Large] pleural effusion.",
    ],
)
def test_text_without_findings_is_placeholder(text):
    assert find_problem(text) == PLACEHOLDER_PROBLEM


@pytest.mark.parametrize(
    "text",
    [
        "No hay derrame pleural.",
        "Röntgen Thorax. Befund: Pneumothorax rechts.",
        "Fracture de la clavicule droite.",
        "CHEST X-RAY\nFINDINGS: Derrame pleural derecho moderado.",
        "右侧胸腔积液。",
    ],
)
def test_text_in_another_language_is_flagged(text):
    assert find_problem(text) == FOREIGN_TEXT_PROBLEM


@pytest.mark.parametrize(
    "text",
    [
        *("NAD", "Normal.", "No PTX", "FINDINGS: None.", "Pleural effusion", "RLL pna. Sm L effn."),
        "Vastus medialis obliquus, pes anserinus, biceps femoris, semimembranosus.",
        "Normal. Dr. Jürgen Müller-Lüdenscheidt",
        "Effusion, see CT report.",
        "HISTORY: cough\n\nLarge effusion.\nIMPRESSION: See above.",
        "HISTORY: CoughFINDINGS: Left effusion.",
        "Hydropneumothorax/pneumomediastinum at C3/4/C4/5/C5/6/C6/7.",
        "Nodule sizes in mm: 41 42 43 44 45 46 47 48 49 50 51 52.",
        f"Lungs clear. Signature {'9f86d081884c7d65' * 4}",
    ],
)
def test_terse_or_unusual_english_is_valid(text):
    assert find_problem(text) is None


@pytest.mark.parametrize(
    "text",
    [
        base64.b64encode(IDENTIFIED_TEXT).decode(),
        IDENTIFIED_TEXT.hex(),
        f"No effusion. {IDENTIFIED_TEXT.hex(' ')}",
        f"No effusion. {base64.b64encode(IDENTIFIED_TEXT[:24]).decode()} Heart normal.",
        "%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>",
        "PK\x03\x04\x14\x06\x08 word/document.xml",
    ],
)
def test_encoded_data_is_flagged(text):
    assert find_problem(text) == ENCODED_TEXT_PROBLEM


@pytest.mark.parametrize(
    "encode", [base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode, base64.b16encode]
)
def test_random_blob_inside_readable_text_is_flagged(encode):
    generator = random.Random(0)
    blobs = (encode(generator.randbytes(generator.randint(200, 900))).decode() for _ in range(50))
    rows = validate_reports(*(f"{CLEAN_TEXT}\n{blob}\nIMPRESSION: Normal." for blob in blobs))
    assert rows["problem"].unique().to_list() == [ENCODED_TEXT_PROBLEM]


@pytest.mark.parametrize(
    "text",
    [
        *(
            CLEAN_TEXT.replace("\n", escape)
            for escape in (r"\n", r"\r\n", r"\\n", "\\.br\\", "\\X0D\\\\X0A\\", "_x000D_\n", "<br>")
        ),
        CLEAN_TEXT.replace("&", "&amp;").replace("<", "&lt;").replace("é", "&eacute;"),
        CLEAN_TEXT.replace("&", "\\T\\"),
        CLEAN_TEXT.replace("é", r"\u00e9"),
        CLEAN_TEXT.encode().decode("cp1252"),
        "{\\rtf1\\ansi " + CLEAN_TEXT.replace("\n", "\\par ").replace("é", "\\'e9") + "}",
    ],
)
def test_escaped_text_equals_clean_text(text):
    assert validate_reports(text)["text"].item() == CLEAN_TEXT


@pytest.mark.parametrize(
    "text",
    [
        r"Bulge at L4\L5 and c7\t1.",
        r"No mass\nodule in the left\right lung, L\R\midline.",
        r"Saved to C:\nfs\rpt\tmp.txt and \\nas01\rad\tx.",
        "Nodule <5 mm, node >1 cm.",
    ],
)
def test_literal_backslash_or_angle_bracket_is_kept(text):
    assert validate_reports(text)["text"].item() == text


def test_resent_row_replaces_text_that_was_stored_undecoded(lake, monkeypatch):
    rows = [{"text": r"Lungs clear.\nSmall effusion."}]
    with monkeypatch.context() as patch:
        patch.setattr("protorad_tasks.ingestion.rows.decode_text", str)
        lake.ingest_nights(rows)
    lake.ingest_nights(rows)
    assert lake.read_reports() == {"R1": "Lungs clear.\nSmall effusion."}


def test_truncated_rtf_is_flagged():
    assert "corrupt or truncated" in find_problem(r"{\rtf1\ansi No effusion or")


PLACEHOLDER_IDS = (
    "NULL",
    "N/A",
    "None",
    "nan",
    "0",
    "000000",
    "-",
    "?",
    "UNKNOWN",
    "#N/A",
    "#REF!",
)


@pytest.mark.parametrize("value", PLACEHOLDER_IDS)
def test_placeholder_report_id_is_flagged(value):
    assert "report_id is empty or a placeholder" in find_problem("Normal.", report_id=value)


@pytest.mark.parametrize("value", PLACEHOLDER_IDS)
def test_placeholder_patient_id_means_no_patient(value):
    rows = validate_reports("Normal.", patient_id=[value])
    assert rows["problem", "patient_id"].row(0) == (None, None)


def test_placeholder_is_removed_from_patient_identifiers():
    rows = validate_reports("Normal.", patient_identifiers=["999-99-9999^SSA\n4471902^NORTH"])
    assert rows["patient_identifiers"].item() == "4471902^NORTH"


def test_row_index_from_zero_is_valid_report_id():
    assert find_id_problems("report_id", "0", "1", "2") == [None] * 3


def test_zero_with_different_texts_is_flagged():
    problems = find_id_problems("report_id", "0", "0", "1")
    assert [problem is None for problem in problems] == [False, False, True]


def test_whole_table_may_have_report_id_zero():
    rows = read_frame(pl.DataFrame({"report_id": [0], "text": ["Normal."]}), REPORT_COLUMNS)
    assert flag_invalid_rows(rows, is_whole_table=True)["problem"].item() is None


@pytest.mark.parametrize("column", ["report_id", "patient_id"])
@pytest.mark.parametrize(
    "value", ["1.23457E+11", "1,23457E+11", "1.23457E11", "123457000000", "12345678901234500000"]
)
def test_rounded_id_problem_names_column(column, value):
    assert f"rounded {column};" in find_problem("Normal.", **{column: value})


@pytest.mark.parametrize(
    "values",
    [("12E34",), ("12345678901234500000", "12345678901234500001"), ("20240301123000000000",)],
)
def test_exact_id_is_not_rounded(values):
    assert find_id_problems("report_id", *values) == [None] * len(values)


def test_status_update_needs_no_text():
    assert find_problem(None, report_status=FINALIZED_WITHOUT_TEXT) is None


def test_placeholder_status_is_missing():
    assert validate_reports("Normal.", report_status=["NULL"])["report_status"].item() is None


def test_institution_status_word_is_mapped():
    rows = normalize_rows(make_reports("Normal.", report_status=["9"]), {"9": "cancelled"})
    assert rows["report_status"].item() == "cancelled"
