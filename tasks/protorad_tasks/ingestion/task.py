"""The Prefect tasks that list, read and deduplicate an institution's input."""

from collections.abc import Iterator

from prefect import get_run_logger

from protorad_storage.inbox import InputDirectory
from protorad_storage.lake.commit_log import CommitLog
from protorad_storage.workspace import Workspace
from protorad_tasks.ingestion import deduplication, pending_files
from protorad_tasks.ingestion.batching import FileSource, RawBatch, sample_rows
from protorad_tasks.ingestion.originals import OriginalReader
from protorad_tasks.ingestion.preparation import PreparedBatch, prepare_batch
from protorad_tasks.ingestion.readers.columns import build_report_columns
from protorad_tasks.redacted_task import stage_task

MAX_SAMPLE_ROW_COUNT = 1000

deduplicate_rows = stage_task("versions")(deduplication.deduplicate_rows)
read_original_rows = stage_task("read")(OriginalReader.read_rows)


@stage_task("survey")
def list_pending_files(
    directory: InputDirectory, commit_log: CommitLog, workspace: Workspace, retry_quarantined: bool
) -> tuple[list[FileSource], int]:
    settings = workspace.settings.get_institution_settings(commit_log.institution)
    columns = build_report_columns(settings, images=bool(workspace.settings.images))
    sources, skipped_count = pending_files.list_pending_files(
        directory, commit_log, workspace.key, columns, retry_quarantined=retry_quarantined
    )
    get_run_logger().info("pending_files=%d skipped_files=%d", len(sources), skipped_count)
    return sources, skipped_count


@stage_task("read")
def read_batch(
    batches: Iterator[RawBatch], institution: str, workspace: Workspace
) -> PreparedBatch | None:
    """Return the next of `batches`, or None at their end."""
    batch = next(batches, None)
    return prepare_batch(batch, institution, workspace.settings, workspace.key) if batch else None


@stage_task("sample")
def read_sample(sources: list[FileSource], institution: str, workspace: Workspace) -> PreparedBatch:
    batch = sample_rows(sources, MAX_SAMPLE_ROW_COUNT)
    return prepare_batch(batch, institution, workspace.settings, workspace.key)
