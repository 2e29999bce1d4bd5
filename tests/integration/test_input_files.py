"""Archives, unread sheets and text files across two nights."""

from posixpath import basename
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from protorad_tasks.ingestion import batching
from protorad_tasks.ingestion.readers.formats import read_rows

from support import NEGATIVE, POSITIVE
from support.files import build_xlsx, build_zip


def read_rows_by_basename(stream, name, columns):
    """Release 0.1.0 omitted a text file's directory from its ID."""
    return read_rows(stream, basename(name), columns)


@pytest.fixture(scope="module")
def nights(module_workspace):
    workspace = module_workspace
    members = {
        "a.csv": f'report_id,Befund\nZ1,"{POSITIVE}"\nZ2,"{POSITIVE}"\n',
        "b.csv": f'report_id,text\nZ3,"{POSITIVE}"\n',
    }
    sheets = [["report_id", "Befund"], ["X1", POSITIVE]], [["report_id", "text"], ["X2", POSITIVE]]
    workspace.write_inbox_file("north/a.zip", build_zip(members))
    workspace.write_inbox_file("north/a.xlsx", build_xlsx(*sheets))
    workspace.write_inbox_file("north/june/A1.txt", POSITIVE)
    with patch.object(batching, "read_rows", read_rows_by_basename):
        workspace("nightly")
    quarantine = " ".join(workspace("quarantine").out.split())

    workspace.write_inbox_file("north/june/A1.txt", NEGATIVE)
    workspace.write_inbox_file("north/july/A1.txt", POSITIVE)
    workspace.write_settings("institutions: {north: {columns: {text: Befund}}}")
    workspace("quarantine", "--retry")
    labels = workspace.get_label_by_report()
    return SimpleNamespace(quarantine=quarantine, labels=labels, counts=workspace.get_counts())


def test_quarantine_lists_an_unread_sheet_as_a_range_of_rows(nights):
    assert "a.xlsx 1-2 sheet 1 lacks" in nights.quarantine


def test_quarantine_lists_an_unreadable_zip_member(nights):
    assert "a.zip member 1: all" in nights.quarantine


def test_retry_reads_all_rows_of_a_sheet_and_of_a_zip_member(nights):
    assert {"X1", "X2", "Z1", "Z2", "Z3"} <= set(nights.labels)
    assert nights.counts["quarantined"] == 0


def test_corrected_text_file_keeps_its_stored_id(nights):
    assert nights.labels["A1"] == "absent"
    assert "june/A1" not in nights.labels


def test_equal_file_name_in_another_directory_is_another_report(nights):
    assert nights.labels["july/A1"] == "present"
