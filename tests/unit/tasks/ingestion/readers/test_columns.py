import pytest

from protorad_schemas.errors import InputError
from protorad_schemas.settings import InstitutionSettings
from protorad_tasks.ingestion.readers.columns import EXAMPLE_COLUMNS, REPORT_COLUMNS

from support.messages import read_content
from support.table_files import TABLE_SUFFIXES, build_frame, read_table

SECTIONS = "FINDINGS: Blunted angle.\n\nIMPRESSION: Effusion."


def select_row(header, *cells):
    frame = build_frame(f"accession,{header}", [("A1", *cells)])
    return REPORT_COLUMNS.select_from_frame(frame).row(0, named=True)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_section_columns_are_joined_in_every_format(suffix):
    cells = ("A1", "Effusion.", "Blunted angle.")
    rows = read_table("accession,Impression Text,FINDINGS", cells, suffix=suffix)
    assert rows["text"].to_list() == [SECTIONS]


def test_section_columns_of_examples_are_joined():
    content = "report_id,findings,impression,finding,label\nA1,Blunted angle.,Effusion.,a,b\n"
    assert read_content(content, "a.csv", EXAMPLE_COLUMNS)["text"].to_list() == [SECTIONS]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("report,impression", ("Clear.", "Normal."), "Clear.\n\nIMPRESSION: Normal."),
        ("narrative,addendum", ("Clear.", "NULL"), "Clear."),
        ("text,addendum", (None, "Effusion."), "ADDENDUM: Effusion."),
        ("findings,impression", ("Findings: Clear.", ""), "Findings: Clear."),
        ("text,history", ("Clear.", "Cough."), "HISTORY: Cough.\n\nREPORT:\nClear."),
        ("text,history", ("", "Cough."), ""),
        ("report_text_1,report_text_2", ("Clear.", "Normal."), "Clear.\nNormal."),
    ],
)
def test_text_has_each_section_under_its_heading(header, cells, expected):
    assert select_row(header, *cells)["text"] == expected


@pytest.mark.parametrize("text", [SECTIONS, "Blunted angle. Effusion.", "IMPRESSION:\nEFFUSION"])
def test_section_that_the_text_contains_is_not_repeated(text):
    assert select_row("text,impression", text, "Effusion.")["text"] == text


@pytest.mark.parametrize("text", ["No effusion.", "HISTORY: Effusion.", "IMPRESSION: No effusion."])
def test_section_whose_words_occur_with_another_meaning_is_kept(text):
    expected = f"{text}\n\nIMPRESSION: effusion."
    assert select_row("text,impression", text, "effusion.")["text"] == expected


def test_context_column_alone_is_not_the_text():
    with pytest.raises(InputError, match="no column `text`"):
        select_row("history", "Cough.")


def test_listed_text_columns_are_the_only_ones_read():
    cells = ("A1", "Blunted angle.", "Effusion.", "Ignored.")
    rows = read_table("accession,Befund,Impression,addendum", cells, text=["Befund", "Impression"])
    assert rows["text"].to_list() == ["Blunted angle.\n\nIMPRESSION: Effusion."]


def test_mapped_text_column_is_completed_by_section_columns():
    rows = read_table("accession,Befund,Impression", ("A1", "Clear.", "Normal."), text="Befund")
    assert rows["text"].to_list() == ["Clear.\n\nIMPRESSION: Normal."]


@pytest.mark.parametrize("text", ["Befund", ["Befund", "Impression"]])
def test_missing_mapped_text_column_is_named(text):
    with pytest.raises(InputError, match="no column `Befund`"):
        read_table("accession,Impression", ("A1", "Normal."), text=text)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"report_id": ["a", "b"]}, "takes one header"), ({"text": []}, "needs a header")],
)
def test_invalid_header_list_is_rejected(columns, message):
    with pytest.raises(InputError, match=message):
        InstitutionSettings.from_dict({"columns": columns}, "The settings")


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("first_name,last_name", ("Rose", "Hill"), "Hill, Rose"),
        ("Surname,Given Name,Middle Name", ("Hill", "Rose", "May"), "Hill, Rose May"),
        ("PAT_LAST_NAME,PAT_FIRST_NAME,PAT_MIDDLE_NAME", ("Kim", "Na", "NULL"), "Kim, Na"),
        ("Patient", ("Rose Hill",), "Rose Hill"),
        ("Patient", ("Rose Hill (700001)",), "Rose Hill"),
        ("Name", ("HILL^ROSE",), "HILL^ROSE"),
        ("PatientName", ("Rose Hill",), "Rose Hill"),
    ],
)
def test_patient_name_is_read_from_its_usual_columns(header, cells, expected):
    assert select_row(f"text,{header}", "Clear.", *cells)["patient_name"] == expected


def test_patient_column_with_an_id_is_the_patient_id():
    row = select_row("text,Patient", "Clear.", "P700001")
    assert (row["patient_id"], row["patient_name"]) == ("P700001", None)


def test_staff_columns_are_other_names():
    header = "text,Radiologist,Referring Physician,signed_by,exam_name,radiologist_comment"
    row = select_row(header, "Clear.", "Ann Lee", "Bo Gray", "Cy Fox", "CT Chest", "Agreed")
    assert row["other_names"] == "Ann Lee\nBo Gray\nCy Fox"


def test_distinctive_values_of_further_id_columns_are_other_ids():
    row = select_row("text,Order Number,encounter_id,visit_no", "Clear.", "ORD-551", 88123, 2)
    assert row["other_ids"] == "ORD-551\n88123"


def test_second_patient_id_column_is_a_patient_identifier():
    row = select_row("text,patient_id,MRN", "Clear.", "Z123", "700001")
    assert (row["patient_id"], row["patient_identifiers"]) == ("Z123", "700001^")


def test_empty_header_list_ignores_a_column():
    rows = read_table("accession,text,Name", ("A1", "Clear.", "CT Chest"), patient_name=[])
    assert rows.select("patient_name", "other_names").row(0) == (None, None)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_spreadsheet_text_markers_are_removed(suffix):
    rows = read_table("report_id,mrn,text", ('="007"', "'00412345", "'Clear'."), suffix=suffix)
    assert rows.select("report_id", "patient_id", "text").rows() == [
        ("007", "00412345", "'Clear'.")
    ]


def test_nested_column_of_a_frame_provides_its_name_and_id():
    row = select_row("text,patient", "Clear.", {"mrn": 700001, "name": "Rose Hill"})
    assert (row["patient_name"], row["other_ids"]) == ("Rose Hill", "700001")
