import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers.documents import SEVERAL_REPORTS_PROBLEM, split_reports

from support.files import SCAN, build_html_tables, build_pdf
from support.messages import read_content, read_single_row

TEXT = "FINDINGS: No effusion.\nIMPRESSION: Normal chest."
DOCUMENTS = {
    "A1.pdf": build_pdf(TEXT),
    "A1": build_pdf(TEXT),
    "A1.rtf": "{\\rtf1\\ansi " + TEXT.replace("\n", "\\par ") + "}",
    "A1.html": "<html><body><p>" + TEXT.replace("\n", "<br>"),
    "A1.htm": build_html_tables([line.split(" ", 1) for line in TEXT.splitlines()]),
}


@pytest.mark.parametrize("file_name", DOCUMENTS)
def test_document_is_one_report(file_name):
    row = read_single_row(DOCUMENTS[file_name], file_name)
    assert (row["report_id"], row["text"].strip(), row["problem"]) == ("A1", TEXT, None)


def test_pdf_with_a_scanned_page_is_an_invalid_row():
    assert "is a scan" in read_single_row(build_pdf(TEXT, SCAN), "A1.pdf")["problem"]


def test_id_includes_the_directory():
    assert read_single_row(TEXT, "2024-03-01/A1.txt")["report_id"] == "2024-03-01/A1"


def test_id_omits_the_directory_if_the_file_name_is_the_accession_number():
    assert read_single_row(f"Accession #: A1\n{TEXT}", "2024-03-01/A1.txt")["report_id"] == "A1"


def test_file_name_is_an_identifier_to_mask():
    assert read_single_row(TEXT, "june/CT240117.txt")["other_ids"] == "CT240117"


@given(
    st.lists(st.integers(1, 10**8), min_size=2, max_size=5, unique=True),
    st.sampled_from(["Accession: {}", "Patient: Ann Roy   Acc No: {}", "MRN: 1\nAccession #{}"]),
    st.sampled_from(["\f", "\n\f\n", "\n", "\r\n\r\n"]),
)
def test_reports_with_accession_numbers_are_split(numbers, header, separator):
    texts = [f"{header.format(number)}\n{TEXT}" for number in numbers]
    reports = split_reports(separator.join(texts), "batch")
    assert [(int(r.report_id), r.text) for r in reports] == list(zip(numbers, texts, strict=True))


def test_continuation_pages_stay_with_their_report():
    pages = [
        "Accession: 1\nNo mass.",
        "Small cyst.",
        "Accession: 1\nNo fluid.",
        "Accession: 2\nClear.",
    ]
    first, second = read_content(build_pdf(*pages), "batch.pdf")["text"]
    assert first.split() == " ".join(pages[:3]).split()
    assert second == pages[3]


@pytest.mark.parametrize(
    "text",
    [
        f"MRN: 1001\n{TEXT}\n\nMRN: 1002\n{TEXT}",
        f"{TEXT}\f{TEXT}",
        f"CHEST\nAccession: 1\n{TEXT}\nKNEE\nAccession: 2\n{TEXT}",
    ],
)
def test_inseparable_reports_are_an_invalid_row(text):
    assert read_single_row(text, "a.txt")["problem"] == SEVERAL_REPORTS_PROBLEM


@pytest.mark.parametrize(
    "text",
    [
        f"Accession: 1\nAccession: 2\n{TEXT}",
        f"Accession: 1\nHISTORY: Cough.\nCOMPARISON: CT, accession: 2\n{TEXT}",
        f"Accession: 1\nCHEST\n{TEXT}\fAccession: 1\nABDOMEN\n{TEXT}",
        f"{TEXT}\nADDENDUM:\n{TEXT}",
        "CT CHEST\nFINDINGS: Nodules.\nNo | Site | Size\n1 | left apex | 5 mm\n2 | lingula | 4 mm",
        "CHEST, two views\nClear lungs, no effusion.\nNormal heart, no edema.",
    ],
    ids=["linked", "comparison", "two exams", "addendum", "measurements", "commas"],
)
def test_one_report_is_not_split(text):
    row = read_single_row(text, "a.txt")
    assert (row["text"], row["problem"]) == (text, None)


@pytest.mark.parametrize("delimiter", ["|", ";", ",", "\t", "~", "    "])
@pytest.mark.parametrize("header", [[["K1", "K2", "K3"]], []], ids=["unknown header", "no header"])
def test_txt_table_without_the_required_columns_is_rejected(delimiter, header):
    rows = [*header, ["A1", "Rose Hill", "No effusion."], ["A2", "Mark Long", "Large effusion."]]
    with pytest.raises(InputError, match="no column"):
        read_content("\n".join(map(delimiter.join, rows)), "a.txt")


def test_html_table_without_the_required_columns_is_rejected():
    content = build_html_tables([["K1", "K2"], ["A1", "No effusion."], ["A2", "Large effusion."]])
    with pytest.raises(InputError, match="no column"):
        read_content(content, "a.html")


@pytest.mark.parametrize("field", ["Priority: STAT", "Comparison: None"])
def test_accession_line_that_resembles_a_comparison_starts_a_report(field):
    text = "".join(f"Accession: {number}  {field}\n{TEXT}\n" for number in ("A101", "A102"))
    assert read_content(text.encode(), "batch.txt")["report_id"].to_list() == ["A101", "A102"]
