"""Identifiers are planted in every kind of input, and searched for in every kind of output."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from support import EXAMPLES, POSITIVE, make_counts, make_reports

IDENTIFIERS = [
    *("Quillfeather", "Ysolde", "Thistlewood", "Brambleworth", "Oxenbridge", "Featherstone"),
    *("Wintergreen", "Marchbanks", "Pumphrey", "Underbough", "Nettleship", "Larkspur"),
    *("MRN77120945", "ACC55018823", "212-555-0147", "ysq@example.org", "03/14/1951", "2024-06-17"),
]
TEXT = (
    "Patient: Quillfeather, Ysolde  DOB: 03/14/1951  MRN77120945\nCHEST X-RAY ACC55018823\n"
    "FINDINGS: Small left pleural effusion, as told to quillfeather and Dr. Thistlewood "
    "(212-555-0147, ysq@example.org) on 2024-06-17."
)


def read_tree(directory):
    """Return the paths and contents of all files under `directory`, with Parquet decompressed."""
    contents = []
    for path in filter(Path.is_file, Path(directory).rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".parquet" and content.endswith(b"PAR1"):
            content += pl.read_parquet(path).write_ndjson().encode()
        contents += [str(path).encode(), content]
    return b"\n".join(contents).decode("latin-1")


def find_identifiers(text):
    text = text.lower()
    return [identifier for identifier in IDENTIFIERS if identifier.lower() in text]


@pytest.fixture(scope="module")
def run(module_workspace, tmp_path_factory):
    """A fit and a nightly run at DEBUG level, over valid and malformed identified files."""
    workspace = module_workspace
    row = make_reports(
        TEXT,
        patient_name=["Ysolde Quillfeather"],
        patient_id=["MRN77120945"],
        report_date=["2024-06-17"],
        body_part=["Larkspur"],
        next_of_kin=["Brambleworth"],
    ).with_columns(report_id=pl.lit("ACC55018823"))
    for name, content in {
        "north/Oxenbridge.csv": row.write_csv() + "Featherstone,a,broken,row\n",
        "north/Wintergreen/a.csv": 'report_id,text\n1,"Marchbanks never closes\n2,b\n',
        "north/headerless.csv": "Pumphrey,MRN77120945\n",
        "north/Underbough.parquet": b"PAR1 Underbough",
        "north/lines.jsonl": make_reports(POSITIVE).write_ndjson() + '{"Nettleship\n',
        "Oxenbridge.csv": row,
    }.items():
        workspace.write_inbox_file(name, content)
    examples_path = tmp_path_factory.mktemp("examples") / "Oxenbridge.csv"
    example = row.with_columns(label=pl.lit("present"))
    pl.concat([EXAMPLES, example], how="diagonal").write_csv(examples_path)
    fit = workspace("fit", "pleural_effusion", "--examples", examples_path, "--promote")

    # In a subprocess without the tests' settings, Prefect keeps its database in the workspace.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    environment["PREFECT_LOGGING_LEVEL"] = "DEBUG"
    environment["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "DEBUG"
    command = [sys.executable, "-m", "protorad", "-w", workspace.directory, "nightly"]
    nightly = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert nightly.returncode == 3, nightly.stderr
    assert workspace.get_counts() == make_counts(received=4, labelled=2, quarantined=2)
    assert find_identifiers(read_tree(workspace.directory / "inbox")) == IDENTIFIERS
    return SimpleNamespace(
        workspace=workspace, fit_output=fit.out + fit.err, log=nightly.stdout + nightly.stderr
    )


def test_prefect_database_has_no_identifier(run):
    database = read_tree(run.workspace.directory / ".prefect")
    assert "gate: labels" in database
    assert find_identifiers(database) == []


def test_debug_log_has_no_identifier(run):
    assert "gate: labels" in run.log
    assert find_identifiers(run.log) == []


def test_log_has_stage_events_with_counts(run):
    assert re.search(r"institution=north stage='route' .*output_rows=\[2\]", run.log)
    assert re.search(r"institution=north committed received=4 admitted=2 ", run.log)


def test_lake_has_no_identifier(run):
    assert find_identifiers(read_tree(run.workspace.directory / "lake")) == []


def test_fit_output_has_no_identifier(run):
    assert find_identifiers(run.fit_output) == []


@pytest.mark.parametrize("command", ["status", "status --json", "drift --json"])
def test_command_output_has_no_identifier(run, command):
    result = run.workspace(*command.split())
    assert find_identifiers(result.out + result.err) == []


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_has_no_identifier(run, tmp_path, suffix):
    result = run.workspace("export", tmp_path / f"labels.{suffix}")
    assert "pleural effusion, as told to" in read_tree(tmp_path)
    assert find_identifiers(read_tree(tmp_path) + result.out + result.err) == []


def test_quarantine_listing_has_only_file_names(run):
    listing = run.workspace("quarantine").out
    assert find_identifiers(listing) == ["Oxenbridge", "Wintergreen", "Underbough"]


def test_library_error_that_quotes_a_row_is_redacted_everywhere(workspace, monkeypatch):
    from prefect.logging.handlers import APILogWorker

    def raise_with_text(text, _):
        raise ValueError(f"cannot handle {text}")

    monkeypatch.setattr("protorad_tasks.deidentification.stage.mask_spans", raise_with_text)
    workspace.write_inbox_file("north/a.csv", make_reports(TEXT))
    stderr = workspace("nightly", expect=3).err
    APILogWorker.drain_all()

    lake = read_tree(workspace.directory / "lake")
    for output in (stderr, read_tree(os.environ["PREFECT_HOME"]), lake):
        assert "Unexpected ValueError" in output
        assert "in raise_with_text" in output
        assert find_identifiers(output) == []
