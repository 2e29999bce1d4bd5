import pytest

from protorad_storage.workspace import Workspace
from protorad_tasks.ingestion import pending_files
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS


@pytest.fixture
def run_with_paused_writer(tmp_path, monkeypatch):
    """Return a function that lists a file whose writer appends to it after `pause_seconds`."""
    workspace = Workspace.create(tmp_path, inbox="inbox", restricted="restricted", lake="lake")
    (tmp_path / "inbox/north").mkdir(parents=True)
    monkeypatch.setattr(pending_files, "MIN_FILE_AGE_SECONDS", 100)

    def count_files(name, content, pause_seconds):
        def append_after_pause(seconds):
            if seconds > pause_seconds:
                path.write_text(f"{content} effusion.\n")

        path = tmp_path / "inbox/north" / name
        path.write_text(content)
        monkeypatch.setattr(pending_files, "sleep", append_after_pause)
        sources, skipped_count = pending_files.list_pending_files(
            workspace.inbox.get_nightly_directory("north"),
            workspace.open_commit_log("north"),
            workspace.key,
            REPORT_COLUMNS,
            retry_quarantined=False,
        )
        return {"pending": len(sources), "skipped": skipped_count}

    return count_files


@pytest.mark.parametrize(("name", "content"), [("a.csv", "report_id,text\nA1,No"), ("a.txt", "No")])
def test_file_that_ends_mid_record_waits_for_its_writer(run_with_paused_writer, name, content):
    assert run_with_paused_writer(name, content, 500) == {"pending": 0, "skipped": 1}


def test_file_that_ends_with_a_complete_record_waits_the_minimum(run_with_paused_writer):
    counts = run_with_paused_writer("a.csv", "report_id,text\nA1,Clear.\n", 500)
    assert counts == {"pending": 1, "skipped": 0}


def test_finished_file_without_a_final_newline_is_read(run_with_paused_writer):
    counts = run_with_paused_writer("a.csv", "report_id,text\nA1,Clear", 10_000)
    assert counts == {"pending": 1, "skipped": 0}
