import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.local_table import read_frame
from protorad_tasks.ingestion.readers import limits, report_lines
from protorad_tasks.ingestion.readers.columns import EXAMPLE_COLUMNS, REPORT_COLUMNS
from protorad_tasks.ingestion.status import ADDENDUM

from support.ingestion import IngestionDriver
from support.table_files import TABLE_SUFFIXES, build_frame, read_table

HEADER = "accession,line,text"
TITLE = "CHEST X-RAY"
POSITIVE = "FINDINGS: Large right pleural effusion."
NEGATIVE = "FINDINGS: No pleural effusion."
LUNGS = "The lungs are otherwise clear."


def assemble_rows(header, *rows):
    return read_frame(build_frame(header, rows), REPORT_COLUMNS)


def list_reports(rows):
    """Return each row's ID and lines, or its problem."""
    return [
        problem or (report_id, *text.split("\n"))
        for problem, report_id, text in rows.select("problem", "report_id", "text").rows()
    ]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_interleaved_lines_are_joined_in_every_format(suffix):
    lines = [("A1", 2, POSITIVE), ("A2", 1, TITLE), ("A1", 1, TITLE), ("A2", 2, NEGATIVE)]
    rows = read_table(HEADER, *lines, suffix=suffix)
    assert list_reports(rows) == [("A1", TITLE, POSITIVE), ("A2", TITLE, NEGATIVE)]


@pytest.mark.parametrize("header", ["LINE_NO", "Line #", "seq", "Sequence Number", "NOTE_LINE"])
def test_line_number_is_found_under_its_usual_headers(header):
    rows = assemble_rows(f"accession,{header},text", ("A1", 2, LUNGS), ("A1", 1, TITLE))
    assert list_reports(rows) == [("A1", TITLE, LUNGS)]


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(0, 1), st.randoms())
def test_shuffled_lines_give_the_same_reports(line_counts, first_line, generator):
    expected = [
        (f"A{report}", *(f"Line {line} of {report}." for line in range(count)))
        for report, count in enumerate(line_counts)
    ]
    lines = [(id_, n, text) for id_, *texts in expected for n, text in enumerate(texts, first_line)]
    generator.shuffle(lines)
    rows = assemble_rows(HEADER, *lines)
    assert sorted(list_reports(rows)) == expected
    assert (rows["row"].diff().drop_nulls() > 0).all()


def test_report_has_the_number_of_its_last_row():
    lines = [("A1", 1, TITLE), ("A2", 1, NEGATIVE), ("A1", 2, POSITIVE)]
    assert read_table(HEADER, *lines).select("report_id", "row").rows() == [("A2", 3), ("A1", 4)]


@pytest.mark.parametrize("later_id", ["A1", None])
def test_metadata_on_the_first_line_applies_to_the_report(later_id):
    rows = assemble_rows(
        f"{HEADER},mrn,patient_name",
        ("A1", 1, TITLE, "700001", "Rose Hill"),
        (later_id, 2, POSITIVE, "NULL", None),
        ("A2", 1, NEGATIVE, "700002", "Mark Long"),
    )
    assert rows.select("patient_id", "patient_name", "text").rows() == [
        ("700001", "Rose Hill", f"{TITLE}\n{POSITIVE}"),
        ("700002", "Mark Long", NEGATIVE),
    ]


def test_null_line_is_blank():
    rows = assemble_rows(HEADER, ("A1", 1, TITLE), ("A1", 2, "NULL"), ("A1", 3, POSITIVE))
    assert list_reports(rows) == [("A1", TITLE, "", POSITIVE)]


def test_word_cut_at_a_field_length_is_rejoined():
    rows = assemble_rows(HEADER, ("A1", 1, "Large effu".rjust(4000)), ("A1", 2, "sion."))
    assert rows["text"][0].strip() == "Large effusion."


def test_shuffled_versions_are_separated_by_their_status():
    lines = [
        ("A1", number, text, status)
        for status, finding in (("Preliminary", NEGATIVE), ("Final", POSITIVE))
        for number, text in enumerate((TITLE, finding, LUNGS), start=1)
    ]
    random.Random(0).shuffle(lines)
    assert dict(
        assemble_rows(f"{HEADER},status", *lines).select("report_status", "text").rows()
    ) == {
        "Preliminary": f"{TITLE}\n{NEGATIVE}\n{LUNGS}",
        "Final": f"{TITLE}\n{POSITIVE}\n{LUNGS}",
    }


def test_restarted_numbering_begins_another_version():
    rows = assemble_rows(
        HEADER,
        *(("A1", 1, TITLE), ("A1", 2, NEGATIVE), ("A2", 1, LUNGS)),
        *(("A1", 1, TITLE), ("A1", 2, POSITIVE)),
    )
    assert list_reports(rows) == [("A2", LUNGS), ("A1", TITLE, NEGATIVE), ("A1", TITLE, POSITIVE)]
    assert rows["row"].to_list() == [2, 3, 4]


def test_sequence_that_counts_versions_does_not_join_them():
    versions = [("A1", 1, NEGATIVE, "Preliminary"), ("A1", 2, POSITIVE, "Final")]
    rows = assemble_rows("accession,seq,text,status", *versions)
    assert list_reports(rows) == [("A1", NEGATIVE), ("A1", POSITIVE)]


def test_duplicated_lines_are_read_once():
    rows = assemble_rows(HEADER, *[("A1", 1, TITLE)] * 2, *[("A1", 2, POSITIVE)] * 2)
    assert list_reports(rows) == [("A1", TITLE, POSITIVE)]


def test_lines_of_two_patients_are_not_joined():
    lines = [("A1", 1, POSITIVE, "700001"), ("A1", 1, NEGATIVE, "700002")]
    assert assemble_rows(f"{HEADER},mrn", *lines)["patient_id"].to_list() == ["700001", "700002"]


@pytest.mark.parametrize(
    ("numbers", "problem"),
    [
        ((1, 2, 4), report_lines.MISSING_LINE_PROBLEM),
        ((1, 2, 2), report_lines.UNORDERED_LINES_PROBLEM),
        ((1, None, 2), report_lines.UNORDERED_LINES_PROBLEM),
    ],
)
def test_irregular_line_numbers_are_a_problem(numbers, problem):
    lines = zip(["A1"] * 3, numbers, (TITLE, POSITIVE, LUNGS), strict=True)
    assert list_reports(assemble_rows(HEADER, *lines)) == [problem]


@pytest.mark.parametrize(("numbers", "report_count"), [((10, 20, 30), 1), ((1, 3, 4), 3)])
def test_regular_gaps_are_accepted(numbers, report_count):
    ids = [f"A{index}" for index in range(report_count)]
    texts = (TITLE, POSITIVE, LUNGS)
    lines = [(id_, *line) for id_ in ids for line in zip(numbers, texts, strict=True)]
    assert list_reports(assemble_rows(HEADER, *lines)) == [(id_, *texts) for id_ in ids]


def test_end_of_a_report_from_an_earlier_file_is_an_addendum():
    rows = assemble_rows(HEADER, ("A1", 2, POSITIVE), ("A1", 3, LUNGS), ("A2", 1, NEGATIVE))
    assert rows.select("report_status", "text").rows() == [
        (ADDENDUM, f"{POSITIVE}\n{LUNGS}"),
        (None, NEGATIVE),
    ]


def test_end_of_a_report_without_its_patient_is_a_problem():
    lines = [("A1", 2, POSITIVE, ""), ("A1", 3, LUNGS, ""), ("A2", 1, NEGATIVE, "Mark Long")]
    rows = assemble_rows(f"{HEADER},patient_name", *lines)
    assert list_reports(rows) == [report_lines.MISSING_LINE_PROBLEM, ("A2", NEGATIVE)]


@pytest.mark.parametrize("numbers", [(1, 2, 3, 4), (94, 92, 93, 91)])
def test_column_that_numbers_the_rows_joins_nothing(numbers):
    reports = [("A1", NEGATIVE), ("A2", LUNGS), ("A3", LUNGS), ("A1", POSITIVE)]
    lines = [(id_, n, text) for n, (id_, text) in zip(numbers, reports, strict=True)]
    rows = assemble_rows(HEADER, *lines)
    assert sorted(list_reports(rows)) == sorted(reports)
    assert rows["report_status"].null_count() == len(reports)


def test_row_without_an_id_is_not_joined_by_a_row_counter():
    rows = assemble_rows(HEADER, ("A1", 1, POSITIVE), (None, 2, LUNGS), ("A2", 3, NEGATIVE))
    assert list_reports(rows) == [("A1", POSITIVE), (None, LUNGS), ("A2", NEGATIVE)]


@pytest.mark.parametrize(
    "texts",
    [
        (TITLE, POSITIVE, LUNGS),
        (POSITIVE, "IMPRESSION: Large right pleural effusion."),
        ("There is a large right", "pleural effusion."),
        ("-----", POSITIVE, "-----", LUNGS),
    ],
)
def test_consecutive_lines_without_numbers_are_joined(texts):
    rows = assemble_rows("accession,text", *(("A1", text) for text in texts))
    assert list_reports(rows) == [("A1", *texts)]


@pytest.mark.parametrize(
    "texts",
    [
        (NEGATIVE, POSITIVE, NEGATIVE),
        ("No effusion.", "Large effusion."),
        (NEGATIVE, POSITIVE, "ADDENDUM: Small pneumothorax."),
    ],
)
def test_consecutive_versions_are_not_joined(texts):
    rows = assemble_rows("accession,text", *(("A1", text) for text in texts))
    assert rows["text"].to_list() == list(texts)


def test_report_sent_twice_without_numbers_is_two_versions():
    versions = [(TITLE, NEGATIVE, LUNGS), (TITLE, POSITIVE, LUNGS)]
    rows = assemble_rows("accession,text", *(("A1", text) for texts in versions for text in texts))
    assert list_reports(rows) == [("A1", *texts) for texts in versions]


def test_rows_that_may_be_lines_or_versions_are_a_problem():
    rows = assemble_rows("accession,text", ("A1", "Large effusion."), ("A1", LUNGS))
    assert list_reports(rows) == [report_lines.AMBIGUOUS_ROWS_PROBLEM] * 2


def test_unrelated_sentences_that_begin_with_there_is_are_not_versions():
    texts = ("There is a large right pleural effusion.", "There is no pneumothorax.")
    rows = assemble_rows("accession,text", *(("A1", text) for text in texts))
    assert list_reports(rows) == [report_lines.AMBIGUOUS_ROWS_PROBLEM] * 2


def test_lines_with_the_row_index_zero_are_joined():
    rows = assemble_rows(HEADER, ("0", 1, TITLE), ("0", 2, POSITIVE), ("1", 1, NEGATIVE))
    assert list_reports(rows) == [("0", TITLE, POSITIVE), ("1", NEGATIVE)]


@pytest.mark.parametrize("line_numbers", [(1, 2, 1, 1), (1, 2, 3, 4)], ids=["repeated", "counter"])
def test_reports_that_share_the_id_zero_are_not_joined(line_numbers):
    texts = [TITLE, POSITIVE, LUNGS, NEGATIVE]
    rows = assemble_rows(HEADER, *zip("0001", line_numbers, texts, strict=True))
    assert rows["text"].to_list() == texts


@pytest.mark.parametrize("report_id", ["NULL", "UNKNOWN", "000000"])
def test_rows_with_a_placeholder_id_are_not_joined(report_id):
    rows = assemble_rows(HEADER, (report_id, 1, TITLE), (report_id, 2, POSITIVE))
    assert rows["text"].to_list() == [TITLE, POSITIVE]


def test_section_column_gives_the_headings():
    rows = assemble_rows(
        "accession,section,text",
        ("A1", "Findings", "Blunted angle."),
        ("A2", "Addendum", "Mass."),
        ("A1", "Impression", "Effusion."),
    )
    assert list_reports(rows) == [
        ("A2", "ADDENDUM: Mass."),
        ("A1", "FINDINGS: Blunted angle.", "IMPRESSION: Effusion."),
    ]


def test_examples_are_assembled_for_each_finding():
    lines = [
        ("A1", number, text, finding, label)
        for finding, label in (("effusion", "present"), ("pneumothorax", "absent"))
        for number, text in enumerate((TITLE, POSITIVE), start=1)
    ]
    rows = read_frame(build_frame(f"{HEADER},finding,label", lines), EXAMPLE_COLUMNS)
    text = f"{TITLE}\n{POSITIVE}"
    assert rows.select("label", "text").rows() == [("present", text), ("absent", text)]


@pytest.fixture
def long_lines(monkeypatch):
    """Two MiB of lines in report order, with a limit of one MiB."""
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1 << 20)
    return [(f"A{report}", line, "a" * 10_000) for report in range(100) for line in (1, 2)]


def test_only_incomplete_reports_are_held_in_memory(long_lines):
    assert assemble_rows(HEADER, *long_lines, ("A0", 3, LUNGS)).height == 100


def test_too_many_incomplete_reports_are_rejected(long_lines):
    with pytest.raises(InputError, match="incomplete reports exceed 1 MiB"):
        assemble_rows(HEADER, *sorted(long_lines * 2, key=lambda line: line[1]))


def build_lines(report_id, texts, first_line=1):
    return [{"report_id": report_id, "line": n, "text": t} for n, t in enumerate(texts, first_line)]


def test_lines_are_joined_across_shards(tmp_path):
    driver = IngestionDriver(tmp_path)
    first, second = build_lines("A1", (TITLE, POSITIVE)), build_lines("A2", (TITLE, NEGATIVE))
    driver.ingest_nights([first[1], *second, first[0]], shard_size=1)
    assert driver.read_reports() == {"A1": f"{TITLE}\n{POSITIVE}", "A2": f"{TITLE}\n{NEGATIVE}"}


@pytest.mark.parametrize("order", [1, -1], ids=["start first", "end first"])
def test_report_split_over_two_files_keeps_every_line(tmp_path, order):
    driver = IngestionDriver(tmp_path)
    files = [build_lines("A1", (TITLE, LUNGS)), build_lines("A1", (POSITIVE, "No mass."), 3)]
    driver.ingest_nights(*files[::order])
    expected = f"{TITLE}\n{LUNGS}\n\n\nADDENDUM: {POSITIVE}\nNo mass."
    assert driver.read_reports() == {"A1": expected}


def test_invalid_number_of_a_scattered_line_is_a_problem():
    rows = assemble_rows(HEADER, ("A1", "?", TITLE), ("A2", "1", LUNGS), ("A1", "2", POSITIVE))
    assert list_reports(rows) == [("A2", LUNGS), report_lines.UNORDERED_LINES_PROBLEM]


def test_section_columns_that_every_line_repeats_are_read_once():
    lines = [("A1", n, text, "Cough.", "Normal.") for n, text in enumerate(("No", "mass."), 1)]
    rows = assemble_rows(f"{HEADER},history,impression", *lines)
    assert rows["text"].to_list() == [
        "HISTORY: Cough.\n\nREPORT:\nNo\nmass.\n\nIMPRESSION: Normal."
    ]
