from pathlib import Path

import openpyxl
import polars as pl
import pytest

from support import NEGATIVE, make_reports
from support.messages import build_obx, build_oru, read_content

TEXT_WITH_NAME = "Seen by Dr. Thistlewood. No effusion."
WORKSPACE_COMMAND = ("-w", "workspace", "deidentify", "in.csv", "out.csv")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(contents):
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.jsonl"])
def test_output_has_row_numbers_and_masked_text(cli, name):
    reports = make_reports(TEXT_WITH_NAME, NEGATIVE, prefix="ACC5501", ward=["Oxenbridge"] * 2)
    reports.write_csv("in.csv")
    assert cli("deidentify", "in.csv", name).code == 0
    rows = read_content(Path(name).read_bytes(), name)
    assert rows["report_id"].to_list() == ["1", "2"]
    assert rows["text"].to_list() == ["Seen by Dr. [NAME]. No effusion.", NEGATIVE]


def test_row_numbers_continue_across_batches(cli, monkeypatch):
    monkeypatch.setattr("protorad.services.file_deidentification._MAX_BATCH_SIZE", 2)
    make_reports(*[NEGATIVE] * 3).write_csv("in.csv")
    assert cli("deidentify", "in.csv", "out.parquet").code == 0
    assert pl.read_parquet("out.parquet")["report_id"].to_list() == ["1", "2", "3"]


def test_text_files_with_same_name_get_distinct_ids(cli):
    write_files({"in/a/report.txt": NEGATIVE, "in/b/report.txt": NEGATIVE, "in/c.txt": NEGATIVE})
    assert cli("deidentify", "in", "out.parquet", "--source-ids").code == 0
    assert pl.read_parquet("out.parquet")["report_id"].to_list() == ["a/report", "b/report", "c"]


def test_header_only_file_yields_empty_output(cli):
    write_files({"in.csv": "report_id,text\n"})
    assert cli("deidentify", "in.csv", "out.parquet").code == 0
    assert pl.read_parquet("out.parquet").is_empty()


def test_unreadable_file_is_skipped_and_reported_by_position(cli):
    malformed_csv = 'report_id,text\n1,Clear.\n2,"Pumphrey\n'
    write_files({"in/Oxenbridge.csv": malformed_csv, "in/a.txt": NEGATIVE, "in/.DS_Store": ""})
    result = cli("deidentify", "in", "out.parquet", "--source-ids")
    assert result.code == 3
    assert "number 1 in name order" in result.err
    assert "Oxenbridge" not in result.err
    assert pl.read_parquet("out.parquet")["report_id"].to_list() == ["a"]


def test_rejected_rows_have_problem_instead_of_text(cli, monkeypatch):
    monkeypatch.setattr("protorad_tasks.deidentification.stage.mask_spans", lambda text, _: text)
    messages = build_oru(build_obx("Clear."), status="X") + build_oru(id_="B1")
    write_files({"in/a.txt": NEGATIVE, "in/b.txt": "Call 212-555-0147.", "in/c.hl7": messages})
    assert cli("deidentify", "in", "out.parquet", "--source-ids").code == 3
    rows = pl.read_parquet("out.parquet")
    assert rows.columns == ["report_id", "text", "problem"]
    assert rows["report_id"].to_list() == ["a", "b", "ACC55018823", "B1"]
    assert rows["text"].to_list() == [NEGATIVE, None, None, None]
    assert rows["problem"].is_null().to_list() == [True, False, False, False]


@pytest.fixture
def configured_workspace(cli):
    cli("init", "workspace")
    settings = "institutions: {north: {columns: {report_id: Nr, text: Body}, deny: [green ward]}}"
    write_files(
        {"workspace/protorad.yaml": settings, "in.csv": "Nr,Body\n1,Seen on the green ward.\n"}
    )


def test_institution_columns_and_deny_list_are_applied(cli, configured_workspace):
    assert cli(*WORKSPACE_COMMAND, "--institution", "north").code == 0
    assert "green" not in pl.read_csv("out.csv")["text"].item()


@pytest.mark.parametrize(
    ("options", "message"), [((), "no column"), (("--institution", "nort"), "'nort' is neither")]
)
def test_missing_or_misspelled_institution_fails(cli, configured_workspace, options, message):
    assert message in cli(*WORKSPACE_COMMAND, *options).err
    assert not Path("out.csv").exists()


def test_nonexistent_workspace_is_rejected(cli):
    make_reports(TEXT_WITH_NAME).write_csv("in.csv")
    assert cli(*WORKSPACE_COMMAND).code == 1
    assert not Path("out.csv").exists()


def test_output_inside_inbox_is_rejected(cli, configured_workspace):
    output_path = Path("workspace/inbox/out.csv")
    result = cli("-w", "workspace", "deidentify", "in.csv", output_path, "--institution", "north")
    assert "inbox" in result.err
    assert not output_path.exists()


@pytest.mark.parametrize(
    ("input_path", "output_path", "message"),
    [
        ("in.csv", "in.csv", "same as IN"),
        (".", "out.csv", "inside it"),
        ("none.csv", "out.csv", "not an existing file"),
        ("in.csv", "out.pdf", ".parquet"),
    ],
)
def test_invalid_path_is_rejected(cli, tmp_path, input_path, output_path, message):
    make_reports(TEXT_WITH_NAME).write_csv("in.csv")
    result = cli("deidentify", input_path, output_path)
    assert result.code == 1
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_empty_directory_is_rejected(cli):
    Path("in").mkdir()
    result = cli("deidentify", "in", "out.csv")
    assert result.code == 1
    assert "IN has no readable file" in result.err


def test_csv_output_escapes_formulas(cli):
    make_reports("=SUM(A1) clear").write_csv("in.csv")
    assert cli("deidentify", "in.csv", "out.csv").code == 0
    assert pl.read_csv("out.csv")["text"].item().startswith("'=")


def test_xlsx_output_contains_no_formula(cli):
    xml_injection = "<r></r></is></c><c><f>A1</f></c><c><is><r></r>"
    make_reports("=SUM(A1) clear", xml_injection).write_csv("in.csv")
    assert cli("deidentify", "in.csv", "out.xlsx").code == 0
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active.rows for cell in row]
    assert {cell.data_type for cell in cells if cell.value} == {"s"}


@pytest.mark.parametrize(("name", "expected_code"), [("out.csv", 0), ("out.xlsx", 3)])
def test_cell_length_limit_applies_only_to_xlsx(cli, name, expected_code):
    make_reports("clear " * 6000).write_csv("in.csv")
    assert cli("deidentify", "in.csv", name).code == expected_code
