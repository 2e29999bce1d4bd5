"""The warehouse load at the end of `nightly`, `review import` and `erase`."""

import sys
from types import SimpleNamespace

import polars as pl
import pytest

from protorad_storage.workspace import Workspace
from protorad_tasks.publishing.warehouse import load_warehouse

from support import NEGATIVE, POSITIVE, make_counts, make_reports
from support.servers import find_free_port
from support.warehouses import read_lake_labels

PATIENT_COLUMNS = {
    "patient_id": ["MRN77120945", "2"],
    "patient_name": ["Ysolde Quillfeather", None],
}
IDENTIFIED_TEXT = f"{POSITIVE} Ysolde Quillfeather was told."
OTHER_EVIDENCE = "Large right pleural effusion."
ERASE_COMMAND = ("erase", "--institution", "north", "--yes")


def make_identified_reports(second_text):
    return make_reports(IDENTIFIED_TEXT, second_text, prefix="ACC5501882", **PATIENT_COLUMNS)


def configure_unreachable_warehouse(workspace):
    workspace.write_settings(f"warehouse: postgresql://admin@127.0.0.1:{find_free_port()}/postgres")


@pytest.fixture(scope="module")
def outage(module_workspace):
    """A nightly run while the warehouse is unreachable."""
    configure_unreachable_warehouse(module_workspace)
    reports = make_identified_reports(f"FINDINGS: {OTHER_EVIDENCE}")
    module_workspace.write_inbox_file("north/Oxenbridge.csv", reports)
    result = module_workspace("nightly", expect=3)
    return SimpleNamespace(workspace=module_workspace, stderr=result.err)


@pytest.fixture
def loaded_workspace(outage, postgresql_warehouse):
    workspace = outage.workspace.copy()
    workspace.write_settings(postgresql_warehouse.settings_yaml)
    workspace("warehouse")
    return workspace


def label_all_absent(workspace):
    """Export a review sheet, fill it in, and return its path."""
    path = workspace.directory / "sheet.csv"
    workspace("review", "export", "pleural_effusion", path)
    pl.read_csv(path).with_columns(label=pl.lit("absent")).write_csv(path)
    return path


def test_nightly_reports_cause_of_warehouse_failure(outage):
    assert "The warehouse is not up to date" in outage.stderr
    assert "Connection refused" in outage.stderr


def test_nightly_commits_labels_despite_warehouse_failure(outage):
    assert outage.workspace.get_counts() == make_counts(received=2, labelled=2)


def test_next_nightly_loads_changes_missed_during_outage(outage, postgresql_warehouse):
    warehouse = postgresql_warehouse
    workspace = outage.workspace.copy()
    workspace.write_settings(warehouse.settings_yaml)
    workspace.write_inbox_file("north/b.csv", make_identified_reports(NEGATIVE))
    workspace("nightly")
    assert warehouse.read_labels() == read_lake_labels(Workspace(workspace.directory))
    assert warehouse.fetch_column("SELECT label FROM labels ORDER BY 1") == ["absent", "present"]
    query = "SELECT received, duplicates FROM outcomes JOIN runs USING (run) ORDER BY started_utc"
    assert warehouse.fetch_records(query) == [
        {"received": 2, "duplicates": 0},
        {"received": 2, "duplicates": 1},
    ]


def test_repeated_load_writes_no_labels(loaded_workspace):
    assert "Labels written: 0." in loaded_workspace("warehouse").err


def test_repeated_review_import_loads_labels_missed_during_outage(
    loaded_workspace, postgresql_warehouse
):
    warehouse = postgresql_warehouse
    sheet_path = label_all_absent(loaded_workspace)
    configure_unreachable_warehouse(loaded_workspace)
    result = loaded_workspace("review", "import", sheet_path, expect=3)
    assert "The lake is up to date" in result.err

    loaded_workspace.write_settings(warehouse.settings_yaml)
    loaded_workspace("review", "import", sheet_path)
    expected = [{"label": "absent", "labelled_by": "person"}] * 2
    assert warehouse.fetch_records("SELECT label, labelled_by FROM labels") == expected
    assert warehouse.read_labels() == read_lake_labels(Workspace(loaded_workspace.directory))


def test_warehouse_contains_no_identifiers(loaded_workspace, postgresql_warehouse):
    loaded_workspace("review", "import", label_all_absent(loaded_workspace))
    tables = ("labels", "runs", "outcomes", "loaded", "lake")
    dump = repr([postgresql_warehouse.execute(f"SELECT * FROM {table}") for table in tables])
    assert "pleural effusion" in dump
    for identifier in ("Quillfeather", "MRN77120945", "ACC5501882", "Oxenbridge"):
        assert identifier not in dump


def test_patient_erasure_deletes_only_that_patients_labels(loaded_workspace, postgresql_warehouse):
    loaded_workspace("review", "import", label_all_absent(loaded_workspace))
    loaded_workspace(*ERASE_COMMAND, "--patient", "MRN77120945")
    assert postgresql_warehouse.fetch_column("SELECT evidence FROM labels") == [OTHER_EVIDENCE]


def test_erasure_during_outage_is_applied_by_next_load(loaded_workspace, postgresql_warehouse):
    configure_unreachable_warehouse(loaded_workspace)
    assert "still contains" in loaded_workspace(*ERASE_COMMAND, expect=3).err
    loaded_workspace.write_settings(postgresql_warehouse.settings_yaml)
    loaded_workspace("warehouse")
    query = "SELECT run FROM labels UNION SELECT run FROM outcomes"
    assert postgresql_warehouse.execute(query) == []


def test_authentication_error_omits_password(workspace, postgresql_warehouse, monkeypatch):
    workspace.write_settings(postgresql_warehouse.settings_yaml)
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    result = workspace("warehouse", expect=1)
    assert "password authentication failed" in result.err
    assert "hunter2" not in result.err


def test_staging_inside_inbox_is_rejected(workspace, bucket):
    redshift = f"{{database: dev, workgroup: clinical, staging: 's3://{bucket}/in/x'}}"
    workspace.write_settings(f"warehouse: {{redshift: {redshift}}}\ninbox: s3://{bucket}/in")
    assert "is inside the inbox" in workspace("warehouse", expect=1).err


@pytest.fixture
def without_clients(monkeypatch):
    for name in ("postgresql", "redshift"):
        monkeypatch.delitem(sys.modules, f"protorad_storage.warehouse.{name}", raising=False)
    for name in ("psycopg", "boto3"):
        monkeypatch.setitem(sys.modules, name, None)


def test_load_without_setting_needs_no_client(workspace, without_clients):
    assert load_warehouse(Workspace(workspace.directory)) is None


def test_missing_client_error_names_extra(workspace, without_clients):
    configure_unreachable_warehouse(workspace)
    assert "pip install '.[postgresql]'" in workspace("warehouse", expect=1).err
