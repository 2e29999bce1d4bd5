import gzip
from types import SimpleNamespace

import polars as pl
import pytest

from support import NEGATIVE, POSITIVE, make_counts, make_reports
from support.messages import build_obx, build_oru, read_raw_content

IDENTIFIERS = (
    *("quillfeather", "ysolde", "marchbanks", "thistlewood", "barnaby", "77120945"),
    *("qx90417", "8841207", "55018823", "2024-06-17"),
)
TEXT_WITH_IDENTIFIERS = (
    f"{POSITIVE}~As told to marchbanks by thistlewood, see QX90417 and PL8841207."
)


@pytest.fixture(scope="module")
def hl7_scenario(module_workspace):
    """Two nightly runs: the second receives a correction, a later final and a cancellation."""
    workspace = module_workspace.copy()
    preliminary = build_oru(build_obx(NEGATIVE, status="P"), status="P")
    final = build_oru(build_obx(NEGATIVE))
    routed_by_exam_name = build_oru(build_obx("Small effusion."), id_="B1")
    workspace.write_inbox_file("north/a.hl7", preliminary + final + routed_by_exam_name)
    workspace("nightly")
    first_labels = workspace.get_label_by_report()

    correction = build_oru(build_obx(TEXT_WITH_IDENTIFIERS, status="C"), status="C")
    later_final = build_oru(build_obx("No effusion."), date="20240701")
    cancellation = build_oru(id_="B1", status="X")
    workspace.write_inbox_file("north/b.hl7", correction + later_final + cancellation)
    workspace("nightly")
    return SimpleNamespace(workspace=workspace, first_labels=first_labels)


@pytest.fixture(scope="module")
def ambiguous_month_workspace(module_workspace):
    """One nightly run with `keep_month`, over text files and a CSV with one ambiguous date."""
    workspace = module_workspace.copy()
    workspace.write_settings("keep_month: true")
    workspace.write_inbox_file("north/june/000731.txt", POSITIVE)
    workspace.write_inbox_file("north/june/empty.txt", "")
    reports = make_reports(NEGATIVE, NEGATIVE, report_date=["01/02/2024", "13/02/2024"])
    workspace.write_inbox_file("north/a.csv.gz", gzip.compress(reports.write_csv().encode()))
    workspace("nightly")
    return workspace


def test_hl7_reports_are_routed_and_labelled(hl7_scenario):
    assert hl7_scenario.first_labels == {"ACC55018823": "absent", "B1": "present"}


def test_hl7_status_determines_the_current_version(hl7_scenario):
    workspace = hl7_scenario.workspace
    assert workspace.get_label_by_report() == {"ACC55018823": "present"}
    assert workspace.get_counts() == make_counts(received=6, labelled=1, duplicates=5)


def test_hl7_identifiers_are_absent_from_the_lake(hl7_scenario):
    lake_text = ""
    for path in (hl7_scenario.workspace.directory / "lake").rglob("*"):
        if path.suffix == ".parquet":
            lake_text += pl.read_parquet(path).write_ndjson()
        elif path.is_file():
            lake_text += path.read_text("latin-1")
    assert "As told to" in lake_text
    assert [identifier for identifier in IDENTIFIERS if identifier in lake_text.lower()] == []


def test_text_and_gzip_files_are_labelled(ambiguous_month_workspace):
    labels = ambiguous_month_workspace.get_label_by_report()
    assert labels == {"june/000731": "present", "r1": "absent"}


def test_ambiguous_month_is_quarantined_until_day_first_is_set(ambiguous_month_workspace):
    workspace = ambiguous_month_workspace.copy()
    assert "day_first" in workspace("quarantine").out
    workspace.write_settings("keep_month: true\ninstitutions: {north: {day_first: true}}")
    workspace("quarantine", "--retry")
    assert workspace.get_counts() == make_counts(received=4, labelled=3, quarantined=1)


def test_text_files_with_the_same_name_get_distinct_report_ids(workspace):
    workspace.write_inbox_file("north/a/report.txt", POSITIVE)
    workspace.write_inbox_file("north/b/report.txt", NEGATIVE)
    workspace("nightly")
    assert workspace.get_label_by_report() == {"a/report": "present", "b/report": "absent"}


def test_multi_line_cells_are_preserved_in_a_large_file():
    text = "FINDINGS:\nNo fracture.\nIMPRESSION:\nNormal."
    content = "report_id,text\n" + "".join(f'{index},"{text}"\n' for index in range(200_000))
    rows = read_raw_content(content, "a.csv")
    assert rows.height == 200_000
    assert rows["text"].unique().to_list() == [text]
